"""Time-outs end work of every kind, and a replay meets the same ones on a machine of any speed."""

import sqlite3
from contextlib import closing

import pytest

from engine.script.javascript import pool
from tests.engine.runtime.posts import counts
from tests.harness import API

THEN = """
    - script: $id = GUID()
    - http: {connection: Api, method: POST, path: /charge, json: {id: "{{ id }}", seen: "{{ seen }}"}}
    - approval: Go
    - script: $seen
"""
LATE = "on_error: [script: $seen += ' late']"
# These take some tenths of a second.
SLOW_SCRIPT = "for (let n = 0; n < 1e7; n++);"
SLOW_PATTERN = f'RegExMatch("{"a" * 25}!", "(a|aa)+")'
ENDLESS_PATTERN = f'RegExMatch("{"a" * 80}!", "(a|aa)+")'


def project(step, seconds):
    limits = f"limits: {{javascript_seconds: {seconds}, regex_seconds: {seconds}}}\nglobals: {{seen: '.'}}\n"
    return f"{limits}operations:\n  Main:\n    steps:\n    - {step}{THEN}"


def stops(workspace):
    steps = [step for operation in workspace.operations(full=True) for step in operation["steps"]]
    return [one["response"] for step in steps for one in step.get("effects", ()) if one["kind"] == "timeout"]


STOPPED = [
    (f"{{javascript: 'Math.random(); for (;;);', {LATE}}}", 0.01),
    (f"{{javascript: 'Math.random(); for (;;);', timeout: 0.2, {LATE}}}", 60),
    (f"{{javascript: 'Date.now(); Math.random(); for (;;);', {LATE}}}", 0.01),
    (f"{{script: '{ENDLESS_PATTERN}', {LATE}}}", 0.01),
    (f'{{script: \'RegExMatch("a", "a"); $id = GUID(); {ENDLESS_PATTERN}\', timeout: 0.05, {LATE}}}', 60),
    (f"{{script: 'Eval({ENDLESS_PATTERN}, $seen += \" late\")'}}", 0.01),
]


@pytest.mark.slow
@pytest.mark.parametrize(("step", "seconds"), STOPPED)
def test_a_stopped_script_is_stopped_again_with_the_same_random_numbers(workspace, service, step, seconds):
    assert workspace.run(project(step, seconds), API).status == "waiting"
    assert len(stops(workspace)) == 1
    # On replay it would finish at once, and draw nothing.
    workspace.write(project(step.replace("Math.random(); for (;;);", "").replace("(a|aa)+", "a"), seconds), API)
    assert (workspace.store.approve("last", latest=True).result, counts(service)) == (". late", {"/charge": 1})


def test_a_script_that_was_stopped_at_once_is_not_run_again(workspace, service, monkeypatch):
    workspace.run(project(*STOPPED[0]), API)
    monkeypatch.delattr(pool.Pool, "lend")
    assert workspace.store.approve("last").result == ". late"


@pytest.mark.slow
@pytest.mark.parametrize(("step", "seconds"), [STOPPED[2], STOPPED[4]])
def test_a_recorded_test_stops_it_too(workspace, service, step, seconds):
    workspace.run(project(step, seconds), API)
    workspace.store.approve("last")
    workspace.cli("test", workspace.project, "--from", "last")
    workspace.write(project(step.replace("Math.random(); for (;;);", "").replace("(a|aa)+", "a"), seconds), API)
    workspace.cli("test", workspace.project)


@pytest.mark.slow
@pytest.mark.parametrize("slow", [f"javascript: '{SLOW_SCRIPT}'", f"script: '{SLOW_PATTERN}'"])
def test_a_script_that_finished_finishes_again(workspace, service, slow):
    workspace.run(project(f"{{{slow}, {LATE}}}", 60), API)
    workspace.write(project(f"{{{slow}, {LATE}}}", 0.001), API)
    assert workspace.store.approve("last", latest=True).result == "."


def test_so_does_one_in_a_branch_whose_changes_the_next_has_used(workspace):
    steps = f"""[{{script: '{SLOW_PATTERN}', if: $item == 1, {LATE}}}, script: $seen += $item,
        {{approval: "{{{{ seen }}}}", if: $item == 2}}]"""
    step = f"for_each: {{items: [1, 2], concurrency: 2, steps: {steps}}}"
    workspace.run(project(step, 60).removesuffix(THEN) + "\n    - script: $seen")
    workspace.write(project(step, 0.001).removesuffix(THEN) + "\n    - script: $seen")
    assert workspace.store.approve("last", latest=True).result == ".12"


@pytest.mark.slow
def test_a_pattern_that_finished_just_before_a_time_out_finishes_again(workspace, service):
    step = f"{{script: '{SLOW_PATTERN}; $seen += \" matched\"; {ENDLESS_PATTERN}', timeout: 1, {LATE}}}"
    workspace.run(project(step.replace("a" * 25 + "!", "a" * 20 + "!", 1), 60), API)
    assert workspace.store.approve("last").result == ". matched late"


def test_a_helper_process_that_died_fails_the_replay_too(workspace, service, monkeypatch):
    with monkeypatch.context() as patch:
        receive = pool.Helper.receive
        patch.setattr(pool.Helper, "receive", lambda helper: helper._process.kill() or receive(helper))
        workspace.run(project(f"{{javascript: 'for (;;);', {LATE}}}", 60), API)
    assert workspace.store.approve("last").result == ". late"


