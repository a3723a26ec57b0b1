"""What goes into a request."""

import json
import subprocess
import sys

import pytest

from operations.models.providers import provider
from operations.models.providers.base import Settings, Tool
from operations.models.providers.conversation import Conversation
from operations.models.providers.messages import tool_result, user_message
from tests.fakes.providers import PROVIDERS

TOOLS = [Tool("ping", "Ping.", {"type": "object", "properties": {}})]
TEAM = {"type": "object", "properties": {"size": {"type": "integer", "minimum": 1}}}
CALL = {"id": "from-elsewhere", "name": "ping", "arguments": "{}"}
FOREIGN = [user_message("Hi"), {"role": "assistant", "text": "", "calls": [CALL]}, tool_result(CALL, "", is_error=True)]


def request(name, history=None, model="m", **chosen):
    return Conversation(provider(name), "o", Settings(model, **chosen), history or [user_message("Hi")]).request()


def body_of(*arguments, **chosen):
    return json.loads(request(*arguments, **chosen).text)


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("openai", ["model", "messages"]),
        ("openai_responses", ["model", "store", "input"]),
        ("anthropic", ["model", "max_tokens", "messages"]),
        ("gemini", ["contents"]),
    ],
)
def test_only_what_was_set_is_sent_and_the_history_comes_last(name, keys):
    assert list(body_of(name)) == keys
    options = {keys[-1]: [], "tools": [], "seed": 1}
    assert list(body_of(name, options=options)) == [*keys[:-1], "seed", keys[-1]]
    assert list(body_of(name, system="S", tools=TOOLS, output=TEAM, stream=True))[-1] == keys[-1]


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_request_extends_the_one_before(name):
    conversation = Conversation(provider(name), "o", Settings("m", "S", TOOLS), FOREIGN[:1])
    first = conversation.request()
    for message in FOREIGN[1:]:
        conversation.add(message)
    assert conversation.request().text.startswith(first.text.removesuffix("]}"))


def test_options_are_merged_where_the_provider_nests_them():
    options = {"generationConfig": {"temperature": 0}, "tools": [{"googleSearch": {}}]}
    body = body_of("gemini", tools=TOOLS, output=TEAM, options=options)
    assert list(body["generationConfig"]) == ["responseMimeType", "responseJsonSchema", "temperature"]
    assert [list(tool) for tool in body["tools"]] == [["functionDeclarations"], ["googleSearch"]]


def test_options_replace_and_remove():
    options = {"response_format": {"type": "json_object"}, "stream_options": None, "stop": None}
    body = body_of("openai", output=TEAM, stream=True, options=options)
    assert (body["response_format"], body["stop"]) == ({"type": "json_object"}, None) and "stream_options" not in body


@pytest.mark.parametrize(
    ("name", "base_url", "api_version", "path"),
    [
        ("openai", "https://r.example/openai/v1/", "", "/chat/completions"),
        ("openai", "https://r.example", "2024-10-21", "/openai/deployments/a%2Fb/chat/completions"),
        ("openai", "https://r.example/openai/", "2024-10-21", "/deployments/a%2Fb/chat/completions"),
        ("openai", "https://r.example/openai/deployments/d", "2024-10-21", "/chat/completions"),
        ("anthropic", "", "", "/messages"),
        ("anthropic", "https://a.example/v1/", "", "/messages"),
        ("anthropic", "https://a.example/anthropic", "", "/v1/messages"),
        ("gemini", "https://g.example", "", "/v1beta/models/a%2Fb:generateContent"),
    ],
)
def test_paths(name, base_url, api_version, path):
    sent = request(name, model="a/b", base_url=base_url, api_version=api_version)
    assert (sent.path, sent.query) == (path, {"api-version": api_version} if api_version else {})


def test_no_key_means_no_authentication():
    assert [list(provider(name).headers(None)) for name in PROVIDERS] == [[], [], ["anthropic-version"], []]


def test_vendors_quirks():
    assert "stream_options" not in body_of("openai", stream=True, base_url="https://api.mistral.ai/v1")
    deepseek = body_of("openai", FOREIGN, output=TEAM, base_url="https://api.deepseek.com")
    assert deepseek["response_format"] == {"type": "json_object"} and "minimum" in deepseek["messages"][0]["content"]
    assert deepseek["messages"][2]["reasoning_content"] == ""
    google = request("openai", FOREIGN, base_url="https://generativelanguage.googleapis.com/v1beta/openai")
    assert "skip_thought_signature_validator" in google.text
    older = body_of("gemini", model="gemini-2.5-flash", tools=TOOLS, output=TEAM)
    assert "generationConfig" not in older and "minimum" in older["systemInstruction"]["parts"][0]["text"]


def test_output_schemas():
    assert body_of("openai", output=TEAM)["response_format"]["json_schema"]["schema"] == TEAM
    assert body_of("openai_responses", output=TEAM)["text"]["format"]["schema"] == TEAM
    size = {"type": "integer", "description": '{"minimum":1}'}
    closed = {"type": "object", "properties": {"size": size}, "additionalProperties": False}
    listed = body_of("anthropic", output={"type": "array", "items": TEAM})
    assert listed["output_config"]["format"]["schema"] == {"type": "array", "items": closed}


@pytest.mark.parametrize(
    ("name", "schema"),
    [("openai", {"type": "array"}), ("openai_responses", {"type": "array"}), ("anthropic", {"type": "object"})],
)
def test_a_schema_that_cannot_be_enforced_is_asked_for(name, schema):
    text = request(name, output=schema).text
    assert "JSON Schema" in text and "json_schema" not in text


def test_a_tools_schema_gets_a_plain_root():
    schema = {"properties": {"id": {}, "name": {}}, "not": {"required": ["id", "name"]}}
    [tool] = body_of("anthropic", tools=[Tool("find", "", schema)])["tools"]
    assert tool == {"name": "find", "input_schema": {"type": "object", "properties": {"id": {}, "name": {}}}}


def test_error_results_are_flagged():
    assert body_of("anthropic", FOREIGN)["messages"][-1]["content"][0]["is_error"] is True
    assert body_of("gemini", FOREIGN)["contents"][-1]["parts"][0]["functionResponse"]["response"] == {"error": ""}


def test_a_lone_surrogate_does_not_spoil_the_request():
    assert "a\ufffd".encode() in request("anthropic", [user_message("a\ud83d")], system="\ud83d").text.encode()


def test_results_must_follow_their_calls():
    with pytest.raises(ValueError, match="has no result"):
        request("openai", FOREIGN[:2])
    with pytest.raises(ValueError, match="does not answer"):
        request("openai", [*FOREIGN, FOREIGN[2]])


def test_an_adapter_loads_no_other():
    code = "import sys, operations.models.providers.anthropic; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "httpx", "operations.models.providers.openai"} & set(loaded)
