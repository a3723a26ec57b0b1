"""Real processes against each other: on SQLite, on PostgreSQL, and with Temporal's workers."""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count

import pytest

import engine
from engine.api.store import backend_of
from engine.cluster.temporal import Settings
from engine.cluster.worker import RunWorker
from tests.engine.runtime.interpreter.orders import trail, undoable
from tests.engine.runtime.posts import counts, post
from tests.engine.server.serving import hold_open
from tests.fakes.service import eventually
from tests.harness import API, Workspace

pytestmark = pytest.mark.slow

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    ["engine.api.project", "engine.runtime.runs.reload", "engine.cluster.worker", "operations.http.step", __name__]
)
PROJECT = """
    name: races
    operations:
      Wait:
        inputs: {key: {}, patience: {default: 600}}
        steps:
          - wait: {event: go, key: "{{ key }}", timeout: "{{ patience }}"}
            on_error: [script: $error.kind]
      Order:
        inputs: {key: {}}
        steps:
          - http: {connection: Api, method: POST, path: "/do/{{ key }}"}
            undo: [http: {connection: Api, method: POST, path: "/undo/{{ key }}"}]
          - {wait: {event: go, key: "{{ key }}"}, save: got}
          - http: {connection: Api, path: "/took/{{ key }}"}
          - script: $got
      One:
        inputs: {n: {}}
        concurrency: 1
        steps: [http: {connection: Api, path: /in, query: {n: "{{ n }}"}}, http: {connection: Api, path: /out}]
"""


class Arena:
    """A project, and processes that each do one thing to it at the same moment."""

    def __init__(self, workspace):
        self.workspace, self.store = workspace, workspace.store
        self.project = workspace.load(PROJECT, API)
        self.environment = {}

    def start(self, action, barrier=None):
        place = (str(self.workspace.project), self.workspace.store_url or str(self.workspace.store_path))
        process = _PROCESSES.Process(
            target=_act, args=(*place, os.environ | self.environment, barrier, action), daemon=True
        )
        process.start()
        return process

    def race(self, *actions):
        barrier = _PROCESSES.Barrier(len(actions))
        processes = [self.start(action, barrier) for action in actions]
        for process in processes:
            process.join(100)
        assert [process.exitcode for process in processes] == [0] * len(actions)

    def ended(self, run):
        """Its log. Workers wake runs by themselves."""

        def look():
            if not self.store.has_workers:
                self.store.resume_due()
            log = self.store.log(run)
            return log if log["status"] in ("success", "error", "cancelled") else time.sleep(0.05)

        return eventually(look)


def _act(folder, location, environment, barrier, action):
    os.environ.clear()
    os.environ.update(environment)
    with engine.Store(location) as store:
        project = engine.load(folder, store)
        store.runs(limit=1)
        if barrier:
            barrier.wait(60)
        action(project)


def emit(key, data, project, at=0):
    time.sleep(max(at - time.time(), 0))
    project.emit("go", key, data)


def wake_at(at, project):
    time.sleep(max(at - time.time(), 0))
    project.store.resume_due()


def run(operation, values, project):
    project.run(operation, values)


def cancel(run_id, project, delay=0):
    time.sleep(delay)
    # The run may have ended first.
    with suppress(engine.UsageError):
        project.store.cancel(run_id)


@pytest.fixture(
    params=[
        "sqlite",
        pytest.param("postgres", marks=pytest.mark.postgres),
        pytest.param("workers", marks=pytest.mark.cluster),
    ]
)
def arena(request, tmp_path, service, monkeypatch):
    if request.param == "workers":
        pool = request.getfixturevalue("pool")
        pool.workers = [pool.worker(lease=3)]
        yield Arena(pool)
        return
    monkeypatch.setenv("STUDIOLO_LEASE_SECONDS", "2")
    workspace = Workspace(tmp_path, request.getfixturevalue("store_url") if request.param == "postgres" else None)
    yield Arena(workspace)
    workspace.close()


def is_kept(arena, key, data):
    """Whether a new wait gets the event. It is left with none either way."""
    return arena.ended(arena.project.run("Wait", {"key": key, "patience": 0.01}).id)["result"] == data


def test_an_event_against_its_time_out_is_used_or_kept(arena):
    for key in range(4):
        waiting = arena.project.run("Wait", {"key": key, "patience": 1})
        (at,) = backend_of(arena.store).database.query("SELECT MAX(expires) FROM questions")[0]
        arena.race(partial(emit, key, "data", at=at + (key - 3) * 0.002), partial(wake_at, at))
        assert (arena.ended(waiting.id)["result"], is_kept(arena, key, "data")) in [("data", False), ("timeout", True)]


