import signal
import threading

import pytest

from tests.engine.cli.terminal import Terminal
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, fails, says
from tests.fakes.service import Reply


@pytest.fixture
def desk(workspace, service):
    with Desk(workspace) as opened:
        yield opened
        assert not opened.model.refusals


def contents(request):
    return [message["content"] for message in request["messages"][1:]]


@pytest.mark.slow
def test_from_a_pipe_it_streams_remembers_and_outlives_a_failed_turn(desk, workspace):
    desk.model.script(asks(call("ping"), text="One moment."), says("A guest."), fails(401), says("Still."))
    done = workspace.cli("chat", desk.write(), input="\ufeffWho am I?\r\n\nAnd now?\nAgain?", exit=1)
    assert done.stdout == "One moment.\nA guest.\nStill.\n"
    assert "  → ping {}\n  ← ping pong guest\n" in done.stderr and "API key" in done.stderr
    assert desk.model.requests[-1]["stream"]
    assert contents(desk.model.requests[-1]) == ["Who am I?", "One moment.", "pong guest", "A guest.", "Again?"]
    assert workspace.store.sessions() == []


@pytest.mark.slow
def test_a_named_session_stays_and_a_waiting_turn_replays_elsewhere(desk, workspace, service):
    desk.model.script(says("Hello."), asks(call("refund", {"amount": 5})), says("Refunded."))
    done = workspace.cli("chat", desk.write(), "--session", "mine", input="Hi\nRefund\n", exit=3)
    assert "studiolo approve" in done.stderr
    assert workspace.store.approve("last").result == "Refunded."
    assert [(one["key"], one["exchanges"]) for one in workspace.store.sessions()] == [("mine", 2)]


@pytest.mark.slow
def test_an_agent_that_is_a_tool_neither_streams_nor_remembers(desk, workspace):
    expert = "Expert: {description: E., steps: [agent: {connection: Model, model: e, prompt: Think}]}"
    desk.model.script(asks(call("expert")), says("Inner."), says("Outer."))
    done = workspace.cli("chat", desk.write(tools="[Expert]", operations=expert), "--session", "s", input="Hi")
    assert done.stdout == "Outer.\n"
    assert [one["operation"] for one in workspace.store.sessions()] == ["Ask"]


@pytest.mark.slow
def test_the_input_is_found_or_named(workspace):
    project = workspace.write("""
        globals: {text: ""}
        operations:
          Two: {inputs: {user: {type: string}, message: {type: string, maxLength: 3}}, steps: [script: $user+$message]}
          None: {steps: [script: ToUpper($text)]}
    """)
    assert "needs user, message" in workspace.cli("chat", project, exit=2).stderr
    done = workspace.cli("chat", project, "--set", "user=ada", input="too long\n:)\n", exit=2)
    assert done.stdout == "ada:)\n" and "longer than 3" in done.stderr
    assert "--into" in workspace.cli("chat", project, "None", exit=2).stderr
    assert workspace.cli("chat", project, "None", "--into", "text", input="hi\n").stdout == "HI\n"


@pytest.mark.slow
def test_on_a_terminal_it_asks_in_place_and_outlives_ctrl_c(desk, workspace, service):
    service.on("/keys/stuck", Reply("late", hold=(hold := threading.Event())))
    desk.model.script(asks(call("look_up", {"key": "stuck"})), asks(call("refund", {"amount": 5})), says("Refunded."))
    terminal = Terminal(workspace, "chat", desk.write())
    terminal.type("Look")
    service.wait_for("/keys/stuck")
    terminal.process.send_signal(signal.SIGINT)
    terminal.wait_for("was interrupted")
    hold.set()
    terminal.type("Refund")
    terminal.wait_for("yes / no")
    terminal.type("y")
    terminal.wait_for("← refund")
    terminal.type("\x04")
    assert (terminal.process.communicate(timeout=60)[0], terminal.process.returncode) == ("Refunded.\n", 0)
    assert len(service.hits["/refund"]) == 1 and contents(desk.model.requests[1]) == ["Refund"]
