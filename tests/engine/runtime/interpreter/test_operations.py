"""Chains, calls, inputs, step options and limits."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import engine
from tests.fakes.service import Reply
from tests.harness import API

pytestmark = pytest.mark.usefixtures("either_store")


def test_a_chain_gives_its_last_result_and_nests_in_the_log(workspace):
    run = workspace.run("""
        operations:
          A: {steps: [log: a], on_success: B}
          B: {steps: [script: SetLastError("careful")], on_success: C}
          C: {steps: [script: $jitterbit.operation.name], result: "{{ jitterbit.operation.name }}!"}
    """)
    a, b, c = workspace.operations(run)
    assert (run.result, a["parent"], b["parent"], c["parent"]) == ("C!", None, a["id"], b["id"])
    assert [row["status"] for row in (a, b, c)] == ["success_with_info", "success_with_warning", "success"]


def test_a_handled_chain_has_still_failed(workspace):
    run = workspace.run("""
        operations:
          Main: {steps: [run: Child], on_failure: Tell}
          Child:
            steps:
              - script: |
                  x = 1;
                  RaiseError("no stock")
          Tell: {steps: [log: "was: {{ jitterbit.operation.previous.error }}"]}
    """)
    assert run.error == {
        "message": "no stock",
        "kind": "error",
        "operation": "Child",
        "file": "project.yaml",
        "line": 7,
    }
    assert workspace.statuses() == [("Main", "error"), ("Child", "error"), ("Tell", "success_with_info")]
    assert workspace.messages() == ["was: no stock"]


def test_eval_catches_neither_a_failed_call_nor_a_timeout(workspace):
    run = workspace.run("""
        operations:
          Main:
            steps:
              - {script: 'Eval(RunOperation("<TAG>operation:Slow</TAG>"), "caught") + " " + GetLastError()'}
          Slow:
            timeout: 0.05
            steps: [script: 'While(true, Eval(While(true, 1), 0))']
            on_failure: Tell
          Tell: {steps: []}
    """)
    assert run.result == '0 timed out after 0.05 s (the timeout of "Slow")'
    assert workspace.statuses() == [("Main", "success_with_child_error"), ("Slow", "error"), ("Tell", "success")]


def test_a_callers_timeout_stops_its_children(workspace):
    run = workspace.run("""
        operations:
          Main: {timeout: 0.05, steps: [{run: Child, on_error: continue}, log: never], on_failure: Tell}
          Child: {steps: [script: Sleep(60)]}
          Tell: {steps: [log: told]}
    """)
    assert 'the timeout of "Main"' in run.error["message"]
    assert workspace.messages() == ["told"]


@pytest.mark.parametrize(
    ("limit", "operation", "words"),
    [
        ("chain_length: 5", "{steps: [], on_success: Main}", "5 operations (limits.chain_length)"),
        ("chain_length: 5", "{steps: [script: 1/0], on_failure: Main}", "zero"),
        ("call_depth: 3", "{steps: [run: Main]}", "3 (limits.call_depth)"),
        ("call_depth: 3", "{steps: [script: {name: Again}]}", "3 (limits.call_depth)"),
        ("call_depth: 99999", "{steps: [run: Main]}", "too deep"),
        ("loop_passes: 4", "{steps: [while: {condition: true, steps: []}]}", "4 passes (limits.loop_passes)"),
        ("operation_seconds: 0.05", "{steps: [javascript: 'for (;;) {}']}", "limits.operation_seconds"),
    ],
)
def test_each_limit_can_be_set_and_is_named(workspace, limit, operation, words):
    scripts = 'scripts: {Again: RunScript("<TAG>script:Again</TAG>")}'
    run = workspace.run(f"limits: {{{limit}}}\n{scripts}\noperations:\n  Main: {operation}")
    assert words in run.error["message"]
    assert run.error["line"]


def test_inputs_are_bound_for_the_call_and_its_chain(workspace):
    run = workspace.run("""
        globals: {user: outer}
        operations:
          Main:
            inputs: {own: {default: 1}}
            steps:
              - {run: {operation: Greet, with: {USER: inner}}, save: first}
              - {run: Greet, save: second}
          Greet:
            inputs: {user: {type: string}, word: {default: hi}, note: {type: string, required: false}}
            steps: [script: $user += "!"]
            on_success: Say
          Say: {steps: [script: "{$word, $user, $note}"]}
    """)
    assert run.globals == {"user": "outer", "own": 1, "first": ["hi", "inner!", None], "second": ["hi", "outer!", None]}


def test_wrong_inputs_fail_the_call_and_run_no_step(workspace):
    run = workspace.run("""
        operations:
          Main: {steps: [run: {operation: Child, with: {rows: [{n: x}]}}]}
          Child:
            inputs: {rows: {type: array, items: {properties: {n: {type: integer}}}}}
            steps: [log: ran]
    """)
    assert 'rows[0].n: "x" is not of type "integer"' in run.error["message"]
    assert (run.error["line"], workspace.messages()) == (2, [])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({}, "n: a value is required"),
        ({"n": "1"}, "integer"),
        ({"n": 1, "nn": 2}, 'did you mean "n"'),
        ({"n": {1}}, "set"),
    ],
)
def test_wrong_values_start_no_run(workspace, values, words):
    project = workspace.load("operations: {Main: {inputs: {n: {type: integer}}, steps: []}}")
    with pytest.raises(engine.UsageError, match=words):
        project.run("Main", values)
    assert workspace.store.runs() == []


def test_runs_share_nothing_also_across_threads(workspace):
    project = workspace.load("""
        globals: {seen: [0]}
        operations:
          Main: {inputs: {n: {type: integer}}, steps: [script: "$seen[1] = $n; Sleep(0); $seen"]}
    """)
    project.run("Main", {"n": 0}).globals["seen"].append("changed by the caller")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: project.run("Main", {"n": n}).result, range(40)))
    assert results == [[0, n] for n in range(40)]


def test_a_call_without_waiting_works_on_a_copy_and_ends_before_the_run(workspace, service):
    service.on("/slow", Reply(delay=0.1))
    run = workspace.run(
        """
        globals: {n: 1}
        operations:
          Main: {steps: [script: 'RunOperation("<TAG>operation:Child</TAG>", false); $n = 2']}
          Child: {steps: [http: {connection: Api, path: /slow}, log: "{{ n }}", script: "$n = 3; 1 / 0"]}
        """,
        API,
    )
    assert (run.status, run.globals["n"], workspace.messages()) == ("error", 2, ["1"])
    assert workspace.statuses() == [("Main", "success"), ("Child", "error")]


def test_source_and_the_value_before(workspace, service):
    run = workspace.run_steps(
        """
        - http: {connection: Api, path: /a}
        - script: '"from a script"'
        - {log: "{{ Source.ok }}", save: before}
        - {script: "1", if: false}
        - transform: {script: $seen = Source.ok}
        """,
        API,
    )
    assert (run.result, run.globals["before"], run.globals["seen"]) == ({"ok": True}, "from a script", True)


def test_on_error_gives_null_or_the_handlers_value(workspace):
    run = workspace.run_steps("""
        - script: '"earlier"'
        - {script: RaiseError("one"), on_error: continue, save: a}
        - {script: RaiseError("two"), on_error: [script: $error.message + "!"], save: b}
        - {script: RaiseError("three"), on_error: [script: RaiseError("four")]}
    """)
    assert (run.globals["a"], run.globals["b"], run.error["message"]) == (None, "two!", "four")


def test_retry_repeats_a_whole_step(workspace):
    run = workspace.run_steps("""
        - script: $n += 1; If($n < 3, RaiseError("not yet")); $n
          retry: {attempts: 3, delay: 0}
    """)
    assert run.result == 3


@pytest.mark.parametrize("value", ["abc", "'1'", "''", "[true]"])
def test_a_condition_must_not_be_text_or_a_list(workspace, value):
    run = workspace.run_steps("- {log: x, if: $it}", f"globals: {{it: {value}}}\n")
    assert "not true or false" in run.error["message"]


def test_for_each_merges_in_item_order_whatever_the_timing(workspace, service):
    service.on("/1", Reply("first", delay=0.2))
    run = workspace.run_steps(
        """
        - for_each:
            items: [1, 2, 3]
            concurrency: 3
            steps:
              - script: $last = $item
              - http: {connection: Api, path: "/{{ item }}"}
        """,
        API,
    )
    assert (run.result[0], run.globals["last"], "item" in run.globals) == ("first", 3, False)


def test_a_failing_item_lets_started_ones_finish_and_starts_no_more(workspace, service):
    service.on("/1", Reply(delay=0.3))
    service.on("/2", Reply("no", 500))
    run = workspace.run_steps(
        """
        - for_each:
            items: [1, 2, 3, 4]
            concurrency: 2
            steps: [script: $last = $item, http: {connection: Api, path: "/{{ item }}"}]
        """,
        API,
    )
    assert (run.status, run.globals["last"], sorted(service.hits)) == ("error", 1, ["/1", "/2"])


def test_a_number_that_cannot_be_stored_is_refused(workspace):
    with pytest.raises(engine.UsageError, match="too large"):
        workspace.run_steps("- log: never", "globals: {count: 0}\n", count=10**5000)


def test_all_that_handles_a_failure_can_read_it(workspace):
    run = workspace.run("""
        name: Shop
        operations:
          Main:
            steps: [{run: Read}, script: 'RaiseError("no stock")']
            on_failure: Handle
          Handle:
            steps: [script: $last = GetLastError(), run: Read]
            on_success: Read
          Read:
            steps:
              - script: |
                  $seen += $jitterbit.operation.project_name + "," + $jitterbit.operation.failed + ",";
                  $seen += $jitterbit.operation.error + "," + $jitterbit.operation.last_error + ";"
    """)
    assert run.globals["seen"] == "Shop,,,;" + "Shop,Main,no stock,no stock;" * 2
    assert (run.status, run.globals["last"]) == ("error", "no stock")