def test_two_events_against_two_waits_are_used_once_each(arena):
    for key in range(4):
        waits = [partial(run, "Wait", {"key": key})] * 2
        arena.race(partial(emit, key, "a"), *waits, partial(emit, key, "b"))
        assert sorted(arena.ended(one["run"])["result"] for one in arena.store.runs(limit=2)) == ["a", "b"]
        assert not is_kept(arena, key, "a")


def test_cancel_against_wake_skips_no_undo_and_loses_no_event(arena, service):
    for key in range(6):
        order = arena.project.run("Order", {"key": key})
        arena.race(partial(emit, key, "data"), partial(cancel, order.id, delay=key * key * 0.004))
        log = arena.ended(order.id)
        steps = [step for step in log["operations"][0]["steps"] if step["name"] == "wait"]
        assert len(service.hits[f"/undo/{key}"]) == (log["status"] == "cancelled")
        assert (steps[0]["status"] == "success") != is_kept(arena, key, "data")


def test_calls_from_many_processes_never_overlap(arena, service):
    paths = trail(service)
    arena.race(*(partial(run, "One", {"n": n}) for n in range(5)))
    assert {arena.ended(one["run"])["status"] for one in arena.store.runs()} == {"success"}
    assert [path.partition("?")[0] for path in paths] == ["/in", "/out"] * 5


@pytest.mark.parametrize("ending", ["resumed", "cancelled"])
def test_a_holder_that_is_killed_keeps_its_place_until_it_ends(arena, service, ending):
    if arena.store.has_workers and ending == "cancelled":
        pytest.skip("another worker resumes it at once")
    hold, paths = hold_open(service, "/out"), trail(service)
    process = arena.start(partial(run, "One", {"n": 1}))
    service.wait_for("/out")
    holder = arena.store.runs()[0]["run"]
    for victim in (process, *getattr(arena.workspace, "workers", ())):
        victim.kill()
    hold.set()
    if arena.store.has_workers:
        second = arena.project.start("One", {"n": 2})
        arena.workspace.worker()
    else:
        eventually(lambda: arena.store.log(holder)["status"] == "interrupted")
        second = arena.project.run("One", {"n": 2})
        assert [wait["kind"] for wait in second.waiting] == ["queue"]
        if ending == "cancelled":
            arena.store.cancel(holder)
    assert arena.ended(second.id)["status"] == "success"
    assert paths == ["/in?n=1", "/out", *["/out"] * (ending == "resumed"), "/in?n=2", "/out"]


SAGA = f"""
    name: saga
    operations:
      Main:
        concurrency: 1
        steps:
          - {undoable("a")}
          - {{state: {{add: stock, value: -1}}, undo: [state: {{add: stock}}, emit: back, wait: 0.01]}}
          - run: {{operation: Child, detach: true}}
          - {undoable("b")}
          - wait: {{event: go}}
          - script: RaiseError("out of stock")
        on_failure: Tell
      Tell: {{steps: [{post("/tell")}]}}
      Child: {{steps: [wait: {{event: back}}, state: {{get: stock}}]}}
"""


def dying(moment, action, project, is_counted=lambda: True):
    """Does the action, and dies just before or just after one of its commits."""
    database = backend_of(project.store).database
    transaction, moments = database.transaction, count(1)

    def passed():
        if is_counted() and next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def watched(**options):
        with transaction(**options) as statements:
            yield statements
            passed()
        passed()

    database.transaction = watched
    action(project)


def go(project):
    project.emit("go")


def finish(arena, service, run_id, trigger):
    """As a careful person would: it asks the service about a write in doubt."""
    store = arena.store
    while (log := store.log(run_id))["status"] not in ("error", "cancelled"):
        if log["status"] == "running":
            # Its dead owner's lease need not be waited for.
            backend_of(store).database.query("DELETE FROM leases WHERE run = ?", (run_id,))
        elif log["status"] == "interrupted" or log["waiting"][0]["due"]:
            store.resume(run_id)
        elif (wait := log["waiting"][0])["kind"] == "in_doubt":
            path = wait["question"].split()[1].removeprefix(service.url)
            store.approve(run_id, already_done=bool(service.hits[path]))
        else:
            trigger(arena.project)
    return log["status"]


@pytest.mark.parametrize("arena", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True)
@pytest.mark.parametrize("cause", ["error", "cancelled"])
def test_a_kill_at_every_commit_while_undoing_skips_and_repeats_nothing(arena, service, cause):
    arena.project, paths = arena.workspace.load(SAGA, API), trail(service)
    for moment in count(1):
        del paths[:]
        service.hits.clear()
        waiting = arena.project.run()
        trigger = go if cause == "error" else partial(cancel, waiting.id)
        process = arena.start(partial(dying, moment, trigger))
        process.join()
        assert (waiting.waiting[0]["kind"], finish(arena, service, waiting.id, trigger)) == ("event", cause), moment
        assert paths == ["/do/a", "/do/b", "/undo/b", "/undo/a", *["/tell"] * (cause == "error")], moment
        assert [run.result for run in arena.store.resume_due()] == [0], moment
        if process.exitcode == 0:
            break
    assert moment > 15


