"""Each adapter in a tiny tool loop against its strict fake."""

import copy
import json
from contextlib import ExitStack

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from operations.models.providers import provider
from operations.models.providers.base import Settings, Tool
from operations.models.providers.conversation import Conversation
from operations.models.providers.errors import ProviderError, error_from_response
from operations.models.providers.messages import (
    as_chat_message,
    as_chat_response,
    assistant_message,
    tool_result,
    user_message,
)
from tests.fakes.providers import (
    PROVIDERS,
    FakeProvider,
    asks,
    call,
    cut_off,
    cut_stream,
    fails,
    pauses,
    raw,
    refuses,
    says,
    slips,
)

TOOLS = (
    Tool("look_up", "Look up a key.", {"type": "object", "properties": {"key": {"type": "string"}}}),
    Tool("ping", "", {}),
)
CLIENT = httpx.Client(trust_env=False)

every_provider = pytest.mark.parametrize("name", PROVIDERS)
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        names = {name: name for name in PROVIDERS} | {"other vendor": "openai"}
        yield {label: stack.enter_context(FakeProvider(name)) for label, name in names.items()}


@pytest.fixture
def fakes(servers):
    for fake in servers.values():
        fake.reset()
    return servers


class Loop:
    def __init__(self, fake, history=(), **chosen):
        self.fake = fake
        self.key = fake.key
        self.shown = ""
        self.ran = []
        chosen = {"system": "Be brief.", "tools": TOOLS, "base_url": fake.url} | chosen
        stored = json.loads(json.dumps(history))
        self.conversation = Conversation(provider(fake.name), fake.url, Settings("m", **chosen), stored)
        self.history = self.conversation.history

    def post(self, request):
        adapter, chosen = self.conversation.provider, self.conversation.settings
        headers = adapter.headers(self.key, chosen.api_version)
        return CLIENT.post(chosen.base_url + request.path, params=request.query, headers=headers, content=request.text)

    def next_turn(self, tool_choice=None):
        request = self.conversation.request(tool_choice)
        response = self.post(request)
        if response.is_error:
            raise error_from_response(response.status_code, response.headers, response.text)
        if not self.conversation.settings.stream:
            return self.conversation.turn_of(self.conversation.reading(response.text))
        stream = self.conversation.provider.stream()
        for start in range(0, len(response.content), 37):
            self.shown += stream.feed(response.content[start : start + 37])
        return self.conversation.turn_of(self.conversation.reading(stream.finish()))

    def answer_calls(self, turn):
        self.conversation.add(turn.message)
        for asked in turn.calls:
            if "invalid" in asked:
                self.conversation.add(tool_result(asked, asked["invalid"], is_error=True))
            else:
                self.ran.append((asked["name"], json.loads(asked["arguments"])))
                self.conversation.add(tool_result(asked, f"result {len(self.ran)}"))

    def ask(self, *replies, keep=None):
        self.fake.script(*replies)
        self.conversation.add(user_message("Go."))
        while self.fake.replies:
            turn = self.next_turn()
            self.answer_calls(turn if keep is None else self.conversation.keep_calls(turn, keep))
        return turn


def two_calls():
    return asks(call("look_up", {"key": "Zürich\u2028大阪"}), call("ping"), text="Looking. ")


@every_provider
@both_ways
def test_a_conversation_with_parallel_calls(fakes, name, stream):
    loop = Loop(fakes[name], stream=stream)
    turn = loop.ask(two_calls(), asks(call("ping")), says("Found 大阪."))
    assert (turn.text, turn.ending, turn.usage) == ("Found 大阪.", "answer", (100, 10))
    assert loop.ran == [("look_up", {"key": "Zürich\u2028大阪"}), ("ping", {}), ("ping", {})]
    assert fakes[name].results() == ["result 1", "result 2", "result 3"]
    commentary = "" if loop.fake.name == "openai_responses" else "Looking. "
    assert loop.shown == (f"{commentary}Found 大阪." if stream else "")


