"""Resuming failed and interrupted runs, approvals, and cancelling."""

import signal
import threading
import time

import pytest

import engine
from tests.engine.runtime.posts import counts, kill_during, post
from tests.fakes.postgres import Postgres
from tests.fakes.service import Reply, eventually
from tests.harness import API

pytestmark = pytest.mark.usefixtures("either_store")


def kill_and_end_the_lease(workspace, *arguments):
    kill_during(workspace, *arguments)
    if workspace.store_url:
        Postgres.query(workspace.store_url, "UPDATE studiolo.leases SET length = INTERVAL '0'")


def test_resume_retries_the_last_failure_and_replays_handled_ones(workspace, service):
    service.on("/optional", Reply("no", 404))
    service.on("/ship", Reply("down", 503))
    steps = f"- {post('/optional', on_error='[log: handled]')}\n- {post('/charge')}\n- {post('/ship')}"
    failed = workspace.run_steps(steps, API)
    rows = len(workspace.operations()[0]["steps"])
    assert workspace.store.resume(failed.id).status == "success"
    assert counts(service) == {"/optional": 1, "/charge": 1, "/ship": 2}
    (main,) = workspace.operations(full=True)
    assert (main["status"], main["messages"], len(main["steps"])) == ("success_with_warning", ["handled"], rows)
    assert [effect["state"] for effect in main["steps"][-1]["effects"]] == ["discarded", "finished"]


def test_a_failure_passed_on_by_a_script_is_retried_at_its_source(workspace, service):
    service.on("/ship", Reply("down", 503))
    text = f"""
        operations:
          Main:
            steps: [script: 'If(!RunOperation("<TAG>operation:Ship</TAG>"), RaiseError("Shipping: " + GetLastError()))']
          Ship: {{steps: [{post("/charge")}, {post("/ship")}]}}
    """
    workspace.run(text, API)
    assert workspace.store.resume("last").status == "success"
    assert counts(service) == {"/charge": 1, "/ship": 2}


def test_only_the_failed_branches_run_again(workspace, service):
    service.on("/b", Reply("down", 503))
    workspace.run_steps(f"- for_each: {{items: [a, b, c], concurrency: 3, steps: [{post(repr('/{{ item }}'))}]}}", API)
    assert workspace.store.resume("last").status == "success"
    assert counts(service) == {"/a": 1, "/b": 2, "/c": 1}


def test_a_write_by_on_failure_needs_force(workspace, service):
    service.on("/ship", Reply("down", 503))
    text = (
        f"operations:\n  Main: {{steps: [{post('/ship')}], on_failure: Undo}}\n  Undo: {{steps: [{post('/refund')}]}}"
    )
    workspace.run(text, API)
    with pytest.raises(engine.UsageError, match="--force"):
        workspace.store.resume("last")
    assert workspace.store.resume("last", force=True).status == "success"
    assert counts(service) == {"/ship": 2, "/refund": 1}
    assert workspace.statuses() == [("Main", "success"), ("Undo", "success")]


def test_resuming_a_write_that_timed_out_asks_first(workspace, service):
    service.on("/charge", Reply(drop=True))
    workspace.run_steps(f"- {post('/charge', save='got')}\n- {post('/ship')}", API)
    (question,) = workspace.store.resume("last").waiting
    assert (question["kind"], "/charge" in question["question"]) == ("in_doubt", True)
    run = workspace.store.approve("last", already_done=True, value={"id": 7}, by="Ada")
    assert (run.status, run.globals["got"], counts(service)) == ("success", {"id": 7}, {"/charge": 1, "/ship": 1})
    assert "already done by Ada" in workspace.messages()[0]


def test_each_repeat_of_a_write_in_doubt_needs_its_own_answer(workspace, service):
    workspace.write(f"operations: {{Main: {{steps: [{post('/charge')}]}}}}", API)
    kill_and_end_the_lease(workspace, service, "/charge")
    assert workspace.statuses() == [("Main", "interrupted")]
    assert workspace.store.resume("last").status == workspace.store.resume("last").status == "waiting"
    kill_and_end_the_lease(workspace, service, "/charge", "approve", "last")
    assert [question["id"] for question in workspace.store.resume("last").waiting] == ["q2"]
    assert "no, twice" in workspace.store.reject("last", reason="no, twice").error["message"]
    assert counts(service) == {"/charge": 2}


