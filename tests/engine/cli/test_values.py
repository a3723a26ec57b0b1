"""The value that a person gives for a write that has happened."""

import pytest

import engine
from tests.engine.cli.terminal import Terminal
from tests.fakes.service import Reply
from tests.harness import API, SECRET

STEPS = """
    - {http: {connection: Api, method: POST, path: /pay}, save: paid}
    - http: {connection: Api, method: POST, path: /out, json: {paid: "{{ paid }}"}}
"""


@pytest.fixture(autouse=True)
def in_doubt(workspace, service):
    service.on("/pay", Reply(drop=True))
    workspace.run_steps(STEPS, API)
    assert workspace.store.resume("last").waiting[0]["needs_value"]


@pytest.mark.slow
@pytest.mark.parametrize("value", ["null", "false", '"text"', "2345678901.1234567891", f'{{"key":"{SECRET}"}}'])
def test_it_is_passed_on_as_it_was_typed(workspace, service, value):
    workspace.cli("approve", "last", "--already-done", "--value", value)
    assert [hit.text for hit in service.hits["/out"]] == [f'{{"paid":{value}}}']
    assert b"Zq81xT" not in workspace.stored_bytes()


def test_a_wrong_answer_changes_nothing(workspace):
    before = workspace.store.log("last")
    assert "should be JSON" in workspace.cli("approve", "last", "--already-done", "--value", "{a", exit=2).stderr
    for answer, words in [
        ({"already_done": True}, "--value JSON"),
        ({"value": 1}, "needs --already-done"),
        ({"already_done": True, "value": object()}, "not data"),
    ]:
        with pytest.raises(engine.UsageError, match=words):
            workspace.store.approve("last", **answer)
    assert workspace.store.log("last") == before


@pytest.mark.slow
def test_a_terminal_asks_for_it(workspace, service):
    terminal = Terminal(workspace, "resume", "last")
    terminal.wait_for("done / later")
    for line in ("done", "", "{a", "[7]"):
        terminal.type(line)
    assert (terminal.process.wait(60), service.hits["/out"][0].json) == (0, {"paid": [7]})
