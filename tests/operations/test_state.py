from datetime import date
from decimal import Decimal

import pytest

import engine

COUNT = """
- state: {get: count, default: 0}
- state: {set: count, value: "{{ Source + 1 }}"}
"""


def test_a_value_outlives_its_run_and_pruning(workspace):
    assert [workspace.run_steps(COUNT).result for _ in range(2)] == [1, 2]
    workspace.cli("prune", "--keep", "0")
    assert workspace.run_steps(COUNT).result == 3


def test_each_project_name_has_its_own_keys(workspace):
    assert [workspace.run_steps(COUNT, f"name: {name}\n").result for name in "aba"] == [1, 1, 2]


@pytest.mark.parametrize(
    "value", [None, False, 0, "", [], {"on": date(2026, 1, 2), "sum": Decimal("1.10"), "b": b"\xff"}]
)
def test_any_value_comes_back_as_it_was_and_not_as_the_default(workspace, value):
    workspace.run_steps('- state: {set: key, value: "{{ value }}"}', "globals: {value: null}\n", value=value)
    assert repr(workspace.run_steps("- state: {get: key, default: missing}").result) == repr(value)


def test_a_deleted_key_gives_the_default(workspace):
    run = workspace.run_steps("""
        - state: {set: key, value: 1}
        - state: {delete: key}
        - state: {delete: key}
        - {state: {get: key}, save: plain}
        - state: {get: key, default: [gone]}
    """)
    assert (run.globals["plain"], run.result) == (None, ["gone"])


def test_a_resumed_run_sees_what_it_read_and_does_not_write_again(workspace):
    waiting = workspace.run_steps(COUNT + '- {approval: "Go on?"}\n- state: {get: count}')
    workspace.run_steps(COUNT)
    assert workspace.store.reopen(waiting.id, answer="approved").run().result == 2


def test_an_empty_key_fails(workspace):
    run = workspace.run_steps('- state: {get: "{{ key }}"}', "globals: {key: null}\n")
    assert run.error["message"] == "the key is empty"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{get: a, set: b, value: 1}", "exactly one of"),
        ("{value: 1}", "exactly one of"),
        ("{set: a}", 'needs a "value"'),
        ("{get: a, value: 1}", 'did you mean "default"?'),
        ("{set: a, value: 1, default: 2}", '"default" only with "get"'),
    ],
)
def test_check_finds_settings_that_do_not_go_together(workspace, settings, message):
    with pytest.raises(engine.ProjectError, match=message):
        workspace.run_steps(f"- state: {settings}")
