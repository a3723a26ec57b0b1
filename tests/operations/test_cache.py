import json

import pytest

import engine
from operations.cache import read_cache, write_cache
from tests.engine.script.reference import entry_for


def evaluate(workspace, script):
    return workspace.run_steps(f"- script: {json.dumps(script)}")


@pytest.mark.parametrize("example", entry_for(read_cache).examples + entry_for(write_cache).examples)
def test_the_examples_hold(workspace, example):
    script, expected = example.split("  // ")
    run = evaluate(workspace, script)
    assert (run.error, run.result) == (None, json.loads(expected))


def test_a_value_reaches_later_runs_until_it_expires(workspace):
    evaluate(workspace, 'WriteCache("long", "kept"); WriteCache("short", "gone", 0)')
    assert evaluate(workspace, '{ReadCache("long"), ReadCache("short")}').result == ["kept", None]


def test_scopes_and_state_do_not_mix(workspace):
    workspace.run_steps("- state: {set: key, value: state}")
    run = evaluate(workspace, 'WriteCache("key", 1, -1, "env"); {ReadCache("key"), ReadCache("key", -1, "ENV")}')
    assert run.result == [None, 1]
    assert '"project" or "env"' in evaluate(workspace, 'ReadCache("key", -1, "world")').error["message"]


def test_a_script_on_its_own_has_no_cache():
    with pytest.raises(engine.ScriptError, match="put it in a step of a project"):
        engine.evaluate('ReadCache("key")')