@every_provider
@pytest.mark.parametrize("reply", [two_calls(), says("Hello there."), cut_off("Hel"), refuses()])
def test_a_stream_gives_the_plain_body(fakes, name, reply):
    dialect = fakes[name].dialect
    request = json.loads(Loop(fakes[name], [user_message("Go.")], stream=True).conversation.request().text)
    body = dialect.render(reply, request)
    stream = provider(name).stream()
    for event in dialect.events(body, request):
        stream.feed(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())
    assert stream.finish() == body


@every_provider
@both_ways
def test_endings(fakes, name, stream):
    loop = Loop(fakes[name], stream=stream)
    refusal = loop.ask(refuses("Not that."))
    assert refusal.ending == "refused" and "Not that." in refusal.reason
    assert loop.ask(cut_off("The total is", call("ping"), call("look_up", '{"key":'))).ending == "cut_off"
    assert loop.ran == []
    if name == "openai_responses":
        with pytest.raises(ProviderError) as caught:
            loop.ask(slips())
        assert (caught.value.cause, caught.value.retryable) == ("bad_generation", True)
    else:
        assert loop.ask(slips()).ending == "bad_generation"
    assert loop.ask(says("")).ending == loop.ask(says("Still here.")).ending == "answer"


@both_ways
def test_a_paused_turn_is_sent_back_to_go_on(fakes, stream):
    loop = Loop(fakes["anthropic"], stream=stream)
    assert loop.ask(pauses("Searching.")).ending == "pause"
    loop.fake.script(says("Done."))
    loop.answer_calls(loop.next_turn())
    assert loop.fake.requests[-1]["messages"][-1]["role"] == "assistant"
    assert loop.ask(says("Again.")).text == "Again."


@every_provider
@both_ways
@pytest.mark.parametrize(
    ("bad", "hint"),
    [
        (call("look_up", '{"key": a}'), "not valid JSON"),
        (call("look_up", '{"key": NaN}'), "not valid JSON"),
        (call("look_up", "[1]"), "must be a JSON object"),
        (call("look_up", "null"), "must be a JSON object"),
        (call("look up!"), 'no tool named "look up!"; the tools are: look_up, ping'),
        (call(None), "names no tool"),
    ],
)
def test_an_invalid_call_never_runs_and_spoils_no_request(fakes, name, stream, bad, hint):
    loop = Loop(fakes[name], stream=stream)
    loop.ask(asks(bad), says("Sorry."))
    assert loop.ran == [] and hint in fakes[name].results()[0]


@every_provider
@both_ways
def test_empty_and_repeated_ids_are_replaced(fakes, name, stream):
    loop = Loop(fakes[name], stream=stream)
    loop.ask(
        asks(call("ping", "", "a"), call("ping", id="a"), call("ping", id="")), asks(call("ping", id="a")), says(".")
    )
    ids = [message["call_id"] for message in loop.history if message["role"] == "tool"]
    assert ids == ["a", "c00000002", "c00000003", "c00000004"] and len(loop.ran) == 4


@every_provider
@both_ways
@pytest.mark.parametrize(("keep", "ran"), [(1, ["look_up", "ping"]), (0, [])])
def test_calls_are_removed_from_both_views(fakes, name, stream, keep, ran):
    loop = Loop(fakes[name], stream=stream)
    for reply in (two_calls(), asks(call("ping"), call("never")), says("Done.")):
        loop.ask(reply, keep=keep)
    assert [tool for tool, _ in loop.ran] == ran and "never" not in json.dumps(loop.history)


@pytest.mark.parametrize("target", [*PROVIDERS, "other vendor"])
@every_provider
def test_a_history_moves_to_another_origin_and_back(fakes, name, target):
    first = Loop(fakes[name])
    first.ask(two_calls(), asks(call("no such", "{", "c1")), says("One."))
    second = Loop(fakes[target], first.history)
    second.ask(asks(call("ping", id="c1")), says("Two."))
    assert fakes[target].results()[:2] == ["result 1", "result 2"]
    assert name == target or fakes[name].dialect.tag not in json.dumps(fakes[target].requests)
    Loop(fakes[name], second.history).ask(says("Three."))