def test_latest_uses_todays_files_as_far_as_requests_match(workspace, service):
    workspace.run_steps(f"- {post('/charge')}\n- script: 1 / 0", API)
    assert workspace.store.resume("last").status == "error"
    workspace.write(f"operations: {{Main: {{steps: [{post('/other')}]}}}}", API)
    with pytest.raises(engine.UsageError, match=r"project.yaml:6.*/other.*another http request"):
        workspace.store.resume("last", latest=True)
    assert workspace.store.runs()[0]["status"] == "error"
    assert "zero" in workspace.store.resume("last").error["message"]
    workspace.write(f"operations: {{Main: {{steps: [log: new, {post('/charge')}, approval: Go, script: '7']}}}}", API)
    workspace.store.resume("last", latest=True)
    (workspace.project / "project.yaml").unlink()
    assert (workspace.store.approve("last").result, counts(service)) == (7, {"/charge": 1})


def test_a_run_keeps_its_plain_variables_and_reads_secrets_live(workspace, service, monkeypatch):
    service.on("/a", Reply("said"))
    body = "{http: {connection: Api, method: POST, path: /b, body: '{{ echoed }} {{ apiKey }}'}}"
    workspace.run_steps(f"- {post('/a', save='echoed')}\n- approval: Go\n- {body}", API)
    monkeypatch.setenv("SERVICE_URL", "http://127.0.0.1:1")
    monkeypatch.delenv("SERVICE_KEY")
    with pytest.raises(engine.UsageError, match="SERVICE_KEY"):
        workspace.store.approve("last")
    assert workspace.store.approve("last", secrets={"apikey": "rotated-secret"}).status == "success"
    assert service.hits["/b"][0].text == "said rotated-secret"


def test_all_that_varies_is_the_same_on_replay(workspace):
    first = workspace.run_steps(
        """
        - script: $made = {GUID(), Random(1, 999999), Now_()}
        - javascript: $js = [Math.random(), Date.now()]
        - {script: "$n = 0; While(true, i = 0; While(i < 999, i++; $n++))", timeout: 0.05, on_error: continue}
        - {javascript: "for (;;) {}", timeout: 0.05, on_error: continue}
        - for_each: {items: [1, 2, 3], concurrency: 3, steps: [script: GUID()]}
          save: ids
        - approval: Go
    """,
        "limits: {javascript_seconds: 7000}\n",
    )
    assert (first.status, len(set(first.globals["ids"]))) == ("waiting", 3)
    assert workspace.store.approve("last").globals == first.globals


@pytest.mark.slow
def test_waiting_does_not_count_against_a_timeout(workspace):
    workspace.run("operations: {Main: {timeout: 0.5, steps: [approval: Go, log: done]}}")
    time.sleep(0.6)
    assert workspace.store.approve("last").status == "success"


APPROVED_CALLS = """
    operations:
      Main:
        steps:
          - for_each:
              items: [5, 900]
              concurrency: 2
              steps: [{run: {operation: Refund, with: {amount: "{{ item }}"}}, on_error: [script: $error.message]}]
      Refund:
        approval: {notify: Tell}
        inputs: {amount: {type: integer}}
        steps: [script: $amount]
      Tell: {steps: [http: {connection: Api, method: POST, path: /tell, json: "{{ approval }}"}]}
"""


