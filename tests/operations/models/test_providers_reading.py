"""Reading responses and streams: samples from llama.cpp's server, vendors' quirks and broken bodies."""

import contextlib
import json
import re
from pathlib import Path

import pytest

from operations.models.providers import provider
from operations.models.providers.base import Settings
from operations.models.providers.conversation import Conversation
from operations.models.providers.errors import ProviderError
from operations.models.providers.messages import tool_result, user_message
from operations.models.providers.sse import EventParser
from tests.fakes.providers import PROVIDERS, asks, call
from tests.fakes.providers.server import DIALECTS

WIRE = Path(__file__).parent / "wire"
SAMPLED = {"chat": "openai", "messages": "anthropic", "responses": "openai_responses"}


def conversation(name, **chosen):
    return Conversation(provider(name), "o", Settings("m", **chosen), [user_message("Hi")])


def turn_in(talk, body):
    return talk.turn_of(talk.reading(body))


def sse(*events):
    return "".join(f"data: {e if isinstance(e, str) else json.dumps(e)}\n\n" for e in events).encode()


def assembled(name, data, step=1000):
    stream = provider(name).stream()
    for start in range(0, len(data), step):
        stream.feed(data[start : start + step])
    return stream.finish()


def chat_message(*deltas):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    return assembled("openai", sse(*chunks, "[DONE]"))["choices"][0]["message"]


def replayed(talk, turn):
    talk.add(turn.message)
    for asked in turn.calls:
        talk.add(tool_result(asked, "done"))
    return json.loads(talk.request().text)[talk.provider.history_key][1:]


@pytest.mark.parametrize(
    ("sample", "ending", "cities", "usage"),
    [
        ("chat-call.response.json", "calls", ["Berlin"], (218, 20)),
        ("chat-truncated-call.response.json", "cut_off", [None], (218, 15)),
        ("chat-final-stream.response.sse", "answer", [], (0, 0)),
        ("chat-parallel-stream.response.sse", "calls", ["Berlin", "Rome"], (221, 41)),
        ("messages-call.response.json", "calls", ["Berlin"], (218, 20)),
        ("messages-parallel-stream.response.sse", "calls", ["Berlin", "Rome"], (221, 41)),
        ("responses-call.response.json", "calls", ["Berlin"], (218, 20)),
        ("responses-final.response.json", "answer", [], (264, 14)),
        ("responses-parallel-stream.response.sse", "calls", ["Berlin", "Rome"], (221, 41)),
    ],
)
def test_samples_from_a_real_server(sample, ending, cities, usage):
    name, data = SAMPLED[sample.partition("-")[0]], (WIRE / sample).read_bytes()
    turn = turn_in(conversation(name), assembled(name, data, step=1) if sample.endswith(".sse") else data.decode())
    assert (turn.ending, turn.usage) == (ending, usage)
    assert [json.loads(asked["arguments"]).get("city") for asked in turn.calls] == cities
    assert ("17 degrees" in turn.text) == (ending == "answer")


@pytest.mark.parametrize("newline", ["\n", "\r", "\r\n"])
@pytest.mark.parametrize("step", [1, 2, 5, 1000])
def test_events_in_any_chunking(newline, step):
    lines = [
        "\ufeffdata: 大\u2028\x85\x0b阪",
        "",
        ": note",
        "",
        "event: x",
        "data:a",
        "data",
        "data:  b",
        "",
        "data: z",
    ]
    data, parser = newline.join(lines).encode(), EventParser()
    events = [event for start in range(0, len(data), step) for event in parser.feed(data[start : start + step])]
    assert (events + parser.finish(), parser.stray_text) == (["大\u2028\x85\x0b阪", "a\n\n b", "z"], "")


