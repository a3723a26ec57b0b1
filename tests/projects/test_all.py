import pytest

import engine
from tests.harness import ROOT

EXAMPLES = sorted(file.parent for file in ROOT.glob("projects/*/project.yaml"))


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_an_example_has_no_warning_and_passes_its_own_tests(folder):
    assert engine.check(folder) == []
    verdicts = engine.run_tests(folder)
    assert verdicts
    assert [str(failure) for verdict in verdicts for failure in verdict.failures] == []