@every_provider
def test_a_changed_connection_type_is_another_origin(fakes, name):
    first = Loop(fakes["other vendor"])
    first.ask(two_calls(), says("One."))
    conversation = Conversation(provider(name), first.fake.url, Settings("m"), first.history)
    assert ("x_trace" in conversation.request().text) == (name == "openai")


@every_provider
def test_exchanges_that_never_saw_each_other_join_in_one_session(fakes, name):
    one, two = Loop(fakes[name]), Loop(fakes[name])
    for loop in (one, two):
        loop.ask(asks(call("ping", id="same"), call("ping", id="")), says("Done."))
    Loop(fakes[name], one.history + two.history).ask(says("Fine."))


@every_provider
def test_an_exchange_may_end_in_a_result_or_a_tools_answer(fakes, name):
    loop = Loop(fakes[name])
    loop.ask(asks(call("ping")))
    loop.ask(asks(call("ping")))
    loop.conversation.add(assistant_message("pong"))
    assert loop.ask(says("Done.")).text == "Done."


@pytest.mark.parametrize(
    ("start", "changes", "kept"),
    [(0, {}, 3), (2, {}, 0), (0, {"system": "Today is Friday."}, 0), (0, {"tools": TOOLS[:1]}, 0)],
    ids=["unchanged", "trimmed", "system", "tools"],
)
def test_thinking_is_replayed_only_while_its_prefix_holds(fakes, start, changes, kept):
    fake = fakes["anthropic"]
    first = Loop(fake)
    first.ask(says("One."))
    first.ask(two_calls(), says("Two."))
    Loop(fake, first.history[start:], **changes).ask(two_calls(), says("Three."))
    assert [json.dumps(body).count('"signature"') for body in fake.requests[-2:]] == [kept, kept + 1]


@every_provider
@pytest.mark.parametrize("tool_choice", ["auto", "none", "required", "ping"])
@pytest.mark.parametrize("tools", [TOOLS, ()], ids=["tools", "no tools"])
def test_every_tool_choice_is_accepted(fakes, name, tool_choice, tools):
    loop = Loop(fakes[name], [user_message("")], tools=tools, parallel_tool_calls=False)
    loop.fake.script(says("Fine."))
    assert loop.next_turn(tool_choice).text == "Fine."


@pytest.mark.parametrize("name", ["openai", "openai_responses"])
def test_azures_dated_form(fakes, name):
    loop = Loop(fakes[name], base_url=fakes[name].url.removesuffix("/v1"), api_version="2025-04-01-preview")
    loop.ask(says("Hello."))
    assert "authorization" not in loop.fake.hits[0].headers


@every_provider
def test_failures_name_their_cause(fakes, name):
    def failure(reply, key=fakes[name].key, **chosen):
        loop = Loop(fakes[name], **chosen)
        loop.key = key
        with pytest.raises(ProviderError) as caught:
            loop.ask(reply)
        return caught.value.cause, caught.value.retryable, caught.value.retry_after

    assert failure(cut_stream(two_calls()), stream=True) == ("cut_stream", True, None)
    assert failure(cut_stream(two_calls())) == ("bad_response", False, None)
    assert failure(raw("<html>Sign in</html>"), stream=True) == ("bad_response", False, None)
    assert failure(fails(429, headers={"Retry-After": "2"})) == ("rate_limit", True, 2)
    assert failure(says("Hello."), key="wrong") == ("bad_key", False, None)


def strip_everywhere(value, unwanted):
    if isinstance(value, list):
        kept = [item for item in value if not (isinstance(item, dict) and item.get("type") == unwanted)]
        return [strip_everywhere(item, unwanted) for item in kept]
    if isinstance(value, dict):
        return {key: strip_everywhere(item, unwanted) for key, item in value.items() if key != unwanted}
    return value


