from pathlib import Path

import pytest

from tests.engine.script.case_lines import check_case

CASES = [
    pytest.param(line, id=f"{path.name}:{number}")
    for path in sorted(Path(__file__).with_name("cases").glob("*.jb"))
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1)
    if line and not line.startswith("//")
]


@pytest.mark.parametrize("line", CASES)
def test_case(line):
    check_case(line)
