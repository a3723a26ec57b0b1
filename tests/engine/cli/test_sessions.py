import json

import pytest
from click.testing import CliRunner

from engine import UsageError
from engine.cli import studiolo
from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, says
from tests.harness import SECRET

OTHER = "Other: {steps: [agent: {connection: Model, model: m, prompt: Hi, session: ada}]}"


@pytest.fixture
def sessions(workspace):
    def command(*arguments):
        words = ["sessions", "--store", str(workspace.store_path), *arguments]
        output = CliRunner().invoke(studiolo, words, catch_exceptions=False).output
        return json.loads(output) if "--json" in arguments else output

    return command


@pytest.fixture
def project(workspace, service):
    with Desk(workspace) as desk:
        desk.model.script(asks(call("ping")), says("You are a guest."), says("\x1b[2JNoted."), says("Hello."))
        loaded = desk.load("session: ada", operations=OTHER)
        loaded.run(None, {"question": "Who am I?"})
        loaded.run(None, {"question": f"Keep {SECRET}"})
        yield loaded


def test_an_empty_store_says_how_sessions_come_about(sessions):
    assert "No sessions yet" in sessions()
    assert sessions("--json") == {"sessions": []}


def test_list_show_and_delete(project, sessions):
    assert sessions().splitlines()[1].split()[:4] == ["ada", "desk", "Ask", "2"]
    assert sessions("show", "ada").splitlines() == [
        "user: Who am I?",
        "  → ping {}",
        "  ← pong guest",
        "assistant: You are a guest.",
        "",
        "user: Keep ***",
        "assistant: \\x1b[2JNoted.",
    ]
    first = sessions("show", "ada", "--json")["exchanges"][0]["messages"]
    assert first[-1] == {"role": "assistant", "text": "You are a guest.", "calls": []}
    assert "2 exchanges" in sessions("delete", "ada")
    assert sessions("--json") == {"sessions": []}


def test_a_key_must_name_one_session(project, sessions):
    project.run("Other")
    with pytest.raises(UsageError, match='did you mean "ada"'):
        sessions("show", "adda")
    with pytest.raises(UsageError, match="--project desk --operation Other"):
        sessions("delete", "ada")
    assert sessions("delete", "ada", "--operation", "Other", "--json")["deleted"]["operation"] == "Other"
    assert [one["operation"] for one in sessions("--project", "desk", "--json")["sessions"]] == ["Ask"]
    assert "No session matches" in sessions("--project", "another")
