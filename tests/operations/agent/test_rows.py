"""What the log says about an agent's tool calls."""

import pytest

from tests.fakes.providers.replies import asks, call, says

EXPERT = "Expert: {description: Knows., steps: [agent: {connection: Model, model: m, prompt: Hi, tools: [Ping]}]}"


def test_a_call_to_a_specialist_has_its_tokens_and_the_run_counts_them_once(desk, workspace):
    desk.model.script(asks(call("expert")), asks(call("ping")), says("Inner."), says("Outer."))
    run = desk.run(tools="[Expert]", operations=EXPERT)
    first, expert, _ = desk.sections()
    assert expert["totals"] == {name: 2 * number for name, number in first["totals"].items()}
    assert workspace.store.log(run.id)["totals"] == {name: 4 * number for name, number in first["totals"].items()}


@pytest.mark.parametrize("on_limit", ["fail", "answer"])
def test_the_calls_at_the_limit_are_rows_that_did_not_run(desk, service, on_limit):
    desk.model.script(asks(call("ping")), asks(call("look_up", {"key": "a"}), call("charge")), says("Enough."))
    desk.run(f"max_iterations: 1, on_limit: {on_limit}")
    calls = [row for row in desk.sections() if row.get("role") == "tool"]
    shown = [(row["tool"], row["arguments"], row["status"]) for row in calls]
    assert shown == [("ping", {}, "success"), ("look_up", {"key": "a"}, "not_run"), ("charge", {}, "not_run")]
    assert "max_iterations" in calls[-1]["reason"] and not service.hits
