import threading
from datetime import datetime, timedelta
from functools import partial

import pytest

from engine.api.serving.schedules import hand_over_schedules
from engine.server.pool import RunPool
from engine.server.schedules import Scheduler
from tests.engine.server.serving import run_statuses
from tests.fakes.service import Reply, eventually
from tests.harness import API


class Server:
    """The scheduler of one server, with a clock that the test sets."""

    def __init__(self, project, start, pool, will_resume):
        self.project, self.now, self.pool = project, datetime.fromisoformat(start), pool
        assert not hand_over_schedules(project)
        self._scheduler = Scheduler(project, pool, will_resume, lambda: self.now)

    def at(self, time, wait=True):
        self.now = datetime.fromisoformat(time) if isinstance(time, str) else time
        self._scheduler.start_due()
        eventually(lambda: not wait or not self.pool.unfinished)


@pytest.fixture
def start(workspace, service):
    pools = []

    def start(cron, time, workers=2, will_resume=lambda run: False, more=""):
        text = f"""
            operations:
              Sync:
                schedule: {{cron: "{cron}", timezone: Europe/Berlin{more}}}
                steps: [http: {{connection: Api, path: /work}}]
        """
        pools.append(RunPool(workers, 0))
        return Server(workspace.load(text, API), time, pools[-1], will_resume)

    yield start
    for pool in pools:
        pool.close()


