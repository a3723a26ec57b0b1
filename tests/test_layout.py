"""The tests mirror the source, and share code only through helper modules and fixtures."""

import re

from tests.harness import ROOT


def test_no_test_module_is_imported():
    importing = re.compile(r"^\s*(from tests\S* import .*\btest_|(from|import) tests\S*\.test_)", re.MULTILINE)
    assert [path for path in ROOT.glob("tests/**/*.py") if importing.search(path.read_text("utf-8"))] == []


def test_each_folder_of_tests_has_one_in_the_source():
    tests = [path for package in ("engine", "operations") for path in ROOT.glob(f"tests/{package}/**/test_*.py")]
    assert [path for path in tests if not (ROOT / path.parent.relative_to(ROOT / "tests")).is_dir()] == []
