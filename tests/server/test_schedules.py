import threading
from datetime import datetime, timedelta
from functools import partial

import pytest

from engine.server.pool import RunPool
from engine.server.schedules import Scheduler
from tests.fakes.service import Reply, eventually
from tests.harness import API
from tests.server.serving import run_statuses


class Server:
    """The scheduler of one server, with a clock that the test sets."""

    def __init__(self, project, start, pool, will_resume):
        self.project, self.now, self.pool = project, datetime.fromisoformat(start), pool
        self._scheduler = Scheduler(project, pool, will_resume, lambda: self.now)

    def at(self, time, wait=True):
        self.now = datetime.fromisoformat(time) if isinstance(time, str) else time
        self._scheduler.start_due()
        eventually(lambda: not wait or not self.pool.unfinished)


@pytest.fixture
def start(workspace, service):
    pools = []

    def start(cron, time, workers=2, will_resume=lambda run: False):
        text = f"""
            operations:
              Sync:
                schedule: {{cron: "{cron}", timezone: Europe/Berlin}}
                steps: [http: {{connection: Api, path: /work}}]
        """
        pools.append(RunPool(workers, 0))
        return Server(workspace.load(text, API), time, pools[-1], will_resume)

    yield start
    for pool in pools:
        pool.close()


def slots_run(workspace):
    return [run["event"].removeprefix("schedule:") for run in reversed(workspace.store.runs()) if run["event"]]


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
    assert slots_run(workspace) == [f"{night}T{time}Z" for time in times]


def test_a_slot_runs_once_across_servers_and_restarts(start, workspace):
    servers = [start("0 * * * *", "2027-01-01T09:59Z") for _ in range(4)]
    servers[0].at("2027-01-01T09:59:59Z")
    assert slots_run(workspace) == []
    threads = [threading.Thread(target=server.at, args=("2027-01-01T10:00Z",)) for server in servers]
    for act in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            act(thread)
    start("0 * * * *", "2027-01-01T10:01Z").at("2027-01-01T10:01Z")
    assert run_statuses(workspace) == ["success"]


def test_only_a_slot_just_missed_in_a_restart_is_made_up(start, workspace):
    start("0 * * * *", "2027-01-01T09:01Z").at("2027-01-01T09:01Z")
    start("0 * * * *", "2027-01-01T09:30Z").at("2027-01-01T10:00Z")
    start("0 * * * *", "2027-01-01T11:02Z").at("2027-01-01T11:02Z")
    start("0 * * * *", "2027-01-01T12:30Z").at("2027-01-01T12:30Z")
    assert slots_run(workspace) == ["2027-01-01T10:00Z", "2027-01-01T11:00Z"]


def test_the_service_runs_its_schedules(serve, workspace, monkeypatch):
    times = iter([datetime.fromisoformat("2027-01-01T01:59Z")])
    clock = partial(next, times, datetime.fromisoformat("2027-01-01T02:00Z"))
    monkeypatch.setattr("engine.server.service.Scheduler", partial(Scheduler, clock=clock))
    serve("operations: {Sync: {schedule: 0 2 * * *, steps: [log: a]}}")
    eventually(lambda: run_statuses(workspace) == ["success"])
    assert slots_run(workspace) == ["2027-01-01T02:00Z"]


def test_after_a_long_sleep_only_the_latest_slot_runs(start, workspace):
    start("0 * * * *", "2027-01-01T09:30Z").at("2027-01-03T10:20Z")
    assert slots_run(workspace) == ["2027-01-03T10:00Z"]


def test_a_slot_is_skipped_while_the_last_runs_on_any_server(start, workspace, service, caplog):
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    first, second = (start("0 * * * *", "2027-01-01T09:30Z") for _ in range(2))
    for time in ("2027-01-01T10:00Z", "2027-01-01T11:00Z"):
        first.at(time, wait=False)
        second.at(time, wait=False)
    assert caplog.text.count('the schedule of "Sync" skips a slot') == 2
    hold.set()
    first.at("2027-01-01T11:30Z")
    second.at("2027-01-01T12:00Z")
    assert slots_run(workspace) == ["2027-01-01T10:00Z", "2027-01-01T12:00Z"]


def test_an_interrupted_run_counts_only_until_it_is_given_up(start, workspace):
    backlog = set()
    server = start("0 * * * *", "2027-01-01T09:30Z", will_resume=backlog.__contains__)
    execution = server.project.start(event="schedule:2027-01-01T09:00Z")
    execution.interrupt()
    backlog.add(execution.run().id)
    server.at("2027-01-01T10:00Z")
    backlog.clear()
    server.at("2027-01-01T11:00Z")
    assert slots_run(workspace) == ["2027-01-01T09:00Z", "2027-01-01T11:00Z"]


def test_other_runs_do_not_cancel_a_slot_even_when_they_fill_the_pool(start, workspace, service):
    hold = threading.Event()
    service.on("/work", Reply(hold=hold))
    server = start("0 * * * *", "2027-01-01T09:30Z", workers=1)
    other = server.pool.submit(server.project.start)
    server.at("2027-01-01T10:00Z", wait=False)
    hold.set()
    other.future.result(60)
    server.at("2027-01-01T10:01Z")
    assert slots_run(workspace) == ["2027-01-01T10:00Z"]
