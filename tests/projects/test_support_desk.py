import json
import re
import shlex

import pytest

import engine
from tests.fakes.providers import asks, call, cut_off, fails, says
from tests.harness import ROOT

FIND = call("find_contact", {"name": "maria lopez"})
TICKET = call("create_ticket", {"contact_id": 1042, "problem": "Écran noir"})


@pytest.fixture
def ask(workspace, example, model):
    project = engine.load(example("support-desk"), workspace.store)
    return lambda message="Help", **values: project.run(None, {"userMessage": message, **values})


def tickets(workspace):
    file = workspace.project / "tickets.jsonl"
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()] if file.exists() else []


def test_two_tools_in_sequence(workspace, model, ask):
    model.script(asks(FIND), asks(TICKET), says('"Done"'))
    run = ask()
    assert (run.result, run.globals["loop_count"], run.globals["call_llm_again"]) == ('"Done"', 2, False)
    assert [message["role"] for message in json.loads(run.globals["tools_messages"])] == ["assistant", "tool"] * 2
    assert json.loads(model.results()[0])["contacts"][0]["contact_id"] == 1042
    assert [(ticket["contact"], ticket["problem"]) for ticket in tickets(workspace)] == [("Maria Lopez", "Écran noir")]


def test_any_text_of_the_user_arrives_as_it_is(model, ask):
    text = 'Say "hi"\nC:\\new\t{{ modelKey }} $modelKey \0 😀 \\"'
    model.script(asks(FIND), says("Hi"))
    ask(text)
    assert [request["messages"][1]["content"] for request in model.requests] == [text, text]


def test_every_parallel_call_is_answered(model, ask):
    model.script(
        asks(call("find_contact", {"name": "Mei"}, "same"), call("find_contact", {"name": "Jonas"}, "same")),
        says("Both"),
    )
    assert ask(oneCallPerTurn=False).result == "Both"
    assert [json.loads(result)["contacts"][0]["contact_id"] for result in model.results()] == [1044, 1043]


def test_by_default_only_the_first_call_of_a_turn_is_kept(workspace, model, ask):
    model.script(asks(FIND, TICKET), says("Found"))
    ask()
    assert (len(model.results()), tickets(workspace)) == (1, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bad_call", "words"),
    [
        (call("delete_everything"), "find_contact and create_ticket"),
        (call("find_contact", '{"name": Ma'), "not valid JSON"),
        (call("find_contact", {"name": "Nobody"}), "No contact"),
        (call("create_ticket", {"contact_id": "find_contact.result", "problem": "x"}), "integer"),
        (call("create_ticket", {"contact_id": 7, "problem": "x"}), "id 7"),
    ],
)
def test_a_bad_call_gets_an_error_result(workspace, model, ask, bad_call, words):
    model.script(asks(bad_call), says("Sorry"))
    assert ask().result == "Sorry"
    assert words in json.loads(model.results()[0])["error"]
    assert tickets(workspace) == []


@pytest.mark.parametrize(("reply", "words"), [(fails(400, "bad request"), "bad request"), (cut_off("It"), "cut off")])
def test_a_failed_model_call_stops_the_loop_and_repeats_no_tool(workspace, model, ask, reply, words):
    model.script(asks(TICKET), reply)
    assert words in ask().error["message"]
    assert len(tickets(workspace)) == 1


def test_reaching_the_limit_fails_the_run(model, ask):
    model.script(*[asks(FIND)] * 6)
    run = ask()
    assert ("after 5 rounds" in run.error["message"], len(model.results())) == (True, 5)


@pytest.mark.model
def test_the_readmes_first_command_on_the_embedded_model(workspace, example, monkeypatch):
    for name in ("MODEL_URL", "MODEL_KEY", "MODEL_NAME"):
        monkeypatch.delenv(name, raising=False)
    readme = (ROOT / "README.md").read_text("utf-8").replace("\\\n", " ")
    arguments = shlex.split(re.search(r"^uv run .*?studiolo (run .*)$", readme, re.MULTILINE)[1])
    assert arguments[1] == "projects/support-desk"
    assert workspace.cli("run", example("support-desk"), *arguments[2:], timeout=600).stdout.strip()
    log = workspace.cli("logs", "last").stdout
    assert re.findall(r"(Find Contact|Create Ticket)  success", log) == ["Find Contact", "Create Ticket"]
    assert [ticket["contact"] for ticket in tickets(workspace)] == ["Maria Lopez"]