def test_one_answer_belongs_to_one_call(workspace, service):
    run = workspace.run(APPROVED_CALLS, API)
    ids = {question["question"]: question["id"] for question in run.waiting}
    small, large = ids['Run "Refund" with {"amount":5}?'], ids['Run "Refund" with {"amount":900}?']
    with pytest.raises(engine.UsageError, match="several open questions"):
        workspace.store.approve(run.id)
    assert [one["id"] for one in workspace.store.reject(run.id, large, reason="too much", by="Bo").waiting] == [small]
    with pytest.raises(engine.UsageError, match=r"q\d .* was already rejected by Bo .*too much"):
        workspace.store.approve(run.id, large)
    done = workspace.store.approve(run.id, by="Ada")
    assert (done.result[0], done.result[1].partition(" (")[0]) == (5, "Rejected by Bo: too much")
    assert sorted((hit.json["run"], hit.json["id"]) for hit in service.hits["/tell"]) == [
        (run.id, "q1"),
        (run.id, "q2"),
    ]
    assert sum("Approved by Ada" in message for message in workspace.messages()) == 1


def test_a_wait_cannot_be_caught(workspace):
    run = workspace.run("""
        operations:
          Main:
            steps: [{script: 'Eval(RunOperation("<TAG>operation:Ask</TAG>"), 0)', on_error: continue}, log: after]
          Ask: {steps: [approval: Go]}
    """)
    assert (run.status, workspace.statuses()) == ("waiting", [("Main", "waiting"), ("Ask", "waiting")])


def test_a_late_approval_does_not_count(workspace):
    workspace.run_steps("- approval: {question: Go, expires: 0.01}")
    time.sleep(0.02)
    with pytest.raises(engine.UsageError, match=r"does not count: the question q1 .* expired at"):
        workspace.store.approve("last")
    assert "No answer came in time" in workspace.store.resume("last").error["message"]
    assert workspace.store.resume("last").status == "waiting"


@pytest.mark.parametrize("verb", ["approve", "resume"])
def test_of_two_processes_one_wins(workspace, service, verb):
    service.on("/charge", *([Reply("down", 503)] if verb == "resume" else []), Reply(delay=0.5))
    workspace.run_steps(("- approval: Go\n" if verb == "approve" else "") + f"- {post('/charge')}", API)
    before = len(service.hits["/charge"])
    processes = [workspace.start(verb, "last") for _ in range(3)]
    ends = sorted((process.communicate()[1], process.returncode) for process in processes)
    assert [code for _, code in ends] == [0, 2, 2]
    reasons = ["was already approved by"] if verb == "approve" else ["another process", "already succeeded"]
    assert all(any(reason in text for reason in reasons) for text, _ in ends[1:])
    assert len(service.hits["/charge"]) == before + 1


BUSY = ["script: 'While(true, i = 0; While(i < 9999, i++))'", "script: Sleep(600)", "javascript: 'for (;;) {}'"]


@pytest.mark.parametrize("step", BUSY)
def test_cancel_reaches_a_run_in_another_process(workspace, service, step):
    text = f"operations: {{Main: {{steps: [{post('/begun')}, {{{step}, on_error: continue}}, {post('/never')}]}}}}"
    process = workspace.start("run", workspace.write(text, API))
    service.wait_for("/begun")
    workspace.store.cancel("last")
    assert process.wait() == 1
    assert (workspace.statuses(), counts(service)) == ([("Main", "cancelled")], {"/begun": 1})


def test_a_cancelled_run_stays_cancelled(workspace):
    workspace.run_steps("- approval: Go")
    assert workspace.store.cancel("last").status == "cancelled"
    assert (workspace.store.questions(), workspace.statuses()) == ([], [("Main", "cancelled")])
    for verb in (workspace.store.approve, workspace.store.resume, workspace.store.cancel):
        with pytest.raises(engine.UsageError, match="was cancelled"):
            verb("last")


@pytest.mark.parametrize("step", [*BUSY, "http: {connection: Api, path: /stuck}"])
def test_ctrl_c_leaves_the_run_interrupted(workspace, service, step):
    service.on("/stuck", Reply(hold=threading.Event()))
    process = workspace.start(
        "run", workspace.write(f"operations: {{Main: {{steps: [{post('/begun')}, {step}]}}}}", API)
    )
    service.wait_for("/begun")
    eventually(lambda: len(workspace.operations()[0]["steps"]) == 2)
    process.send_signal(signal.SIGINT)
    assert "studiolo resume" in process.communicate()[1]
    assert (process.returncode, workspace.store.runs()[0]["status"]) == (130, "interrupted")
