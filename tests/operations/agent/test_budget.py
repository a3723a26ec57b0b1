"""`max_total_tokens` with a server that reports no usage."""

import pytest

from operations.models.providers.conversation import Conversation
from tests.fakes.providers import asks, call, raw, says

ESTIMATE = '"Model" reports no token usage, so max_total_tokens counts an estimate'


def without_usage(data):
    if isinstance(data, dict):
        return {key: without_usage(item) for key, item in data.items() if key not in ("usage", "usageMetadata")}
    return list(map(without_usage, data)) if isinstance(data, list) else data


@pytest.fixture
def silent(any_desk, monkeypatch):
    answer = any_desk.model.answer
    monkeypatch.setattr(any_desk.model, "answer", lambda hit: raw(without_usage(answer(hit).body)))
    return any_desk


@pytest.mark.slow
@pytest.mark.parametrize("stream", ["true", "false"])
def test_the_tokens_are_estimated(silent, workspace, stream):
    silent.model.script(*[asks(call("ping"))] * 10)
    run = silent.run(f"max_total_tokens: 1000, stream: {stream}")
    assert "max_total_tokens" in run.error["message"]
    assert 1 < len(silent.model.hits) < 8
    assert min(run.globals["usage"].values()) > 0
    assert workspace.messages().count(ESTIMATE) == 1


def test_reported_usage_is_not_estimated(desk, workspace):
    desk.model.script(says("Hello"))
    assert desk.run("max_total_tokens: 1000").globals["usage"] == {"input_tokens": 100, "output_tokens": 10}
    assert workspace.messages() == []


def test_a_counted_reply_is_read_once(desk, monkeypatch):
    bodies, reading = [], Conversation.reading
    monkeypatch.setattr(Conversation, "reading", lambda self, body: bodies.append(body) or reading(self, body))
    desk.model.script(asks(call("ping")), says("Hello"))
    assert desk.run("max_total_tokens: 1000").result == "Hello"
    assert len(bodies) == 2


@pytest.mark.parametrize("any_desk", ["openai"], indirect=True)
def test_a_recorded_test_stops_at_the_same_call(silent, workspace):
    silent.model.script(*[asks(call("ping"))] * 10)
    run = silent.run("max_total_tokens: 1000")
    workspace.cli("test", workspace.project, "--from", run.id)
    workspace.cli("test", workspace.project)
    assert "estimated: true" in next(workspace.project.glob("tests/*.yaml")).read_text()
