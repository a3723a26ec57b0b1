"""`$usage.cost`, `max_cost`, `usage` and the providers' caches."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest
from genai_prices import Usage, calc_price

import engine
from tests.fakes.providers import asks, call, fails, raw, says

PRICES = "prices: {m: {input: 1000, output: 5000, cached_input: 100}}"
ASKER = "Asker: {description: Ask., steps: [agent: {connection: Model, model: m, prompt: Hi}]}"
ALL = "usage if usage.cost != -1 and usage.cached_tokens != -1"
COUNTS = {
    "openai": {
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}}
    },
    "openai_responses": {
        "usage": {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 60}}
    },
    "anthropic": {"usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10}},
    "gemini": {"usageMetadata": {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 10}},
}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("STUDIOLO_CACHE", str(tmp_path / "cache"))


def run(desk, settings="", model="m", prices=PRICES, result=ALL, **parts):
    text = desk.text(settings, **parts).replace("api_key:", f"{prices}, api_key:" if prices else "api_key:")
    text = text.replace("model: m,", f"model: {model},").replace(
        "  Ask:\n", f'  Ask:\n    result: "{{{{ {result} }}}}"\n'
    )
    return desk.workspace.run(text)


def test_cached_tokens_are_counted_for_every_provider(any_desk, workspace):
    body = any_desk.model.dialect.render(says("Hi."), {"model": "m", "messages": []})
    any_desk.model.script(raw(body | COUNTS[any_desk.model.name]))
    usage = {"input_tokens": 100, "output_tokens": 10, "cached_tokens": 60, "cost": 0.096}
    assert run(any_desk).result == usage
    assert workspace.store.log("last")["totals"] == usage
    assert workspace.store.usage() == [{"name": "m", "runs": 1} | usage]


@pytest.mark.parametrize("any_desk", ["anthropic"], indirect=True)
def test_anthropic_gets_a_mark_on_the_prompt_and_one_that_moves_on(any_desk):
    any_desk.model.script(asks(call("ping")), says("Done."), says("Done."))
    any_desk.run("cache: true"), any_desk.run()
    assert [json.dumps(request).count("cache_control") for request in any_desk.model.requests] == [2, 2, 0]
    assert "cache_control" in any_desk.model.requests[1]["messages"][-1]["content"][-1]


@pytest.mark.parametrize(
    ("any_desk", "model"), [("openai", "gpt-4o"), ("gemini", "gemini-2.5-flash")], indirect=["any_desk"]
)
@pytest.mark.parametrize("result", ["usage.cost", "usage.input_tokens"])
def test_a_published_price(any_desk, workspace, model, result):
    any_desk.model.script(says("Hi."))
    cost = float(calc_price(Usage(input_tokens=100, output_tokens=10), model).total_price)
    assert run(any_desk, model=model, prices="", result=result).result == (cost if "cost" in result else 100)
    assert workspace.store.log("last")["totals"]["cost"] == workspace.store.usage()[0]["cost"] == cost


@pytest.mark.parametrize("step", ["script: '$usage[\"cost\"]'", "javascript: $usage.cost"])
def test_scripts_read_the_cost(desk, step):
    desk.model.script(says("Hi."))
    text = desk.text().replace("model: m", "model: gpt-4o").replace("]\n  Look Up", f", {step}]\n  Look Up")
    assert desk.workspace.run(text).globals["usage"]["cost"] > 0


def test_prices_are_not_loaded_unless_they_are_needed(desk, monkeypatch):
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    desk.model.script(says("Hi."))
    assert run(desk, model="gpt-4o", prices="", result="usage.input_tokens").result == 100


def test_an_unknown_price_is_null_and_no_limit(desk, workspace):
    desk.model.script(says("Hi."))
    assert run(desk, prices="").result["cost"] is None
    assert workspace.store.usage()[0]["cost"] is None and "cost" not in workspace.store.log("last")["totals"]
    assert 'the price of "m" is not known' in run(desk, "max_cost: 1", prices="").error["message"]
    assert len(desk.model.requests) == 1


def test_max_cost_counts_the_agents_that_are_tools(desk):
    desk.model.script(asks(call("asker")), says("Inner."))
    error = run(desk, "max_cost: 0.3", tools="[Asker]", operations=ASKER).error
    assert (error["kind"], len(desk.model.requests)) == ("limit", 2)
    assert "has cost $0.3, and may cost $0.3 (max_cost)" in error["message"]


def test_a_replay_keeps_the_price_that_was_paid(desk, workspace, monkeypatch):
    desk.model.script(asks(call("refund", {"amount": 1})), says("Done."))
    monkeypatch.setattr("operations.agent.model.published_cost", lambda row, at: 1.0)
    waiting = run(desk, "max_cost: 5", prices="", result="usage.cost")
    monkeypatch.setattr("operations.agent.model.published_cost", lambda row, at: 2.0)
    assert workspace.store.approve(waiting.id).result == 3
    assert engine.record_test(workspace.project, waiting.id, workspace.store).notes == []


def test_usage(desk, workspace, either_store, no_backoff):
    desk.model.script(fails(500), asks(call("ping")), *[says("Done.")] * 3)
    first = run(desk)
    rounds = [row["id"] for row in desk.sections(first.id) if row.get("role") == "model"]
    workspace.store.fork(first.id, rounds[1])
    run(desk, model="other")
    assert [list(row.values()) for row in workspace.store.usage()] == [
        ["m", 2, 300, 30, 0, 0.45],
        ["other", 1, 100, 10, 0, None],
    ]
    assert [(row["name"], row["runs"]) for row in workspace.store.usage(by="operation", project="desk")] == [("Ask", 3)]
    assert workspace.store.usage(days=1e-9) == []
    assert "$0.4500" in workspace.cli("usage").stdout and "$0.3000" in workspace.cli("logs", first.id).stdout


def test_a_clock_that_is_behind_loses_no_round(desk, workspace):
    desk.model.script(says("Hi."))
    run(desk)
    with closing(sqlite3.connect(workspace.store_path)) as database, database:
        database.execute("UPDATE entries SET started = started - 60")
    assert workspace.store.usage()[0]["input_tokens"] == 100
