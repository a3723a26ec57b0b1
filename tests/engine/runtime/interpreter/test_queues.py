"""An operation's `concurrency`, `state add`, and detached runs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.store.tables import places
from tests.engine.runtime.interpreter.orders import NO_HOLD, kinds, refuse, trail, undoable, woken
from tests.engine.runtime.posts import counts, post
from tests.fakes.service import Reply
from tests.harness import API

FULFIL = """
    operations:
      Fulfil:
        inputs: {who: {default: a}, n: {default: 0}}
        concurrency: {key: "{{ who }}", limit: LIMIT}
        steps: [http: {connection: Api, path: "/in/{{ n }}"}, approval: Ship, http: {connection: Api, path: /out}]
"""


def fulfil(workspace, limit=1):
    return workspace.load(FULFIL.replace("LIMIT", str(limit)), API)


@pytest.mark.parametrize("ending", ["approve", "reject", "cancel"])
def test_a_place_is_freed_however_its_call_ends_and_goes_to_the_next_in_order(workspace, service, either_store, ending):
    project = fulfil(workspace, 2)
    runs = [project.run(None, {"who": who, "n": n}) for n, who in enumerate("aaaab")]
    assert [kinds(run)[0] for run in runs] == ["approval", "approval", "queue", "queue", "approval"]
    assert (runs[2].waiting[0]["question"], runs[2].waiting[0]["due"]) == ('Its turn in "Fulfil" for the key "a"', None)
    assert kinds(workspace.store.resume(runs[3].id)) == ["queue"]
    getattr(workspace.store, ending)(runs[1].id)
    assert woken(workspace) == {runs[2].id: "waiting"}
    assert (len(service.hits["/in/2"]), len(service.hits["/in/3"])) == (1, 0)


def test_a_cancelled_waiter_leaves_the_queue(workspace, service):
    project = fulfil(workspace)
    holder, second, third = (project.run() for _ in range(3))
    workspace.store.cancel(second.id)
    assert woken(workspace) == {}
    workspace.store.approve(holder.id)
    assert woken(workspace) == {third.id: "waiting"}


@pytest.mark.parametrize("how", ["resume", "fork"])
def test_a_run_that_goes_on_inside_a_call_queues_again(workspace, service, how):
    refuse(service, "/out")
    project = fulfil(workspace)
    failed = workspace.store.approve(project.run().id)
    holder = project.run()
    row = workspace.operations(failed)[0]["steps"][-1]["id"]
    again = workspace.store.resume(failed.id) if how == "resume" else workspace.store.fork(failed.id, row)
    assert (kinds(again), len(service.hits["/out"])) == (["queue"], 1)
    workspace.store.approve(holder.id)
    assert woken(workspace) == {again.id: "success"}


def test_held_calls_never_overlap_and_all_finish_in_their_process(workspace, service, either_store):
    inside, most, lock = [0], [0], threading.Lock()

    def work(hit):
        with lock:
            inside[0] += 1
            most[0] = max(most[0], inside[0])
        time.sleep(0.01)
        with lock:
            inside[0] -= 1
        return Reply()

    service.handlers["/work"] = work
    text = f"""
        operations:
          Main: {{steps: [for_each: {{items: [1, 2, 3], concurrency: 3, steps: [run: One]}}]}}
          One: {{concurrency: 1, steps: [{post("/work")}]}}
    """
    project = workspace.load(text, API)
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(lambda _: project.run().status, range(4))) == {"success"}
    assert (most[0], counts(service)) == (1, {"/work": 12})


@pytest.mark.slow
def test_items_of_one_run_take_turns_across_their_approvals(workspace, service):
    text = """
        operations:
          Main: {steps: [for_each: {items: [1, 2, 3, 4, 5], concurrency: 2, steps: [run: One]}]}
          One: {concurrency: 1, steps: [approval: "{{ item }}", script: $item]}
    """
    run = workspace.run(text)
    for left in (4, 3, 2, 1, 0):
        assert sorted(kinds(run)) == ["approval"] + ["queue"] * left
        run = workspace.store.approve(run.id)
    assert run.result == [1, 2, 3, 4, 5]


def test_a_call_inside_its_own_holder_does_not_wait(workspace, service):
    text = """
        operations:
          Count:
            inputs: {n: {default: 3}}
            concurrency: 1
            steps: [{run: {operation: Count, with: {n: "{{ n - 1 }}"}}, if: $n > 0}, script: $n]
    """
    assert workspace.run(text, NO_HOLD).result == 3


def test_the_place_is_kept_while_undoing_and_freed_before_on_failure(workspace, service):
    text = f"""
        operations:
          Main:
            concurrency: 1
            steps: [{post("/do", undo="[approval: Undo]")}, script: RaiseError("no")]
            on_failure: Tell
          Tell: {{steps: [approval: Tell]}}
    """
    project = workspace.load(text, API)
    first, second = project.run(), project.run()
    assert (kinds(second), woken(workspace)) == (["queue"], {})
    assert workspace.store.approve(first.id).waiting[0]["question"] == "Tell"
    assert woken(workspace) == {second.id: "waiting"}


def test_a_callers_time_out_frees_the_place(workspace, service):
    text = """
        operations:
          Main: {steps: [{run: One, timeout: 0.02, on_error: continue}, approval: Stay]}
          One: {concurrency: 1, steps: ['script': 'While(true, 0)']}
    """
    project = workspace.load(text, API + "limits: {loop_passes: 1000000000, hold_seconds: 0}\n")
    assert [kinds(project.run()) for _ in range(2)] == [["approval"]] * 2


def test_an_edited_key_moves_the_call_to_its_queue(workspace, service):
    text = FULFIL.replace("LIMIT", "1").replace("steps:", "approval: {editable: [who]}\n        steps:")
    project = workspace.load(text, API)
    holder, moved = project.run(), project.run(None, {"who": "b"})
    assert kinds(workspace.store.approve(moved.id, inputs={"who": "a"})) == ["queue"]
    assert kinds(project.run(None, {"who": "b"})) == ["approval"]
    workspace.store.cancel(holder.id)
    assert woken(workspace) == {moved.id: "waiting"}


def test_add_counts_every_run_and_keeps_decimals_exact(workspace, either_store):
    project = workspace.load("operations: {Main: {steps: [state: {add: n}]}}")
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(lambda _: project.run().result, range(20))) == list(range(1, 21))
    steps = "- state: {get: n}\n- state: {add: n, value: -0.5}\n- state: {set: n, value: '{{ Source * 2 }}'}"
    assert workspace.run_steps(steps).result == 39


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("- state: {add: n, value: '1'}", "the value to add should be a number, not text"),
        ("- state: {set: n, value: [1]}\n- state: {add: n}", 'cannot add to "n", which holds a list'),
    ],
)
def test_add_takes_only_numbers(workspace, steps, message):
    assert workspace.run_steps(steps).error["message"].startswith(message)


def test_a_retry_does_not_add_twice(workspace, service):
    refuse(service, "/x", status=503)
    text = f"""
        operations:
          Main: {{steps: [{{run: Try, retry: {{attempts: 2, delay: 0}}}}, state: {{get: n}}]}}
          Try: {{steps: [state: {{add: n, value: 5}}, run: {{operation: Other, detach: true}}, {post("/x")}]}}
          Other: {{steps: [log: hello]}}
    """
    assert workspace.run(text, API).result == 5
    assert len(workspace.store.runs()) == 2


DETACHING = """
    variables: {region: north}
    globals: {note: none}
    operations:
      Main:
        steps: [set: {note: mine, n: 4}, run: {operation: Child, with: {to: kim}, detach: true}]
      Child:
        inputs: {to: {type: string}, n: {type: integer}, cc: {required: false}}
        steps: [set: {all: ["{{ to }}", "{{ n }}", "{{ cc }}", "{{ region }}", "{{ note }}"]}]
        result: "{{ all }}"
