"""`wait` for an event, and `emit`."""

import threading
import time

import pytest

import engine
from engine.api.store import backend_of
from tests.engine.runtime.interpreter.orders import kinds, refuse, woken
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply, eventually
from tests.harness import API, SECRET

ORDERS = """
    operations:
      Order:
        inputs: {id: {default: 7}, patience: {default: 3d}}
        steps: [wait: {event: paid, key: "{{ id }}", timeout: "{{ patience }}"}]
      Pay:
        inputs: {id: {default: 7}, data: {default: card}, delivery: {required: false}}
        entry: true
        steps: [emit: {event: paid, key: "{{ id }}", data: "{{ data }}", id: "{{ delivery }}"}]
"""


@pytest.fixture
def orders(workspace, either_store):
    return workspace.load(ORDERS)


def results(runs):
    return [(run.id, run.result) for run in runs]


def test_an_event_goes_to_the_oldest_wait_with_its_key_as_text(orders):
    other, first, second = (orders.run(None, {"id": id}) for id in (8, 7, "7"))
    assert (kinds(first), first.waiting[0]["question"]) == (["event"], 'The event "paid" with the key "7"')
    assert results(orders.emit("paid", "7", "a")) == [(first.id, "a")]
    assert results(orders.emit("paid", 7, {"n": None})) == [(second.id, {"n": None})]
    assert [run["run"] for run in orders.store.runs(status="waiting")] == [other.id]


def test_early_events_are_kept_in_order_and_a_repeat_is_dropped(orders, workspace):
    for data, delivery in [("a", "d1"), ("again", "d1"), ("b", None), ("b", None)]:
        orders.run("Pay", {"data": data, "delivery": delivery})
    assert [orders.run().result for _ in range(3)] == ["a", "b", "b"]
    waiting = orders.run()
    assert orders.emit("paid", 7, "after its use", id="d1") == []
    assert results(orders.emit("paid", 7, "c", id="d2")) == [(waiting.id, "c")]
    # One delivery may tell of several orders.
    orders.emit("paid", 8, "other", id="d1")
    assert orders.run(None, {"id": 8}).result == "other"


def test_a_kept_event_is_in_time_for_the_shortest_time_out(orders):
    orders.emit("paid", 7, "early")
    assert orders.run(None, {"patience": 0.000001}).result == "early"


def test_a_step_only_makes_the_waiting_run_due(orders, workspace):
    waiting = orders.run()
    assert orders.run("Pay").status == "success"
    assert (orders.store.log(waiting.id)["status"], woken(workspace)) == ("waiting", {waiting.id: "success"})


def test_an_event_after_the_time_out_is_left_for_the_next_wait(orders, workspace):
    late = orders.run(None, {"patience": 0.2})
    time.sleep(0.25)
    assert orders.emit("paid", 7, "late") == []
    (failed,) = orders.store.resume_due()
    assert (failed.id, failed.error["kind"]) == (late.id, "timeout")
    assert failed.error["message"] == 'the event "paid" with the key "7" did not come within 0.2 s'
    assert orders.store.resume(late.id).result == "late"


@pytest.mark.slow
def test_an_event_in_time_counts_however_late_its_run_is_continued(orders):
    run = orders.run(None, {"patience": 1})
    orders.run("Pay")
    time.sleep(1)
    assert results(orders.store.resume_due()) == [(run.id, "card")]


def test_the_event_of_a_run_that_is_cancelled_first_goes_to_the_next(orders, workspace):
    first, second = orders.run(), orders.run()
    orders.run("Pay")
    orders.store.cancel(first.id)
    assert results(orders.store.resume_due()) == [(second.id, "card")]
    assert orders.run().status == "waiting"


def test_an_old_event_is_forgotten_with_its_id(workspace):
    project = workspace.load(ORDERS, "limits: {event_seconds: 0.05}\n")
    project.emit("paid", 7, "old", id="d1")
    time.sleep(0.06)
    run = project.run()
    workspace.store.prune()
    assert backend_of(workspace.store).database.query("SELECT 1 FROM events") == []
    assert results(project.emit("paid", 7, "new", id="d1")) == [(run.id, "new")]


def test_events_belong_to_their_project(workspace):
    workspace.load(ORDERS, "name: one\n").emit("paid", 7)
    assert workspace.load(ORDERS, "name: two\n").run().status == "waiting"


def test_an_unnamed_project_does_not_get_the_events_of_its_namesake(workspace, tmp_path):
    workspace.load(ORDERS).run()
    twin = tmp_path / "elsewhere" / "project"
    twin.mkdir(parents=True)
    (twin / "project.yaml").write_text((workspace.project / "project.yaml").read_text())
    with pytest.raises(engine.UsageError, match='this project has no "name"'):
        engine.load(twin, workspace.store).emit("paid", 7)


@pytest.mark.parametrize("key", [None, "", " "])
def test_an_empty_key_is_refused(workspace, key):
    project = workspace.load(ORDERS.replace("{default: 7}", "{}"))
    for operation in project.operations:
        assert project.run(operation, {"id": key}).error["message"] == "the key is empty"
    with pytest.raises(engine.UsageError, match="its key is empty"):
        project.emit("paid", key or "")


