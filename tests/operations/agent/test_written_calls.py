import json

import pytest

from operations.agent.answers import CallsInText
from operations.models.providers.base import Tool
from tests.fakes.providers import asks, call, says

JSON = '{"name": "look_up", "arguments": {"key": "a"}}'
TAGGED = f"<tool_call>\n{JSON}\n</tool_call>"
CALLS = [
    JSON,
    TAGGED,
    f"<tool_call>{JSON[:-8]}",
    '<tool_call>{"name": "invented", "arguments": {}}</tool_call>',
    "<tool_call>look_up\n<arg_key>key</arg_key><arg_value>a</arg_value></tool_call>",
    "<tool_call>\n<function=look_up>\n<parameter=key>a</parameter>\n</function>\n</tool_call>",
    '<function=look_up>{"key": "a"}</function>',
    '<function_calls>\n<invoke name="look_up"><parameter name="key">a</parameter></invoke></function_calls>',
    '<\uff5cDSML\uff5ctool_calls>\n<\uff5cDSML\uff5cinvoke name="look_up">',
    "<\uff5ctool▁calls▁begin\uff5c><\uff5ctool▁call▁begin\uff5c>look_up<\uff5ctool▁sep\uff5c>{}",
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.look_up:0<|tool_call_argument_begin|>{}",
    '<|channel|>commentary to=functions.look_up <|message|>{"key": "a"}',
    f"[TOOL_CALLS] [{JSON}]",
    '[TOOL_CALLS]look_up[ARGS]{"key": "a"}',
    '<|python_tag|>{"type": "function", "name": "look_up", "parameters": {"key": "a"}}',
    '<|python_tag|>look_up.call(key="a")',
    '```tool_code\nprint(default_api.look_up(key="a"))\n```',
    '```python\nlook_up(key="a")\n```',
    '[look_up(key="a"), ping()]',
    'look_up {"key": "a"}',
    "<look_up>\n<key>a</key>\n</look_up>",
    'Action: look_up\nAction Input: {"key": "a"}',
    f"```json\n{JSON}\n```",
    f"```json\n{JSON}\n```\nI will tell you what it says.",
    f"[{JSON}, {JSON}]",
    f"{JSON}; {JSON}",
    f"<tools>{JSON}</tools>",
    JSON[:-1],
    JSON.replace('"', "'"),
    json.dumps({"arguments": {"key": "a"}, "name": "functions.look_up"}, indent=2),
    json.dumps({"tool_calls": [{"id": "1", "function": {"name": "look_up", "arguments": '{"key": "a"}'}}]}),
    '{"tool": "look_up", "key": "a"}',
    '{"action": "look_up", "action_input": "a"}',
    '{"look_up": {"key": "a"}}',
    '{"name": "ping"}',
    '{"id": "1", "type": "function", "name": "ping"}',
    '{"toolName": "look_up", "toolArgs": {"key": "a"}}',
    '{"id": 1, "name": "Look Up", "kwargs": {"key": "a"}}',
    "<tool_call>look_up key=a</tool_call>",
]
ANSWERS = [
    "I used look_up (twice), and ping.",
    "look_up",
    "ping (the tool) said pong (at once)",
    "Qwen puts calls between <tool_call> and </tool_call>, and Mistral after [TOOL_CALLS].",
    "The tags are <tool_call></tool_call>, and <function=...> for look_up.",
    f"It would be `{TAGGED.replace(chr(10), '')}` in that format.",
    f"I sent {JSON} and got 5.",
    'For example:\n```\n<tool_call>{"name": "weather", "arguments": {}}</tool_call>\n```',
    '{"name": "Motion 4", "arguments": {"for": 3}}',
    '[{"name": "look_up", "description": "Looks up a key"}]',
    '{"name": "look_up", "description": "Looks up", "parameters": {"type": "object", "properties": {}}}',
    '{"tool": "look_up", "arguments": {"key": "a"}, "result": 5}',
    '{"ping": {"median": 12}}',
    '[{"id": 1, "name": "ping"}, {"id": 2, "name": "pong"}]',
    '{"name": "Ping"}',
    '{"name": "ping", "type": "sound"}',
    "<tool_call> opens a call of look_up, and </tool_call> ends it.",
    "<ping><median>12</median></ping>",
    "```python\nimport net\n\nping()\n```",
    "See [the manual](https://example.com), where a < b and {x} is a set.",
    '{"a' * 3000,
    '[{"a":' * 3000,
]
TOOLS = [Tool("look_up", "", {"properties": {"key": {}}}), Tool("ping", "", {})]