@pytest.mark.parametrize("sample", sorted(path.name for path in WIRE.glob("*parallel*.sse")))
def test_a_stream_may_be_cut_anywhere(sample):
    data = (WIRE / sample).read_bytes().rstrip()
    # The reply is whole with the event that tells how it ends.
    last = re.search(rb'("(finish|stop)_reason":"|"type":"response.completed").*', data)
    for length in [*range(0, last.end(), 61), last.end() - 1]:
        with pytest.raises(ProviderError, match="stream was cut"):
            assembled(SAMPLED[sample.partition("-")[0]], data[:length])
    name = SAMPLED[sample.partition("-")[0]]
    assert len(turn_in(conversation(name), assembled(name, data[: last.end()])).calls) == 2


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("openai", sse({"error": {"message": "Overloaded"}})),
        ("openai", sse({"choices": [], "x_groq": {"error": "Overloaded"}})),
        ("openai", sse({"choices": [{"finish_reason": "error", "error": {"message": "Overloaded"}}]})),
        ("openai_responses", sse({"type": "error", "message": "Overloaded"})),
        ("openai_responses", sse({"type": "response.failed", "response": {"error": {"message": "Overloaded"}}})),
        ("anthropic", sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})),
        ("gemini", sse({"candidates": []}) + json.dumps({"error": {"message": "Overloaded"}}, indent=2).encode()),
    ],
)
def test_an_error_inside_a_stream_is_judged_as_its_status_would_be(name, data):
    with pytest.raises(ProviderError, match="is overloaded: Overloaded") as caught:
        assembled(name, data)
    assert caught.value.retryable


def test_a_server_may_ignore_the_request_to_stream():
    data = (WIRE / "chat-call.response.json").read_bytes()
    assert assembled("openai", data) == json.loads(data)


def piece(name=None, arguments=None, **members):
    return {**members, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize(
    "fragments",
    [
        [piece("a", '{"x"', index=0, id="1"), piece(None, ":1}", index=0), piece("b", "{}", index=0, id="2")],
        [piece("a", '{"x"', id="1"), piece(None, ":1}"), piece("b", "{}", id="2")],
        [piece("a", '{"x":1}', index=0, id=""), piece("b", "{}", index=0, id="")],
        [piece("a", '{"x"', index=0, id="1"), piece("b", "{}", index=1, id="1"), piece(None, ":1}", index=0)],
        [piece("a", '{"x"', id="1"), piece("a", ":1}", id="1"), piece("a", "", id="1"), piece("b", "{}", id="2")],
        [piece("a", index=0), piece(None, '{"x":1}', index=0, id="1"), piece("b", {}, index=1)],
    ],
    ids=["same index", "no index", "no ids", "interleaved", "repeated name", "late id"],
)
def test_fragments_find_their_call(fragments):
    message = chat_message({"tool_calls": fragments})
    turn = turn_in(conversation("openai"), {"choices": [{"message": message}]})
    assert [(asked["name"], asked["arguments"]) for asked in turn.calls] == [("a", '{"x":1}'), ("b", "{}")]


def test_reasoning_details_are_joined_under_their_signature():
    text, encrypted = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "e", "index": 0}
    details = [text | {"text": "Let", "signature": ""}, text | {"text": " me"}, text | {"signature": "s"}, encrypted]
    message = chat_message(*[{"reasoning": "a", "reasoning_details": [detail]} for detail in details])
    assert message["reasoning_details"] == [text | {"text": "Let me", "signature": "s"}, encrypted]
    assert message["reasoning"] == "aaaa"


def test_content_as_a_list_of_chunks():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    message = chat_message(*[{"content": each} for each in ("", [thinking("H")], [thinking("m")], "Ye", "s")])
    assert message["content"] == [thinking("Hm"), {"type": "text", "text": "Yes"}]
    assert turn_in(conversation("openai"), {"choices": [{"message": message}]}).text == "Yes"


def test_split_and_lone_surrogates():
    assert chat_message({"content": "\ud83d"}, {"content": "\ude00 \ud83d"})["content"] == "😀 \ufffd"
    assert turn_in(conversation("openai"), '{"choices":[{"message":{"content":"\\ud83d"}}]}').text == "\ufffd"