def test_an_event_that_comes_while_another_branch_works_is_taken_before_the_process_ends(workspace, service):
    hold, ended = threading.Event(), []
    service.on("/slow", Reply(hold=hold))
    steps = f"[{{wait: {{event: go}}, if: $item == 1}}, {post('/slow', **{'if': '$item == 2'})}]"
    project = workspace.load(
        f"operations: {{Main: {{steps: [for_each: {{items: [1, 2], concurrency: 2, steps: {steps}}}]}}}}", API
    )
    thread = threading.Thread(target=lambda: ended.append(project.run()))
    thread.start()
    eventually(lambda: service.hits["/slow"] and workspace.store.log("last")["waiting"])
    assert [run.status for run in project.emit("go", data=5)] == ["running"]
    hold.set()
    thread.join()
    assert (ended[0].result[0], counts(service)) == (5, {"/slow": 1})


def test_each_waiting_item_gets_its_own_event(workspace):
    steps = '[wait: {event: done, key: "{{ item }}"}]'
    text = f"operations: {{Main: {{steps: [for_each: {{items: {[*range(9)]}, concurrency: 2, steps: {steps}}}]}}}}"
    project = workspace.load(text)
    assert kinds(project.run()) == ["event"] * 9
    runs = [project.emit("done", number, number * 2)[0] for number in reversed(range(9))]
    assert ([len(run.waiting) for run in runs], runs[-1].result) == (list(range(8, -1, -1)), list(range(0, 18, 2)))


def test_a_retry_neither_waits_for_a_second_event_nor_sends_one(workspace, service):
    refuse(service, "/ship", status=503)
    text = f"""
        operations:
          Main: {{steps: [{{run: Try, retry: {{attempts: 2, delay: 0}}}}]}}
          Try: {{steps: [{{wait: {{event: paid}}, save: paid}}, emit: paid, {post("/ship")}, script: $paid]}}
    """
    project = workspace.load(text, API)
    project.run()
    assert project.emit("paid", data="once")[0].result == "once"
    assert len(backend_of(workspace.store).database.query("SELECT 1 FROM events")) == 2


def test_no_secret_is_stored_with_an_event_and_the_waiting_run_gets_it(workspace, service):
    text = """
        operations:
          Send: {steps: [emit: {event: e, key: "{{ apiKey }}", id: "{{ apiKey }}", data: "is {{ apiKey }}"}]}
          Get:
            steps:
              - wait: {event: e, key: "{{ apiKey }}"}
              - http: {connection: Api, method: POST, path: /got, body: "{{ Source }}"}
    """
    project = workspace.load(text, API)
    project.run("Get"), project.run("Get"), project.run("Send")
    project.emit("e", SECRET, f"is {SECRET}")
    workspace.store.resume_due()
    assert [hit.text for hit in service.hits["/got"]] == [f"is {SECRET}"] * 2
    assert SECRET.encode() not in workspace.stored_bytes()


def test_a_file_in_a_kept_event_outlives_the_run_that_sent_it(workspace):
    text = """
        operations:
          Send: {steps: [file: {build: a.csv, content: [{n: 1}]}, emit: {event: e, data: "{{ Source }}"}]}
          Get: {steps: [wait: {event: e}, file: {parse: "{{ Source }}"}]}
    """
    project = workspace.load(text)
    project.run("Send")
    assert workspace.store.prune(keep=0) == 1
    assert project.run("Get").result == [{"n": "1"}]


def test_data_past_the_limit_is_refused(workspace):
    with pytest.raises(engine.UsageError, match=r"larger than 100 bytes \(limits.value_size\)"):
        workspace.load(ORDERS, "limits: {value_size: 100}\n").emit("paid", 7, "x" * 200)


@pytest.mark.parametrize(
    ("emitted", "found"),
    [
        ("{event: payd, key: a}", 'error: no step of the project waits for "payd"; did you mean "paid"?'),
        ("paid", 'error: the project waits for "paid" only with a key'),
        ("shipped", 'warning: no step of the project waits for "shipped"'),
    ],
)
def test_check_names_an_event_that_nothing_waits_for(workspace, emitted, found):
    (problem,) = workspace.problems(
        f"operations:\n  Main:\n    steps: [emit: {emitted}, wait: {{event: paid, key: a}}]"
    )
    assert problem.startswith("project.yaml:3:") and found in problem


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["arrives", "times out", "waits", "is cancelled"])
def test_a_run_becomes_a_test(workspace, service, ending):
    text = f"""
        operations:
          Main:
            concurrency: 1
            steps:
              - {post("/do", undo=f"[{post('/undo')}]")}
              - wait: 0.01
              - {{wait: {{event: paid, key: a, timeout: {0.01 if ending == "times out" else 999}}}, save: paid}}
              - emit: {{event: paid, key: b}}
              - run: {{operation: Main, detach: true}}
    """
    project = workspace.load(text, API)
    run = project.run()
    if ending == "arrives":
        project.emit("paid", "a", {"error": "none", "at": [1]})
    elif ending == "times out":
        eventually(lambda: woken(workspace))
    elif ending == "is cancelled":
        workspace.store.cancel(run.id)
    before, recording = counts(service), engine.record_test(workspace.project, run.id, workspace.store)
    assert (recording.notes, engine.run_tests(workspace.project)[0].failures, counts(service)) == ([], [], before)
    assert ("/undo" in recording.path.read_text()) == (ending in ("times out", "is cancelled"))


def test_in_a_project_test_a_time_out_moves_the_clock(workspace):
    text = "operations: {Main: {steps: [{wait: {event: e, timeout: 2d}, on_error: [script: '$error.kind + Now()']}]}}"
    test = "answers: {Main: {wait: {timeout: true}}}\nexpect: {result: 'timeout2026-01-03 12:00:00'}"
    workspace.write(text, files={"tests/late.yaml": test, "tests/unanswered.yaml": "expect: {status: success}"})
    late, unanswered = engine.run_tests(workspace.project)
    assert late.failures == [] and 'It waits for: The event "e"' in str(unanswered.failures[0])