"""


def test_a_detached_run_has_its_inputs_and_the_variables_but_not_the_globals(workspace, either_store):
    parent = workspace.run(DETACHING, region="south")
    (child,) = workspace.store.resume_due()
    assert (parent.result, child.result) == ({"run": child.id}, ["kim", 4, None, "south", "none"])


def test_wrong_inputs_fail_the_step_and_start_nothing(workspace):
    run = workspace.run(DETACHING.replace("n: 4", "n: four"))
    assert 'the inputs of "Child" are wrong: n:' in run.error["message"] and len(workspace.store.runs()) == 1


def test_resume_due_ends_although_a_process_goes_on_for_ever(workspace, service):
    paths = trail(service)
    workspace.run_steps(f"- {undoable('a')}\n- run: {{operation: Main, detach: true}}", API)
    assert [len(woken(workspace)) for _ in range(3)] == [1, 1, 1]
    assert paths == ["/do/a"] * 4


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("concurrency: 0", "greater than or equal to 1"),
        ("concurrency: true", "whole number"),
        ("concurrency: {key: '{{ custmer }}'}", 'the global "custmer" is read but set nowhere'),
        ("approval: {editable: [amont]}", '"amont" is no input of this operation; did you mean "amount"?'),
    ],
)
def test_check_names_a_wrong_key_of_an_operation(workspace, key, words):
    (problem,) = workspace.problems(
        f"operations:\n  Main:\n    {key}\n    inputs: {{amount: {{}}}}\n    steps: [log: a]"
    )
    assert problem.startswith("project.yaml:3:") and words in problem


def test_inspect_works_on_a_run_in_a_queue(workspace, service):
    project = fulfil(workspace)
    holder, queued = project.run(), project.run()
    assert workspace.store.inspect(holder.id)["globals"]["who"] == "a"
    assert workspace.store.inspect(queued.id)["globals"]["who"] == "a"
    assert kinds(workspace.store.resume(queued.id)) == ["queue"]


def test_a_call_stays_in_its_process_when_the_holder_ends_just_as_it_looks(workspace, service, monkeypatch):
    first, holders = threading.Event(), places.holders
    service.on("/work", Reply(hold=first))
    project = workspace.load(f"operations: {{One: {{concurrency: 1, steps: [{post('/work')}]}}}}", API)
    ended = [[("an ended run", "0@0")]]

    def look(database, key):
        if ended:
            return ended.pop()
        found = holders(database, key)
        first.set()
        return found

    monkeypatch.setattr(places, "holders", look)
    with ThreadPoolExecutor(1) as threads:
        holder = threads.submit(project.run)
        service.wait_for("/work")
        status = project.run().status
        first.set()
        assert (status, holder.result().status) == ("success", "success")