def test_groqs_usage_and_an_empty_list_of_calls():
    message = {"role": "assistant", "content": "Hi", "refusal": None}
    body = {"choices": [{"message": message | {"tool_calls": []}}], "x_groq": {"usage": {"prompt_tokens": 3}}}
    talk = conversation("openai")
    turn = turn_in(talk, body)
    assert (turn.usage, replayed(talk, turn)) == ((3, 0), [message])


def responses_call(number):
    return {"type": "function_call", "id": f"fc{number}", "call_id": f"c{number}", "name": "a", "arguments": "{}"}


def test_reasoning_goes_with_the_call_that_it_led_to():
    first, second = ({"type": "reasoning", "id": f"rs{n}", "encrypted_content": "e"} for n in (1, 2))
    talk = conversation("openai_responses")
    turn = talk.keep_calls(turn_in(talk, {"output": [first, responses_call(1), second, responses_call(2)]}), 1)
    assert replayed(talk, turn)[:-1] == [first, responses_call(1)]


@pytest.mark.parametrize(("store", "ids"), [(False, [None]), (True, ["rs1", "fc1"])])
def test_bare_reasoning_is_replayed_only_if_the_server_stored_it(store, ids):
    talk = conversation("openai_responses", options={"store": store})
    turn = turn_in(talk, {"output": [{"type": "reasoning", "id": "rs1", "summary": []}, responses_call(1)]})
    assert [item.get("id") for item in replayed(talk, turn)[:-1]] == ids


def test_geminis_signature_stays_with_the_first_call():
    asked, signature = {"functionCall": {"name": "a"}}, {"thoughtSignature": "s"}

    def body(*parts, **members):
        return {"candidates": [{"content": {"parts": parts}, **members}]}

    late = assembled("gemini", sse(body(asked, asked), body({"text": ""} | signature, finishReason="STOP")))
    for sent in (late, json.dumps(body(asked, asked | signature))):
        talk = conversation("gemini")
        assert replayed(talk, talk.keep_calls(turn_in(talk, sent), 1))[0]["parts"] == [asked | signature]


def test_a_blocked_prompt_is_a_refusal():
    turn = turn_in(conversation("gemini"), assembled("gemini", sse({"promptFeedback": {"blockReason": "SPII"}})))
    assert (turn.ending, turn.reason) == ("refused", "the prompt was blocked: SPII")


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("body", ["", "<html>Sign in</html>", "null", "[]", "3", "{}", "[" * 5000])
def test_a_body_that_is_no_response(name, body):
    with pytest.raises(ProviderError, match="cannot be read"):
        turn_in(conversation(name), body)


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_success_that_carries_an_error(name):
    with pytest.raises(ProviderError, match="rate limit was reached: Slow down") as caught:
        turn_in(conversation(name), '{"error": {"code": 429, "message": "Slow down"}}')
    assert caught.value.retryable


def damaged(value):
    """Every variant of a value that has one member missing or of another type."""
    yield from (None, 7, True, "text", [], ["text"], [{}], {}, {"type": []})
    if isinstance(value, dict):
        for key in value:
            yield {other: member for other, member in value.items() if other != key}
            yield from (value | {key: variant} for variant in damaged(value[key]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], variant, *value[index + 1 :]] for variant in damaged(item))


@pytest.mark.slow
@pytest.mark.parametrize("name", PROVIDERS)
def test_damage_anywhere_gives_a_turn_or_a_provider_error(name):
    def use(body):
        talk = conversation(name)
        turn = turn_in(talk, json.dumps(body))
        talk.keep_calls(turn, 0)
        replayed(talk, turn)

    dialect, request = DIALECTS[name](), json.loads(conversation(name, stream=True).request().text)
    body = dialect.render(asks(call("a", {"k": 1}), call("b"), text="Hi"), request)
    for variant in damaged(body):
        with contextlib.suppress(ProviderError):
            use(variant)
    events = list(dialect.events(body, request))
    encoded = [sse(event) for event in events]
    for index, event in enumerate(events):
        for variant in damaged(event):
            with contextlib.suppress(ProviderError):
                use(assembled(name, b"".join([*encoded[:index], sse(variant), *encoded[index + 1 :]])))