def times_run(workspace):
    return [run["event"].removeprefix("schedule:") for run in reversed(workspace.store.runs()) if run["event"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cron", "night", "times"),
    [
        ("30 2 * * *", "2027-03-28", ["01:00"]),
        ("30 2 * * *", "2027-10-31", ["00:30"]),
        ("0,30 2,3 * * *", "2027-03-28", ["01:00", "01:30"]),
        ("30 * * * *", "2027-10-31", ["00:30", "01:30", "02:30"]),
    ],
)
@pytest.mark.parametrize("restarting", [False, True])
def test_daylight_saving_nights(start, workspace, cron, night, times, restarting):
    server = start(cron, f"{night}T00:00Z")
    for _ in range(18):
        server = start(cron, server.now.isoformat()) if restarting else server
        server.at(server.now + timedelta(minutes=10))
    assert times_run(workspace) == [f"{night}T{time}Z" for time in times]


def test_a_due_time_runs_once_across_servers_and_restarts(start, workspace):
    servers = [start("0 * * * *", "2027-01-01T09:59Z") for _ in range(4)]
    servers[0].at("2027-01-01T09:59:59Z")
    assert times_run(workspace) == []
    threads = [threading.Thread(target=server.at, args=("2027-01-01T10:00Z",)) for server in servers]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    start("0 * * * *", "2027-01-01T10:01Z").at("2027-01-01T10:01Z")
    assert run_statuses(workspace) == ["success"]


def restart(start, time, cron="0 2 * * *", **options):
    start(cron, time, **options).at(time)


def test_the_latest_missed_due_time_runs_once_and_the_others_are_named(start, workspace, caplog):
    restart(start, "2027-01-01T12:00Z")
    assert times_run(workspace) == [], "a new schedule has missed nothing"
    restart(start, "2027-01-04T12:00Z")
    restart(start, "2027-01-04T13:00Z")
    assert times_run(workspace) == ["2027-01-04T01:00Z"]
    assert caplog.text.count("leaves out the slots of 2027-01-02 02:00, 2027-01-03 02:00 (Europe/Berlin)") == 1
    restart(start, "2027-02-04T12:00Z")
    assert "the 30 slots from 2027-01-05 02:00 to 2027-02-03 02:00" in caplog.text


def test_without_catch_up_a_missed_due_time_is_only_named(start, workspace, caplog):
    restart(start, "2027-01-01T12:00Z")
    server = start("0 2 * * *", "2027-01-02T01:01Z", more=", catch_up: false")
    for time in ("2027-01-02T01:01Z", "2027-01-03T01:00:01Z", "2027-01-04T09:00Z"):
        server.at(time)
    assert times_run(workspace) == ["2027-01-03T01:00Z"]
    for day in (2, 4):
        assert f"leaves out the slot of 2027-01-0{day} 02:00 (Europe/Berlin), because catch_up is off" in caplog.text


def test_pruning_neither_repeats_a_due_time_nor_hides_a_missed_one(start, workspace):
    slow = start("0 2 * * *", "2027-01-01T12:00Z")
    restart(start, "2027-01-02T01:01Z")
    assert workspace.store.prune(keep=0) == 1
    slow.at("2027-01-02T01:02Z")
    restart(start, "2027-01-02T01:03Z")
    assert times_run(workspace) == []
    restart(start, "2027-01-03T12:00Z")
    assert times_run(workspace) == ["2027-01-03T01:00Z"]


def test_a_schedule_that_has_changed_or_come_back_is_new(start, workspace):
    restart(start, "2027-01-01T12:00Z")
    restart(start, "2027-01-02T12:00Z", "0 3 * * *")
    Server(workspace.load("operations: {Sync: {steps: [log: a]}}"), "2027-01-03T12:00Z", RunPool(), lambda run: False)
    restart(start, "2027-01-05T12:00Z", "0 3 * * *")
    assert times_run(workspace) == []


def test_a_store_that_has_only_the_runs_of_a_schedule_shows_what_was_missed(start, workspace):
    workspace.load("operations: {Sync: {steps: [log: a]}}").run(event="schedule:2027-01-01T01:00Z")
    restart(start, "2027-01-02T12:00Z")
    assert times_run(workspace) == ["2027-01-01T01:00Z", "2027-01-02T01:00Z"]


def test_a_missed_due_time_waits_for_the_run_that_the_downtime_interrupted(start, workspace):
    execution = start("0 2 * * *", "2027-01-01T00:00Z").project.start(event="schedule:2027-01-01T01:00Z")
    execution.interrupt()
    server = start("0 2 * * *", "2027-01-02T12:00Z", will_resume={execution.run().id}.__contains__)
    server.at("2027-01-02T12:00Z")
    assert run_statuses(workspace) == ["interrupted"]
    workspace.store.resume(execution.id)
    server.at("2027-01-02T12:10Z")
    assert times_run(workspace) == ["2027-01-01T01:00Z", "2027-01-02T01:00Z"]


def test_the_service_runs_its_schedules(serve, workspace, monkeypatch):
    times = iter([datetime.fromisoformat("2027-01-01T01:59Z")])
    clock = partial(next, times, datetime.fromisoformat("2027-01-01T02:00Z"))
    monkeypatch.setattr("engine.server.service.Scheduler", partial(Scheduler, clock=clock))
    serve("operations: {Sync: {schedule: 0 2 * * *, steps: [log: a]}}")
    eventually(lambda: run_statuses(workspace) == ["success"])
    assert times_run(workspace) == ["2027-01-01T02:00Z"]


def test_after_a_long_sleep_only_the_latest_due_time_runs(start, workspace):
    start("0 * * * *", "2027-01-01T09:30Z").at("2027-01-03T10:20Z")
    assert times_run(workspace) == ["2027-01-03T10:00Z"]


def test_a_due_time_is_skipped_while_the_last_runs_on_any_server(start, workspace, service, caplog):
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    first, second = (start("0 * * * *", "2027-01-01T09:30Z") for _ in range(2))
    for time in ("2027-01-01T10:00Z", "2027-01-01T11:00Z"):
        first.at(time, wait=False)
        second.at(time, wait=False)
    assert caplog.text.count('the schedule of "Sync" skips the slot of 2027-01-01 12:00') == 1
    hold.set()
    first.at("2027-01-01T11:30Z")
    second.at("2027-01-01T12:00Z")
    assert times_run(workspace) == ["2027-01-01T10:00Z", "2027-01-01T12:00Z"]


def test_an_interrupted_run_counts_only_until_it_is_given_up(start, workspace):
    backlog = set()
    server = start("0 * * * *", "2027-01-01T09:30Z", will_resume=backlog.__contains__)
    execution = server.project.start(event="schedule:2027-01-01T09:00Z")
    execution.interrupt()
    backlog.add(execution.run().id)
    server.at("2027-01-01T10:00Z")
    backlog.clear()
    server.at("2027-01-01T11:00Z")
    assert times_run(workspace) == ["2027-01-01T09:00Z", "2027-01-01T11:00Z"]


def test_other_runs_do_not_cancel_a_due_time_even_when_they_fill_the_pool(start, workspace, service):
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    server = start("0 * * * *", "2027-01-01T09:30Z", workers=1)
    other = server.pool.submit(server.project.start)
    server.at("2027-01-01T10:00Z", wait=False)
    hold.set()
    other.future.result(60)
    server.at("2027-01-01T10:01Z")
    assert times_run(workspace) == ["2027-01-01T10:00Z"]
