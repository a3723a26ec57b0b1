"""A run in which a model or its server misbehaved becomes a project test that passes."""

import pytest

from tests.fakes.desk import Desk
from tests.fakes.providers import asks, call, fails, pauses, raw, says
from tests.operations.models.gemini_pieces import piece

NO_ROOM = raw({"choices": [{"message": {"content": "It"}, "finish_reason": "length"}], "timings": {}})
REPLIES = {
    "openai": [
        raw([{"error": {"code": 429, "message": "Slow down."}}]),
        NO_ROOM,
        says('<think>Hm.</think>{"name": "ping"}'),
        asks(call("look_up", {"key": "a", "more": None})),
        says("<think>So.</think>One, two."),
    ],
    "anthropic": [fails(400, "prompt is too long: 9 tokens > 8 maximum"), pauses("One, "), says("two.")],
    "gemini": [piece("One, ", "YQ==", "true"), piece("two.", None, "true")],
}


@pytest.mark.usefixtures("service", "no_backoff")
@pytest.mark.parametrize("provider", REPLIES)
def test_the_test_takes_the_same_way(workspace, provider):
    with Desk(workspace, provider) as desk:
        desk.model.script(says("Hello."), *REPLIES[provider])
        project = desk.load("session: s, stream: true")
        assert [project.run().result for _ in "ab"] == ["Hello.", "One, two."]
    workspace.cli("test", workspace.project, "--from", "last", "--prompts")
    assert "1 test passed" in workspace.cli("test", workspace.project).stdout
    [recorded] = workspace.project.glob("tests/*.yaml")
    assert "result: One, two." in recorded.read_text().partition("\nexpect:")[2]