def streamed(text, size):
    """What is shown while the text arrives, and what at its end."""
    gate = CallsInText(TOOLS, None).gate()
    return "".join(gate.feed(text[at : at + size]) for at in range(0, len(text), size)), gate.finish()


@pytest.mark.parametrize("text", CALLS)
def test_a_call_is_recognised_and_not_streamed(text):
    for prose in ("", "Let me check.\n\n"):
        assert CallsInText(TOOLS, None).is_call(prose + text)
        for size in (1, 3, 1000):
            shown = "".join(streamed(prose + text, size))
            assert shown.startswith(prose) and "look_up" not in shown and "{" not in shown
    assert not CallsInText([], None).is_call(text)


@pytest.mark.parametrize("text", [JSON, TAGGED, '<function=look_up>{"key": "a"}</function>'])
def test_a_call_may_follow_prose_on_its_line(text):
    assert CallsInText(TOOLS, None).is_call(f"Let me check: {text}")


@pytest.mark.parametrize("content", ["", "the key a, please"])
def test_a_reply_that_is_all_between_the_tags_is_a_call(content):
    text = f"<tool_call>{content}</tool_call>\n"
    assert CallsInText(TOOLS, None).is_call(text) and streamed(text, 3) == ("", "")


@pytest.mark.parametrize("text", ANSWERS, ids=lambda text: text[:40])
def test_an_answer_is_not_refused_and_is_streamed_whole(text):
    assert not CallsInText(TOOLS, None).is_call(text)
    for size in (1, 3, 1000):
        assert "".join(streamed(text, size)) == text


def test_prose_does_not_wait_for_the_end():
    text = "See [the manual](https://example.com), and `a < b`.\nping is a tool. " + "More words. " * 9
    assert streamed(text, 3) == (text, "")


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["false", "true"])
def test_the_model_is_told_once_and_the_session_keeps_none_of_it(any_desk, service, stream):
    project, model = any_desk.load(f"session: s, stream: {stream}"), any_desk.model
    model.script(says(TAGGED), asks(call("look_up", {"key": "b"})), says("Found."))
    assert project.run().result == "Found."
    assert "did not run" in json.dumps(model.requests[1])

    model.script(says(JSON), asks(call("ping")), says(TAGGED))
    assert "wrote a tool call as text again" in project.run().error["message"]
    assert list(service.hits) == ["/keys/b"]

    model.script(says("Bye."))
    project.run()
    sent = json.dumps(model.requests[-1])
    assert "Found." in sent and "<tool_call>" not in sent and "did not run" not in sent


def test_a_resume_asks_again_after_the_second(desk, workspace):
    desk.model.script(says(JSON), says(JSON), says("Sorry."))
    assert workspace.store.resume(desk.run().id).result == "Sorry."


def test_the_tool_choice_still_holds_after_the_reminder(desk):
    desk.model.script(says(JSON), asks(call("ping")), says("Done."))
    assert desk.run("tool_choice: required").result == "Done."
    assert [request.get("tool_choice") for request in desk.model.requests] == ["required", "required", None]


def test_it_is_no_answer_at_a_limit(desk):
    limit = "max_iterations: 0, on_limit: answer"
    desk.model.script(asks(call("ping")), says(JSON), says("I cannot tell."))
    assert desk.run(limit).result == "I cannot tell."
    desk.model.script(asks(call("ping")), says(JSON), says(JSON))
    assert "a tool call written as text" in desk.run(limit).error["message"]


def test_data_that_fits_the_output_is_an_answer_and_text_is_not(desk):
    desk.model.script(says(JSON))
    assert desk.run("output: {type: object, required: [name, arguments]}").result == json.loads(JSON)
    desk.model.script(says('{"action": "refund", "amount": 3}'))
    assert desk.run("output: {type: object, required: [action]}").result == {"action": "refund", "amount": 3}
    desk.model.script(says(TAGGED), says("Five."))
    assert desk.run("output: {type: string}").result == "Five."


@pytest.mark.slow
@pytest.mark.parametrize("output", ["{type: object}", "{type: object, required: [name]}"])
@pytest.mark.parametrize("stream", ["false", "true"])
def test_a_loose_output_does_not_make_a_call_the_answer(any_desk, output, stream):
    any_desk.model.script(says(JSON), says('{"name": "Ada", "input": 1}'))
    assert any_desk.run(f"stream: {stream}, output: {output}").result == {"name": "Ada", "input": 1}


def test_an_answer_is_searched_for_a_call_once(desk, monkeypatch):
    texts = []
    monkeypatch.setattr(CallsInText, "is_call", lambda self, text: texts.append(text))
    desk.model.script(says("Hello"))
    assert desk.run().result == "Hello"
    assert texts == ["Hello"]