@pytest.mark.parametrize("step", [STOPPED[0][0], STOPPED[3][0]])
def test_the_first_release_noted_no_such_stop_so_its_scripts_keep_their_limit(workspace, service, step):
    workspace.run(project(step, 0.01), API)
    with closing(sqlite3.connect(workspace.store_path)) as database, database:
        database.execute("DELETE FROM effects WHERE kind = 'timeout'")
        database.execute("UPDATE effects SET slot = slot - 1, release = 1")
    assert (workspace.store.approve("last").result, stops(workspace)) == (". late", [])


def test_resume_tries_a_script_again_whose_time_out_ended_the_run(workspace, service):
    error = workspace.run(project(f"script: '{SLOW_PATTERN}'", 0.001), API).error
    assert "limits.regex_seconds" in error["message"]
    workspace.write(project(f"script: '{SLOW_PATTERN}'", 60), API)
    assert workspace.store.resume("last", latest=True).status == "waiting"


START = 'RunOperation("<TAG>operation:{}</TAG>", false); '


@pytest.mark.slow
@pytest.mark.parametrize(
    "operations",
    [
        f"Main: {{timeout: 0.1, steps: [script: '{START.format('Main') * 3}']}}",
        f"Main: {{timeout: 0.1, steps: [{'run: {operation: Main, wait: false}, ' * 3}]}}",
        f"Main: {{steps: [{{script: '{START.format('A')}', timeout: 0.1}}]}}, "
        f"A: {{steps: [script: '{START.format('B') * 3}']}}, B: {{steps: [run: A]}}",
    ],
)
def test_operations_that_start_themselves_end_at_their_callers_timeout(workspace, operations):
    run = workspace.run(f"limits: {{call_depth: 1000}}\noperations: {{{operations}}}")
    assert "timed out after 0.1 s" in run.error["message"]
    assert "starts itself again" in run.error["message"]


def test_a_recursion_that_timed_out_is_replayed(workspace):
    again = "Again: {timeout: 0.1, steps: [run: {operation: Again, wait: false}, script: 'While(true, 0)']}"
    main = "Main: {steps: [run: {operation: Again, wait: false}, approval: Go]}"
    assert workspace.run(f"limits: {{loop_passes: 1000000000}}\noperations: {{{main}, {again}}}").status == "waiting"
    assert "timed out after 0.1 s" in workspace.store.approve("last").error["message"]


def test_any_other_operation_outlives_the_timeout_of_what_started_it(workspace):
    main = "Main: {steps: [{run: {operation: Slow, wait: false}, timeout: 0.2}]}"
    assert workspace.run(f"operations: {{{main}, Slow: {{steps: [script: Sleep(0.3)]}}}}").status == "success"


def doubled(times, brackets="[]"):
    """Sets ns.a and ns.b to equal values, each of which has the one before it twice."""
    pair = "{{% set ns.{0} = {1}ns.{0}, ns.{0}{2} %}}"
    both = "".join(pair.format(name, *brackets) for name in "ab")
    return f"{{% set ns = namespace(a=1, b=1) %}}{{% for n in range({times}) %}}{both}{{% endfor %}}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "template",
    [
        doubled(60) + "{{ ns.a == ns.b }}",
        doubled(60) + "{{ {'k': ns.a} != {'k': ns.b} }}",
        doubled(60) + "{{ ns.a in [ns.b] }}",
        doubled(60) + "{{ [ns.a] | select('eq', ns.b) | list | length }}",
        doubled(20) + "{{ ns.a | pprint | length }}",
        "{% set all = range(100000) | list %}{{ all | select('in', all) | list | length }}",
        "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
    ],
)
def test_a_template_ends_at_its_timeout_and_there_again_on_replay(workspace, template):
    steps = f'- {{log: "{template}", timeout: 0.05, on_error: [set: {{why: "{{{{ error.message }}}}"}}]}}\n'
    assert workspace.run_steps(f"{steps}- approval: Go\n- script: $why").status == "waiting"
    assert "timed out after 0.05 s" in workspace.store.approve("last").result


@pytest.mark.parametrize(
    "template",
    [
        *(
            doubled(60) + f"{{{{ {expression} }}}}"
            for expression in (
                *("ns.a < ns.b", "[ns.a, ns.b] | sort | length", "[ns.a, ns.b] | max | length", "(ns.a,) == (ns.b,)"),
                *("[ns.a].count(ns.b)", "[ns.a].index(ns.b)", "ns.a | tojson", "ns.a | string", "ns.a"),
                *("{'k': ns.a}.items() == {'k': ns.b}.items()", "ns.a in {'k': ns.b}.values()"),
            )
        ),
        doubled(60, "()") + "{{ [ns.a, ns.b] | unique | list | length }}",
        doubled(60) + "{% for one in [ns.a, ns.b] %}{{ loop.changed(one) }}{% endfor %}",
    ],
)
def test_what_nothing_could_stop_is_refused_before_it_begins(workspace, template):
    assert "limits.value_size" in workspace.run_steps(f'- log: "{template}"').error["message"]


@pytest.mark.slow
@pytest.mark.parametrize("comparison", ["$a == $a", "$a < 2", "Equal($a, $a)", "Exist($a, $both)"])
def test_a_comparison_in_a_script_ends_at_its_timeout(workspace, comparison):
    steps = "- set: {a: [1, 1]}\n" + '- set: {a: "{{ [a, a] }}"}\n' * 19 + '- set: {both: "{{ [a] }}"}\n'
    run = workspace.run_steps(f"{steps}- {{script: '{comparison}', timeout: 0.05}}")
    assert "timed out after 0.05 s" in run.error["message"]
