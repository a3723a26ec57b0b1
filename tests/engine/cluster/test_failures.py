"""Workers and servers that die, freeze and restart."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import engine
from engine.cluster import client
from tests.engine.cluster.pool import SHORT_LEASE_SECONDS, Pool
from tests.engine.runtime.posts import counts, post
from tests.engine.server.killing import FILES as KILLING_FILES
from tests.engine.server.killing import PROJECT as KILLING
from tests.fakes.postgres import Postgres
from tests.fakes.providers import FakeProvider, asks, call, says
from tests.fakes.service import Reply, eventually
from tests.fakes.temporal import Temporal
from tests.harness import API

pytestmark = pytest.mark.cluster

AGENT = """\
  Model: {type: openai, base_url: "%s", api_key: "%s"}
operations:
  Ask: {steps: [agent: {connection: Model, model: any, prompt: Order five, tools: [Order]}]}
  Order:
    description: Order an item.
    inputs: {item: {type: integer}}
    steps:
      - http: {connection: Api, method: POST, path: /order, body: "{{ item }}"}
      - http: {connection: Api, path: "/stock/{{ item }}"}
"""


@pytest.fixture
def model():
    with FakeProvider("openai") as fake:
        fake.script(*(asks(call("order", {"item": item})) for item in range(5)), says("Ordered."))
        yield fake


def start_agent(pool, service, model):
    """Gives the first worker, which is in the third round until the event is set, and the execution."""
    hold = threading.Event()
    service.on("/stock/2", Reply(hold=hold))
    worker = pool.worker(lease=SHORT_LEASE_SECONDS)
    execution = pool.load(AGENT % (model.url, model.key), API).start()
    service.wait_for("/stock/2")
    return worker, hold, execution


def orders(service):
    return [hit.text for hit in service.hits["/order"]]


def test_another_worker_finishes_the_agent_loop_of_a_killed_one(pool, service, model):
    first, hold, execution = start_agent(pool, service, model)
    first.kill()
    first.wait()
    hold.set()
    pool.worker()
    assert execution.run().result == "Ordered."
    assert (orders(service), len(model.requests), model.refusals) == (list("01234"), 6, [])
    assert [len(service.hits[f"/stock/{item}"]) for item in range(5)] == [1, 1, 2, 1, 1]


def test_a_frozen_worker_that_wakes_after_the_takeover_starts_nothing(pool, service, model):
    frozen, hold, execution = start_agent(pool, service, model)
    later = threading.Event()
    service.on("/stock/3", Reply(hold=later))
    frozen.send_signal(signal.SIGSTOP)
    os.waitpid(frozen.pid, os.WUNTRACED)
    hold.set()
    pool.worker()
    service.wait_for("/stock/3")
    before = (counts(service), len(model.requests))
    frozen.send_signal(signal.SIGCONT)
    eventually(lambda: "taken over" in frozen.said())
    assert (counts(service), len(model.requests)) == before
    later.set()
    assert execution.run().result == "Ordered."
    pool.wait_for_end_of_workflow(execution.id)
    assert (orders(service), len(model.requests), len(service.hits["/stock/3"])) == (list("01234"), 6, 1)


def test_a_write_under_way_in_a_killed_worker_is_left_to_a_person(pool, service):
    hold = threading.Event()
    service.on("/charge", Reply(hold=hold))
    first = pool.worker(lease=SHORT_LEASE_SECONDS)
    execution = pool.load(f"operations: {{A: {{steps: [{post('/charge')}]}}}}", API).start()
    service.wait_for("/charge")
    first.kill()
    first.wait()
    hold.set()
    pool.worker()
    assert [question["kind"] for question in execution.run().waiting] == ["in_doubt"]
    assert (pool.store.approve("last", already_done=True).status, counts(service)) == ("success", {"/charge": 1})


def test_runs_outlive_a_restart_of_every_worker(pool, service):
    hold = threading.Event()
    service.on("/first", Reply(hold=hold))
    stopped = pool.worker()
    ask, work = f"[{post('/before')}, approval: Go, {post('/after')}]", f"[{post('/first')}, {post('/second')}]"
    project = pool.load(f"operations: {{Ask: {{steps: {ask}}}, Work: {{steps: {work}}}}}", API)
    waiting, working = project.run("Ask"), project.start("Work")
    service.wait_for("/first")
    stopped.terminate()
    eventually(lambda: "Stopping" in stopped.said())
    hold.set()
    assert (stopped.wait(), pool.status(working.id), len(service.hits["/second"])) == (0, "running", 0)
    pool.worker()
    assert (pool.store.approve(waiting.id).status, working.run().status) == ("success", "success")
    assert counts(service) == {"/before": 1, "/after": 1, "/first": 1, "/second": 1}


def test_a_worker_restores_the_workflows_that_temporal_has_lost(pool):
    execution = pool.load("operations: {A: {steps: [script: '7']}}").start()
    pool.temporal.ask(lambda client: client.get_workflow_handle(f"studiolo-{execution.id}").terminate())
    pool.worker()
    assert execution.run().result == 7


def test_a_waiting_run_is_looked_at_daily_even_without_a_signal(pool):
    pool.worker()
    run = pool.run("operations: {A: {steps: [approval: Go]}}").id

    def timers():
        events = (event for event in pool.history(run) if event.HasField("timer_started_event_attributes"))
        return [event.timer_started_event_attributes.start_to_fire_timeout.seconds for event in events]

    assert eventually(timers) == [86_400]


@pytest.fixture
def own_pool(tmp_path, service, monkeypatch):
    """On servers that the test may stop."""
    with (
        Postgres() as postgres,
        Temporal(tmp_path) as temporal,
        closing(Pool(tmp_path, postgres.url(), temporal, monkeypatch)) as pool,
    ):
        pool.postgres = postgres
        yield pool


def test_restarts_of_postgres_and_temporal_lose_none_of_100_runs(own_pool, service, monkeypatch):
    pool, gates = own_pool, {name: threading.Event() for name in ("/a", "/b")}
    for path, gate in gates.items():
        service.handlers[path] = lambda hit, gate=gate: Reply(hold=gate)
    workers = [pool.worker("--slots", 20) for _ in range(2)]
    steps = ", ".join(f"http: {{connection: Api, method: POST, path: /{x}, body: '{{{{ n }}}}'}}" for x in "abc")
    project = pool.load(f"operations: {{A: {{inputs: {{n: {{}}}}, steps: [{steps}]}}}}", API)
    executions = [project.start("A", {"n": n}) for n in range(100)]

    service.wait_for("/a", 40)
    pool.postgres.stop()
    gates["/a"].set()
    pool.postgres.start()
    service.wait_for("/b", 40)
    pool.temporal.kill()
    gates["/b"].set()
    with monkeypatch.context() as patched, pytest.raises(engine.StoreError, match="cannot use Temporal") as raised:
        patched.setattr(client, "_PATIENCE_SECONDS", 0.5)
        project.start("A", {"n": 100})
    (stranded,) = pool.store.runs(status="interrupted")
    assert f"studiolo resume {stranded['run']}" in raised.value.__notes__[0]
    pool.temporal.start()

    executions.append(pool.store.reopen(stranded["run"]))
    pool.wait_until_none_runs()
    assert {execution.run().status for execution in executions} == {"success"}
    for path in ("/a", "/b", "/c"):
        assert sorted(int(hit.text) for hit in service.hits[path]) == list(range(101))
    assert [worker.poll() for worker in workers] == [None, None]


def test_1000_waiting_runs_hold_no_threads(pool):
    worker, project = pool.worker("--slots", 4), pool.load("operations: {A: {steps: [approval: Go, script: '7']}}")

    def threads_with_waiting(number):
        with ThreadPoolExecutor(4) as starters:
            list(starters.map(lambda _: project.start(), range(number - pool.count("waiting"))))
        pool.wait_until_none_runs()
        assert pool.count("waiting") == number
        return len(list(Path(f"/proc/{worker.pid}/task").iterdir()))

    with_few = threads_with_waiting(20)
    # The pools of threads may fill up, but none of them grows with the runs.
    assert threads_with_waiting(1000) <= with_few + 8
    eventually(lambda: pool.sql("TABLE studiolo.leases") == [])
    assert pool.store.approve(pool.store.questions()[0]["run"]).result == 7


def test_a_run_that_kills_its_workers_is_given_back_after_three_tries(pool, service):
    project = pool.load(KILLING, API, KILLING_FILES)
    worker = pool.worker(lease=SHORT_LEASE_SECONDS)
    execution = project.start("Kill")
    for _ in range(3):
        assert worker.wait(120) == -signal.SIGKILL
        worker = pool.start("worker", env={"STUDIOLO_LEASE_SECONDS": str(SHORT_LEASE_SECONDS)})
    with pytest.raises(engine.UsageError, match=r"set aside .* has died 3 times"):
        execution.run()
    assert pool.status(execution.id) == "interrupted"
    (pool.project / "mended").touch()
    assert pool.store.resume(execution.id).status == "success"
