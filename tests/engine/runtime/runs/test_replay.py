"""A replay shows a stored run again, step by step, and touches nothing."""

import threading
import time

import pytest

from engine.api.store import backend_of
from engine.runtime.journal.signals import ReplayMismatch
from engine.runtime.runs.reload import reload
from engine.runtime.runs.replay import EndOfReplay, replay
from tests.fakes.service import Reply, eventually
from tests.harness import API

ORDERS = """
operations:
  Main:
    steps:
      - {name: fetch, http: {connection: Api, path: /orders}, save: orders}
      - {name: skipped, if: "false", script: $never = 1}
      - name: each
        for_each:
          items: "{{ orders }}"
          as: order
          concurrency: 3
          steps:
            - {name: call, script: 'RunOperation("<TAG>operation:Ship</TAG>")'}
      - {name: remember, state: {set: count, value: 3}}
      - {name: last, script: '"done"'}
  Ship:
    steps:
      - {name: ship, http: {connection: Api, method: POST, path: "/ship/{{ order }}"}}
"""


def steps(text):
    return "operations:\n  Main:\n    steps:\n" + "".join(f"      {line.strip()}\n" for line in text.splitlines())


def replay_last(workspace, before_step=None, after_step=None, **options):
    backend = backend_of(workspace.store)
    record = backend.find_run("last")
    return replay(backend.database, record, reload(backend.database, record, **options), before_step, after_step)


def follow(workspace):
    """How the replay ends, and the name and row of each step that it comes to."""
    seen = []
    return replay_last(workspace, lambda frame, step, row: seen.append((step.name, row))), seen


def logged_steps(workspace):
    rows = [row for operation in workspace.operations() for row in operation["steps"]]
    # The others are sections, such as a round of an agent.
    return [(row["name"], row["id"]) for row in rows if "line" in row]


def store_files(workspace):
    """Readers of a write-ahead log note their place in the shared-memory file."""
    files = workspace.store_path.parent.rglob("*")
    return {file: file.is_file() and not file.name.endswith("-shm") and file.read_bytes() for file in files}


def hits(service):
    return {path: len(hits) for path, hits in service.hits.items() if hits}


@pytest.fixture
def orders(workspace, service):
    service.on("/orders", Reply(["a", "b", "c"]))
    run = workspace.run(ORDERS, API)
    assert run.status == "success", run.error
    return run


def test_it_ends_as_the_run_did_and_touches_nothing(workspace, service, orders):
    before = store_files(workspace), hits(service)
    again = replay_last(workspace)
    assert again.to_dict() == orders.to_dict()
    assert (store_files(workspace), hits(service)) == before


def test_the_hook_sees_each_step_with_its_row(workspace, orders):
    _, seen = follow(workspace)
    assert [name for name, _ in seen] == ["fetch", "each", *["call", "ship"] * 3, "remember", "last"]
    assert sorted(seen) == sorted(logged_steps(workspace))


def test_branches_replay_in_order_on_one_thread_each_with_its_own_rows(workspace, orders):
    seen = []

    def before_step(frame, step, row):
        if step.name == "ship":
            seen.append((frame.variables.all()["order"], row, threading.get_ident()))

    replay_last(workspace, before_step)
    logged = {step["id"]: step for operation in workspace.operations(full=True) for step in operation["steps"]}
    assert [(order, thread) for order, _, thread in seen] == [(order, threading.get_ident()) for order in "abc"]
    assert all(f"/ship/{order}" in str(logged[row]["effects"]) for order, row, _ in seen)


def test_the_hooks_see_the_variables_before_and_after_a_step(workspace):
    workspace.run(steps("- script: $n = 1\n- script: $n = 2"))
    seen = []

    def note(frame, step, row):
        seen.append(frame.variables.all().get("n"))

    replay_last(workspace, note, note)
    assert seen == [None, 1, 1, 2]


def test_a_hook_can_end_it(workspace, orders):
    def before_step(frame, step, row):
        if step.name == "each":
            raise EndOfReplay

    again = replay_last(workspace, before_step)
    assert (again.status, again.globals["orders"]) == ("interrupted", ["a", "b", "c"])


def test_a_failure_is_replayed_and_not_tried_again(workspace, service):
    service.on("/a", Reply(status=400))
    run = workspace.run(steps("- http: {connection: Api, path: /a}"), API)
    again = replay_last(workspace)
    assert (again.status, again.error, hits(service)) == ("error", run.error, {"/a": 1})


def test_a_waiting_run_still_waits_and_can_be_approved(workspace, service):
    run = workspace.run(steps("- approval: Go?\n- http: {connection: Api, method: POST, path: /a}"), API)
    before = store_files(workspace)
    again, seen = follow(workspace)
    assert (again.status, again.waiting, seen) == ("waiting", run.waiting, logged_steps(workspace))
    assert (store_files(workspace), hits(service)) == (before, {})
    assert workspace.store.approve("last").status == "success"
    assert follow(workspace)[1] == logged_steps(workspace)


def test_a_live_run_is_replayed_up_to_its_open_request(workspace, service):
    hold = threading.Event()
    service.on("/b", Reply(hold=hold))
    text = "- http: {connection: Api, path: /a}\n- http: {connection: Api, method: POST, path: /b}\n- script: $n = 1"
    owner = threading.Thread(target=workspace.load(steps(text), API).start().run)
    owner.start()
    try:
        eventually(lambda: "/b" in hits(service))
        before = store_files(workspace)
        again, seen = follow(workspace)
        assert (again.status, again.waiting, seen) == ("interrupted", [], logged_steps(workspace))
        assert store_files(workspace) == before
    finally:
        hold.set()
        owner.join()
    assert (workspace.store.log("last")["status"], hits(service)) == ("success", {"/a": 1, "/b": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop", ["- script: While(true, $n = 1)", '- while: {condition: "true", steps: [{script: $n = 1}]}']
)
def test_a_run_that_was_stopped_in_an_endless_loop_ends(workspace, loop):
    execution = workspace.load(steps(loop), "limits: {loop_passes: 1000000000}\n").start()
    threading.Timer(0.1, execution.interrupt).start()
    assert execution.run().status == "interrupted"
    again, seen = follow(workspace)
    assert (again.status, seen) == ("interrupted", logged_steps(workspace))


@pytest.mark.slow
def test_it_does_not_sleep_and_a_slow_hook_causes_no_time_out(workspace, monkeypatch):
    limited = "- {timeout: 0.3, for_each: {items: [1], steps: [{script: $n = 1}, {script: $n = 2}]}}"
    workspace.run(steps(f"- script: Sleep(1)\n{limited}"))
    monkeypatch.setattr("engine.runtime.journal.clock.Clock.sleep", lambda *given, **named: pytest.fail("slept"))
    again = replay_last(workspace, lambda frame, step, row: frame.variables.all().get("n") and time.sleep(0.4))
    assert (again.status, again.globals["n"]) == ("success", 2)


def test_a_time_out_comes_where_it_did(workspace):
    text = steps("- script: $n = 0\n- {timeout: 0.05, script: 'While(true, $n = $n + 1)'}")
    run = workspace.run(text, "limits: {loop_passes: 1000000000}\n")
    assert "timed out" in run.error["message"]
    assert replay_last(workspace).to_dict() == run.to_dict()


def test_files_that_go_another_way_are_refused(workspace, service, orders):
    workspace.write(ORDERS.replace("/orders", "/others"), API)
    before = store_files(workspace), hits(service)
    with pytest.raises(ReplayMismatch, match="cannot be replayed"):
        replay_last(workspace, latest=True)
    assert (store_files(workspace), hits(service)) == before
