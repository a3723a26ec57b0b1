import json

import pytest

import engine
from tests.fakes.providers import PROVIDERS, asks, call, cut_off, cut_stream, fails, raw, refuses, says, slips
from tests.harness import SECRET

pytestmark = pytest.mark.usefixtures("no_backoff")

FAILURES = {
    "API key": [fails(401, f"Incorrect API key provided: {SECRET}")],
    "quota": [fails(429, "You exceeded your current quota.", "insufficient_quota")],
    "too long for the model's context": [fails(400, "prompt is too long")] * 2,
    "refused": [refuses()],
    "cut off": [cut_off("The total", call("charge"))],
    "after 3 attempts: the stream was cut": [cut_stream(asks(call("charge")))] * 3,
}


class Streamed(engine.Observer):
    def __init__(self):
        self.pieces = []

    def text(self, text):
        self.pieces.append(text)


@pytest.mark.slow
@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_names_its_cause_and_harms_neither_log_nor_session(any_desk, workspace, service, cause):
    project, model = any_desk.load("session: s, stream: true"), any_desk.model
    model.script(says("First."), asks(call("ping")), *FAILURES[cause], says("Third."))
    project.run(None, {"question": "one"})
    failed = project.run(None, {"question": "two"})
    assert cause in failed.error["message"] and 'the model "m" on "Model"' in failed.error["message"]
    rows = [(row["name"], row["status"]) for row in any_desk.sections(failed)]
    assert rows[:3] == [("round 1", "success"), ("tool ping", "success"), ("round 2", "error")]
    assert project.run(None, {"question": "three"}).result == "Third."
    sent = json.dumps(model.requests[-1])
    assert "First." in sent and '"two"' not in sent
    assert not service.hits and SECRET.encode() not in workspace.stored_bytes()


def test_the_model_is_retried_after_the_servers_delay_and_the_tool_is_not(desk, service):
    desk.model.script(asks(call("charge")), fails(429, headers={"retry-after-ms": 20}), fails(503), says("Paid."))
    assert desk.run().result == "Paid."
    assert [row["delay"] for row in desk.sections() if "delay" in row] == [0.02, 0]
    assert len(service.hits["/charge"]) == 1


@pytest.mark.slow
def test_a_delay_beyond_the_time_out_keeps_the_cause(desk):
    desk.model.script(fails(429, headers={"retry-after": 100}))
    message = desk.run(options="timeout: 2").error["message"]
    assert "rate limit" in message and "the step's timeout" in message


def test_a_bad_generation_is_asked_for_again_and_its_tokens_count(desk):
    desk.model.script(slips(), says("Done."), *[slips()] * 3)
    assert desk.run().globals["usage"]["input_tokens"] == 200
    assert "malformed tool call" in desk.run().error["message"]


@pytest.mark.parametrize("failure", [[fails(500)] * 3, [refuses()], [cut_off("The")]], ids=["500", "refusal", "cut"])
def test_resume_makes_the_failed_call_again_with_all_its_attempts(desk, workspace, service, failure):
    desk.model.script(asks(call("charge")), *failure, fails(500), says("Paid."))
    assert workspace.store.resume(desk.run().id).result == "Paid."
    assert len(service.hits["/charge"]) == 1


def test_on_error_gets_the_status(desk):
    desk.model.script(fails(403))
    assert desk.run(options="on_error: [script: $error.status]").result == 403


@pytest.mark.slow
@pytest.mark.parametrize("other", PROVIDERS)
def test_the_fallback_takes_over_the_conversation(any_desk, workspace, service, other):
    spare = any_desk.connect("Spare", other)
    any_desk.model.script(asks(call("charge")), *[fails(503)] * 3, says("Back."))
    spare.script(asks(call("ping")), says("Paid."))
    project = any_desk.load("session: s, fallback: {connection: Spare, model: small}")
    assert project.run().result == "Paid."
    assert spare.results() == ['{"ok":true}', "pong guest"] and not spare.refusals
    assert 'The fallback "small" takes over' in workspace.messages()[0]
    assert project.run().result == "Back."
    assert len(service.hits["/charge"]) == 1


def test_the_fallback_has_its_own_options_and_both_failures_are_named(desk):
    desk.model.script(fails(404, code="model_not_found"), fails(402))
    message = desk.run("options: {seed: 1}, fallback: {model: small, options: {top_p: 1}}").error["message"]
    assert "the model is unknown" in message and "quota" in message
    last = desk.model.requests[-1]
    assert (last["model"], last["top_p"], "seed" in last) == ("small", 1, False)


def test_a_refusal_is_not_taken_to_the_fallback(desk):
    desk.model.script(refuses("Not that."), says("Sure."))
    assert "refused to answer: Not that." in desk.run("fallback: {model: small}").error["message"]


def test_streamed_text_is_shown_in_pieces_with_secrets_masked(any_desk):
    any_desk.model.script(says(f"The key is {SECRET}, or so I am told by ma"))
    any_desk.load("stream: true").run(observer=(seen := Streamed()))
    assert "".join(seen.pieces) == "The key is ***, or so I am told by ma"


def test_a_server_may_ignore_stream(desk):
    desk.model.script(raw({"choices": [{"message": {"content": "Whole."}, "finish_reason": "stop"}]}))
    assert desk.run("stream: true").result == "Whole."


def test_a_page_instead_of_an_api_is_named(desk):
    desk.model.script(raw("<html>Sign in</html>"))
    assert "it is not JSON: <html>Sign in" in desk.run().error["message"]


def test_azures_dated_form(desk):
    desk.connections = desk.connections.replace('/v1", ', '", api_version: "2024-10-21", ')
    desk.model.script(says("Hi."))
    assert desk.run().result == "Hi."
    hit = desk.model.hits[0]
    assert (hit.path, hit.query) == ("/openai/deployments/m/chat/completions", {"api-version": "2024-10-21"})


def test_a_replayed_refusal_is_not_taken_to_the_fallback(desk, workspace):
    desk.model.script(refuses("Not that."))
    waiting = desk.run("fallback: {model: small}", options="on_error: [approval: Go on]")
    assert workspace.store.approve(waiting.id).error is None and len(desk.model.requests) == 1
