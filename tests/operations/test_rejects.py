"""`rejects`, `batch` and `$error.kind`."""

import pytest

from tests.fakes.service import Reply
from tests.harness import API

POST = "http: {connection: Api, method: POST, path: /rows, json: '{{ item }}'}"


def loop(step=POST, settings=""):
    return f"- for_each: {{items: [1, 2, 3], rejects: bad, {settings} steps: [{step}]}}"


@pytest.mark.parametrize("status", [400, 404, 409, 422])
def test_a_refusal_of_the_record_rejects_it(workspace, service, status):
    service.on("/rows", Reply("a"), Reply("no", status), Reply("c"))
    run = workspace.run_steps(loop(), API)
    ((number, record, error),) = (one.values() for one in run.globals["bad"])
    assert (run.result, number, record) == (["a", "c"], 2, 2) and f"answered {status}" in error
    assert workspace.statuses(run) == [("Main", "success_with_warning")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply", [*(Reply("no", status) for status in (401, 403, 408, 429, 500, 503, 504)), Reply(drop=True)]
)
@pytest.mark.parametrize(
    "step", [POST, "run: Send", """script: 'If(!RunOperation("<TAG>operation:Send</TAG>"), RaiseError("failed"))'"""]
)
def test_an_outage_fails_the_loop_however_it_is_passed_on(workspace, service, reply, step):
    service.on("/rows", Reply("a"), reply)
    run = workspace.run(f"operations:\n  Main:\n    steps:\n      {loop(step)}\n  Send:\n    steps: [{POST}]\n", API)
    assert (run.status, len(service.hits["/rows"])) == ("error", 2) and "item 2" in run.error["message"]


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_scripts_own_error_rejects_and_one_too_many_fails(workspace, concurrency):
    step, settings = """script: 'If($item != 2, RaiseError("odd"), $item)'""", f"concurrency: {concurrency},"
    run = workspace.run_steps(loop(step, settings))
    assert (run.result, [one["number"] for one in run.globals["bad"]]) == ([2], [1, 3])
    assert "max_rejects" in workspace.run_steps(loop(step, settings + "max_rejects: 1,")).error["message"]


def test_batches_and_no_results(workspace, service):
    service.on("/rows", Reply("no", 422))
    run = workspace.run_steps(loop(settings="batch: 2, collect: false,"), API)
    assert [hit.json for hit in service.hits["/rows"]] == [[1, 2], [3]]
    assert (run.result, [one["record"] for one in run.globals["bad"]]) == (None, [[1, 2]])
    assert workspace.run_steps(loop(), API).globals["bad"] == []


def test_a_mapping_rejects_the_whole_record_and_counts_on(workspace):
    run = workspace.run_steps("""
        - set: {orders: [{lines: ["1"]}, {lines: ["2", x]}, {lines: ["3"]}]}
        - transform:
            rejects: bad
            mapping:
              each: $orders
              as: order
              map: {n: TargetInstanceCount(), lines: {each: order.lines, as: line, map: Int(line)}}
    """)
    assert run.result == [{"n": 1, "lines": [1]}, {"n": 2, "lines": [3]}]
    assert [(one["number"], one["record"]) for one in run.globals["bad"]] == [(2, {"lines": ["2", "x"]})]


@pytest.mark.parametrize(
    ("step", "kind"),
    [
        ("{script: Sleep(9), timeout: 0.01", "timeout"),
        ("{http: 'http://127.0.0.1:CLOSED/'", "connection"),
        ("{http: {connection: Api, path: /missing}", "http"),
        ("{http: {connection: Api, method: POST, path: /lost}", "unknown_outcome"),
        ("{transform: {mapping: 'ParseNumber(\"x\")'}", "data"),
        ("{while: {condition: 'true', max_iterations: 1, steps: [log: a]}", "limit"),
        ("{script: 'RaiseError(\"x\")'", "error"),
    ],
    ids=lambda part: part if "{" not in part else "",
)
def test_the_kind_of_an_error_is_the_same_in_a_replay(workspace, service, closed_port, step, kind):
    step = step.replace("CLOSED", str(closed_port))
    service.on("/missing", Reply("no", 404))
    service.on("/lost", Reply(drop=True))
    run = workspace.run_steps(f"- {step}, on_error: [set: {{kind: '{{{{ error.kind }}}}'}}]}}\n- approval: Go?", API)
    assert run.globals["kind"] == workspace.store.approve(run.id).globals["kind"] == kind


def test_a_refused_approval_has_the_kind_rejected(workspace):
    run = workspace.run_steps("- {approval: 'Go?', on_error: [script: $error.kind]}")
    assert workspace.store.reject(run.id).result == "rejected"


def test_rejects_that_cannot_work_are_mistakes(workspace):
    steps = "[transform: {mapping: {a: 1}, rejects: bad}, for_each: {items: [], max_rejects: 1, steps: [log: a]}]"
    first, second = workspace.problems(f"operations: {{Main: {{steps: {steps}}}}}")
    assert "no records to reject" in first and 'no "rejects"' in second
