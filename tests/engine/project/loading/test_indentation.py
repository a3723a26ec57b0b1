"""An error names only what the file holds, however a line of it is indented."""

import re
import shutil

import pytest

import engine
from tests.harness import ROOT

SQL = """
    connections: {Db: {type: sql, url: "sqlite:///a.db"}}
    operations:
      Main:
        steps:
          - sql:
"""


def depth(line):
    return len(line) - len(line.lstrip())


def shifted(lines):
    """The text with each line moved in turn: alone, and with all that follows at its depth."""
    for first, line in enumerate(lines):
        ends = (at for at in range(first, len(lines)) if lines[at].strip() and depth(lines[at]) < depth(line))
        for end in {first + 1, next(ends, len(lines))} if line.strip() else ():
            for by in (-2, 2) if depth(line) else (2,):
                moved = [" " * (depth(one) + by) + one.lstrip() for one in lines[first:end]]
                yield "\n".join([*lines[:first], *moved, *lines[end:]])


@pytest.mark.slow
@pytest.mark.parametrize("example", ["order-sync", "hr-agent"])
def test_each_line_of_an_example_indented_wrongly(tmp_path, example):
    folder = shutil.copytree(ROOT / "projects" / example, tmp_path / example)
    files, named = [folder / "project.yaml", *folder.glob("operations/*.yaml")], set()
    written = {word for file in files for word in re.findall(r"\w+", file.read_text())}
    for file in files:
        right = file.read_text()
        for text in shifted(right.split("\n")):
            file.write_text(text)
            named |= {found[1] for one in engine.check(folder) if (found := re.match(r'"(\w+)"', one.message))}
        file.write_text(right)
    assert named and named <= written


def test_settings_level_with_their_kind_give_one_error(workspace):
    problem = '"connection" is a setting of "sql"; indent it, and the settings after it, further than "sql"'
    keys = "            connection: Db\n            query: select 1\n"
    assert workspace.problems(SQL + keys) == [f"project.yaml:6:9: error: {problem}"]
    (partly,) = workspace.problems(SQL + "  " + keys)
    assert partly == 'project.yaml:7:9: error: "query" is a setting of "sql"; indent it further than "sql"'


def test_a_lone_value_is_named_by_its_own_key(workspace):
    (problem,) = workspace.problems("operations: {Main: {steps: [{log: a, retry: often}]}}")
    assert problem.endswith('"retry" should be a whole number, not "often"')


def test_a_key_of_a_variable_that_has_become_a_variable_is_a_warning(workspace):
    text = "variables:\n  key:\n    env: KEY\n  secret: true\noperations: {Main: {steps: [log: '{{ key }}']}}"
    assert workspace.problems(text) == [
        'project.yaml:4:3: warning: this is a variable called "secret"; if it is a key of "key", indent it further'
    ]