@pytest.mark.parametrize(
    ("name", "unwanted"),
    [
        *[("openai", each) for each in ("reasoning_content", "extra_content", "x_trace", "tool_calls")],
        *[("openai_responses", each) for each in ("reasoning", "encrypted_content", "phase", "function_call_output")],
        *[("anthropic", each) for each in ("thinking", "redacted_thinking", "system", "tool_result")],
        *[("gemini", each) for each in ("thoughtSignature", "functionResponse")],
    ],
)
def test_the_fakes_are_strict(fakes, name, unwanted):
    loop = Loop(fakes[name])
    loop.ask(two_calls())
    loop.fake.script(says("Done."))
    request = loop.conversation.request()
    assert (
        loop.post(request._replace(text=json.dumps(strip_everywhere(json.loads(request.text), unwanted)))).status_code
        == 400
    )
    assert loop.post(request).status_code == 200 and len(loop.fake.refusals) == 1


@every_provider
def test_the_chat_view_is_the_same_for_every_provider(fakes, name):
    loop = Loop(fakes[name])
    turn = loop.ask(asks(call("ping", id="a")))
    asked = {"id": "a", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
    message = {"role": "assistant", "content": None, "tool_calls": [asked]}
    assert list(map(as_chat_message, loop.history)) == [
        {"role": "user", "content": "Go."},
        message,
        {"role": "tool", "tool_call_id": "a", "content": "result 1"},
    ]
    response = as_chat_response(turn)
    assert response["choices"] == [{"index": 0, "message": message, "finish_reason": "tool_calls"}]
    assert response["usage"]["total_tokens"] == 110


GOOD_ARGUMENTS = [{}, "", {"key": "a"}]
any_call = st.builds(
    call,
    st.sampled_from(["look_up", "ping", "unknown", "", None, 7, "a b", "x" * 200]),
    st.sampled_from([*GOOD_ARGUMENTS, '{"key":', "[]", '"text"', "null", 3, [1], "{}{}"]),
    st.sampled_from([None, "", "a", "b", "c00000002", "c00000003"]),
)
any_text = st.sampled_from(["", " ", "Hm."])
any_calls = st.lists(any_call, max_size=3)
any_reply = st.one_of(
    st.builds(lambda text, calls: asks(*calls, text=text), any_text, any_calls),
    st.builds(lambda text, calls: cut_off(text, *calls), any_text, any_calls),
)
any_exchange = st.fixed_dictionaries(
    {
        "origin": st.sampled_from([*PROVIDERS, "other vendor"]),
        "stream": st.booleans(),
        "trim": st.booleans(),
        "keep": st.sampled_from([None, 1, 0]),
        "replies": st.lists(any_reply, min_size=1, max_size=3),
    }
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(any_exchange, min_size=1, max_size=4))
def test_any_calls_give_valid_requests_and_only_valid_calls_run(servers, exchanges):
    for fake in servers.values():
        fake.reset()
    session = []
    for exchange in exchanges:
        earlier = [message for messages in session[-1 if exchange["trim"] else 0 :] for message in messages]
        loop = Loop(servers[exchange["origin"]], earlier, stream=exchange["stream"])
        loop.conversation.add(user_message("Go."))
        for reply in exchange["replies"]:
            loop.fake.script(reply)
            turn = loop.next_turn()
            valid = [
                reply.ending == "normal"
                and each.name in ("look_up", "ping", "unknown")
                and each.arguments in GOOD_ARGUMENTS
                for each in reply.calls
            ]
            assert ["invalid" not in each for each in turn.calls] == valid
            before = copy.deepcopy(turn)
            edited = turn if exchange["keep"] is None else loop.conversation.keep_calls(turn, exchange["keep"])
            loop.answer_calls(edited)
            assert turn == before
            if not edited.calls:
                break
        loop.ask(says("Done."))
        session.append(loop.history[len(earlier) :])
