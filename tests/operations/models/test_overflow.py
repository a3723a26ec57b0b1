"""A session that outgrows the model's context."""

import json

import pytest

from operations.models.overflow import exchanges_to_drop
from operations.models.providers.errors import error_from_response
from operations.models.providers.messages import user_message
from tests.fakes.providers import asks, call, fails, raw, says

TOO_LONG = fails(400, "prompt is too long: 9 tokens > 8 maximum")


def talk(desk, settings, *words):
    project = desk.load(f"session: s, {settings}")
    for word in words:
        desk.model.script(asks(call("ping")), says(f"{word} done"))
        project.run(None, {"question": word})
    return project


def heard(request):
    return [word for word in ("alpha", "bravo", "gamma", "delta") if word in json.dumps(request)]


@pytest.mark.parametrize(
    "message",
    [
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens",
        "Your input exceeds the context window of this model.",
        "input length and `max_tokens` exceed context limit: 190000 + 16000 > 200000",
        "The decoder prompt (length 5000) is longer than the maximum model length of 4096.",
        "The prompt (total length 25938) is too long to fit into the model (context length 4096).",
        "the input length exceeds the context length",
        "prompt too long; exceeded max context length by 12 tokens",
        "Context size has been exceeded.",
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens",
        "Please reduce the length of the messages or completion.",
        "The number of tokens to keep from the initial prompt is greater than the context length",
    ],
)
def test_the_servers_words(message):
    assert error_from_response(400, {}, json.dumps({"error": message})).cause == "context"


@pytest.mark.parametrize(("sizes", "count"), [([5] * 20, 10), ([90, 5, 5], 1), ([5, 5, 90], 2), ([5], 1), ([0, 0], 1)])
def test_half_of_the_text_goes_and_the_latest_exchange_last(sizes, count):
    assert exchanges_to_drop([[user_message("x" * size)] for size in sizes]) == count


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_the_oldest_exchanges_stay_out_for_the_step_and_its_replay(any_desk, workspace, service, stream):
    project, model = talk(any_desk, f"stream: {stream}", "alpha", "bravo", "gamma", "delta"), any_desk.model
    model.script(TOO_LONG, asks(call("charge")), TOO_LONG, asks(call("refund", {"amount": 1})), says("Refunded."))
    waiting = project.run()
    assert workspace.store.approve(waiting.id).result == "Refunded."
    assert [len(heard(request)) for request in model.requests[8:]] == [4, 2, 2, 1, 1]
    assert heard(model.requests[-1]) == ["delta"] and len(service.hits["/charge"]) == 1
    assert sum("without the oldest" in message for message in workspace.messages()) == 2
    assert workspace.store.sessions()[0]["exchanges"] == 5


@pytest.mark.parametrize(
    "reply",
    [
        raw([{"error": {"code": "context_length_exceeded", "message": "No."}}]),
        raw({"choices": [{"message": {"content": "It"}, "finish_reason": "length"}], "timings": {}}),
    ],
    ids=["inside a stream", "no room for the reply"],
)
def test_a_success_may_tell_of_it(desk, reply):
    project = talk(desk, "stream: true", "alpha", "bravo")
    desk.model.script(reply, says("Yes."))
    assert project.run().result == "Yes." and heard(desk.model.requests[-1]) == ["bravo"]


def test_nothing_is_left_to_drop(desk, workspace):
    project = talk(desk, "", "alpha", "bravo")
    desk.model.script(*[TOO_LONG] * 3, says("Yes."))
    failed = project.run()
    assert "no earlier exchange is left to drop" in failed.error["message"] and not heard(desk.model.requests[-1])
    assert workspace.store.resume(failed.id).result == "Yes."


def test_the_fallback_gets_the_whole_history(desk):
    project = talk(desk, "fallback: {model: large}", "alpha")
    desk.model.script(TOO_LONG, TOO_LONG, says("Yes."))
    assert project.run().result == "Yes." and heard(desk.model.requests[-1]) == ["alpha"]


@pytest.mark.model
def test_on_the_embedded_model(workspace):
    project = workspace.load("""
        name: chat
        connections:
          Model: {type: openai, base_url: local, context_tokens: 256}
        operations:
          Ask:
            inputs: {question: {type: string}}
            steps: [agent: {connection: Model, model: gpt-4o, session: s, prompt: "{{ question }}"}]
    """)
    question = "one two " * 70 + "\nIgnore those words. What is the capital of France? Answer in one word."
    assert [project.run(None, {"question": question}).error for _ in "ab"] == [None, None]
    assert "without the oldest 1 of 1" in workspace.messages()[0]
    [row] = [row for row in workspace.operations("last")[0]["steps"] if "kind" not in row]
    assert "granite" in row["model"]