def work(project):
    asyncio.run(RunWorker(project.store, Settings.read(), 4).work(lambda: None))


def work_until(moment, is_armed, project):
    dying(moment, work, project, lambda: is_armed.is_set() and threading.current_thread().name.startswith("run"))


def undo_on_a_dying_worker(arena, service, cause, moment):
    """Gives whether the worker came to the moment. A second one then takes its runs."""
    store, is_armed, own = arena.store, _PROCESSES.Event(), f"/{moment}"
    workers = [arena.start(partial(work_until, moment, is_armed))]

    def ending(run):
        if len(workers) == 1 and not workers[0].is_alive():
            workers.append(arena.start(work))
        log = store.log(run)
        for wait in [one for one in log["waiting"] if one["kind"] == "in_doubt" and log["status"] == "waiting"]:
            path = wait["question"].split()[1].removeprefix(service.url)
            store.reopen(run, answer="already_done" if service.hits[path] else "approved")
        return log if log["status"] in ("success", "error", "cancelled") else time.sleep(0.2)

    try:
        run = arena.project.run().id
        (child,) = (one["run"] for one in store.runs(project=arena.project.name) if one["operation"] == "Child")
        eventually(lambda: [wait["kind"] for wait in store.log(child)["waiting"]] == ["event"] or time.sleep(0.2))
        is_armed.set()
        trigger = arena.start(go if cause == "error" else partial(cancel, run))
        assert eventually(partial(ending, run))["status"] == cause, moment
        assert eventually(partial(ending, child))["result"] == 0, moment
        trigger.join()
        sent = [path.removeprefix(own) for path in arena.paths if path.startswith(f"{own}/")]
        assert sent == ["/do/a", "/do/b", "/undo/b", "/undo/a", *["/tell"] * (cause == "error")], moment
        return len(workers) == 2
    finally:
        for worker in workers:
            worker.kill()
            worker.join()


@pytest.mark.cluster
@pytest.mark.parametrize("cause", ["error", "cancelled"])
def test_a_kill_at_every_commit_of_a_worker_that_undoes(pool, service, monkeypatch, cause):
    """Each kill costs a lease, so many are made side by side: each with a project and a queue of its own."""
    paths, deaths = trail(service), []
    while all(deaths):
        moments, arenas = range(len(deaths) + 1, len(deaths) + 14), []
        for moment in moments:
            monkeypatch.setenv("STUDIOLO_TEMPORAL_QUEUE", queue := f"{pool.queue}-{moment}")
            arena = Arena(Workspace(pool.folder / queue, pool.store_url))
            arena.environment, arena.paths = {"STUDIOLO_TEMPORAL_QUEUE": queue}, paths
            prelude = API.replace("{{ service }}", f"{{{{ service }}}}/{moment}")
            arena.project = arena.workspace.load(SAGA.replace("name: saga", f"name: {queue}"), prelude)
            assert backend_of(arena.store).workers
            arenas.append(arena)
        with ThreadPoolExecutor(len(arenas)) as threads:
            deaths += threads.map(lambda arena, at: undo_on_a_dying_worker(arena, service, cause, at), arenas, moments)
        for arena in arenas:
            arena.workspace.close()
    assert sum(deaths) > 15


@pytest.mark.parametrize("arena", [pytest.param("workers", marks=pytest.mark.cluster)], indirect=True)
def test_workers_wake_timers_start_detached_runs_and_take_over_an_undo(arena, service):
    pool, hold = arena.workspace, hold_open(service, "/undo/b")
    text = SAGA.replace("/undo/b}}", "/undo/b}, idempotent: true}").replace("wait: 0.01", "wait: 0.5")
    waiting = pool.load(text, API + "limits: {hold_seconds: 0}\n").run()
    (child,) = (run["run"] for run in pool.store.runs() if run["operation"] == "Child")
    arena.start(partial(cancel, waiting.id))
    service.wait_for("/undo/b")
    pool.workers[0].kill()
    hold.set()
    pool.worker()
    assert (arena.ended(waiting.id)["status"], arena.ended(child)["result"]) == ("cancelled", 0)
    assert counts(service) == {"/do/a": 1, "/do/b": 1, "/undo/b": 2, "/undo/a": 1}
