"""Project schedules as Temporal schedules."""

import itertools
import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import ScheduleBackfill, ScheduleOverlapPolicy
from temporalio.service import RPCError

from engine.api.cluster.schedules import NotNow, start_scheduled_run
from engine.api.serving.schedules import hand_over_schedules
from engine.api.timetable import Timetable
from engine.store.opening import open_database
from tests.fakes.service import eventually
from tests.harness import API, SECRET

pytestmark = pytest.mark.cluster


def scheduled(pool):
    return dict(pool.sql("SELECT operation, id FROM studiolo.schedules"))


def test_a_due_time_runs_once_on_a_worker(pool, service):
    # One due time a year, and that has just passed. So the test asks Temporal for it, twice, instead of waiting.
    due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=10)
    step = "http: {connection: Api, method: POST, path: /tick, body: '{{ apiKey }}'}"
    cron = f"{due.minute} {due.hour} {due.day} {due.month} *"
    worker = pool.worker(pool.write(f"operations: {{Tick: {{schedule: '{cron}', steps: [{step}]}}}}", API))
    assert 'Scheduled in "project": Tick' in worker.said()
    margin = timedelta(seconds=30)
    again = ScheduleBackfill(due - margin, due + margin, ScheduleOverlapPolicy.ALLOW_ALL)

    def ask(request):
        return pool.temporal.ask(lambda client: request(client.get_schedule_handle(scheduled(pool)["Tick"])))

    def times_done():
        info = ask(lambda schedule: schedule.describe()).info
        started = [action.action.workflow_id for action in info.recent_actions]
        states = [pool.temporal.ask(lambda client, id=id: client.get_workflow_handle(id).describe()) for id in started]
        return info.num_actions if all(state.close_time for state in states) else None

    for times in (1, 2):
        ask(lambda schedule: schedule.backfill(again))
        eventually(lambda times=times: times_done() == times)
        pool.wait_for("last", "success")
    assert [run["event"] for run in pool.store.runs()] == [f"schedule:{due:%Y-%m-%dT%H:%MZ}"]
    assert [hit.text for hit in service.hits["/tick"]] == [SECRET]


def test_temporal_fires_at_every_due_time_and_follows_changes(pool):
    crons = ["30 2 * * *", "0 9 13 * 5", "0 0 L * *", "15 8 * * 1#5,2#4,5L", "0 12 * * 7", "*/20 1-3 * 3,10 0"]
    crons += [["*/30 8-9 * * *", "5 18 * * *"]]
    entry = "  S{}: {{schedule: {{cron: {!r}, timezone: Europe/Berlin}}, steps: [log: a]}}\n"
    hand_over_schedules(pool.load("operations:\n" + "".join(entry.format(n, "0 0 1 1 *") for n in range(8))))
    before = scheduled(pool)
    project = pool.load("operations:\n" + "".join(entry.format(*pair) for pair in enumerate(crons)))
    assert hand_over_schedules(project)
    with pytest.raises(RPCError):
        pool.temporal.ask(lambda client: client.get_schedule_handle(before.pop("S7")).describe())
    assert scheduled(pool) == before
    first = datetime(datetime.now(UTC).year + 1, 1, 1, 0, 0, 30, tzinfo=UTC)
    last = first + timedelta(days=365)

    def fired(schedule_id, due):
        request = ListScheduleMatchingTimesRequest(namespace="default", schedule_id=schedule_id)
        request.start_time.FromDatetime(due - timedelta(hours=9))
        request.end_time.FromDatetime(due + timedelta(seconds=1))
        found = pool.temporal.ask(lambda client: client.workflow_service.list_schedule_matching_times(request))
        return due.timestamp() in {time.seconds for time in found.start_time}

    for name, operation in project.operations.items():
        times = itertools.takewhile(last.__gt__, operation.schedule.due_times(first))
        # The weeks in which Europe's clocks change.
        times = [due.astimezone(UTC) for due in times if due.month in (3, 10) and due.day > 24]
        assert times
        for due in times:
            eventually(partial(fired, before[name], due))
    hand_over_schedules(pool.load("operations: {A: {steps: [log: a]}}"))
    assert scheduled(pool) == {}


def test_a_worker_starts_a_run_only_at_a_due_time(pool):
    hand_over_schedules(pool.load("operations: {A: {schedule: '0 0 L 1 *', steps: [log: a]}}"))
    with closing(open_database(pool.store_url)) as database:

        def start(year, day, late=timedelta()):
            due = datetime(year, 1, day, tzinfo=UTC)
            return start_scheduled_run(database, pool.queue, scheduled(pool)["A"], due, due + late, logging.getLogger())

        assert start(2020, 30) is start(2020, 31, late=timedelta(days=400)) is None
        run = start(2020, 31)
        assert (start(2020, 31), start(2021, 31), pool.status(run)) == (run, None, "running")
        pool.store.cancel(run)
        assert start(2021, 31) is None, "it was skipped"
        assert start(2022, 31) not in (None, run)
    assert len({start for (start,) in pool.sql("SELECT start FROM studiolo.runs")}) == 2, "each has its own seed"


def known_since(pool, project, time):
    """As if the project had been served then."""
    with closing(open_database(pool.store_url)) as database:
        for name, operation in project.operations.items():
            Timetable(database, project.name, name, operation.schedule).register(time)


def test_what_was_missed_before_temporal_had_the_schedule_is_made_up(pool):
    due = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(hours=3)
    entry = f"{{schedule: {{cron: '{due.minute} {due.hour} * * *', catch_up: CATCH_UP}}, steps: [log: a]}}"
    text = f"operations: {{A: {entry.replace('CATCH_UP', 'true')}, B: {entry.replace('CATCH_UP', 'false')}}}"
    known_since(pool, pool.load(text), due - timedelta(days=1, hours=1))
    worker = pool.worker(pool.write(text))
    before = f"{due - timedelta(days=1):%Y-%m-%d %H:%M}"
    eventually(lambda: f'"A" leaves out the slot of {before} (UTC)' in worker.said())
    eventually(lambda: f'"B" leaves out the slots of {before}, {due:%Y-%m-%d %H:%M} (UTC)' in worker.said())
    pool.wait_for("last", "success")
    assert [(run["operation"], run["event"]) for run in pool.store.runs()] == [("A", f"schedule:{due:%Y-%m-%dT%H:%MZ}")]


def test_a_late_due_time_waits_for_the_last_run_and_outlives_pruning(pool):
    hand_over_schedules(pool.load("operations: {A: {schedule: '0 0 1 1 *', steps: [log: a]}}"))
    with closing(open_database(pool.store_url)) as database:

        def start(year):
            due = datetime(year, 1, 1, tzinfo=UTC)
            return start_scheduled_run(
                database, pool.queue, scheduled(pool)["A"], due, due + timedelta(days=1), logging.getLogger()
            )

        first = start(2020)
        with pytest.raises(NotNow):
            start(2021)
        pool.store.cancel(first)
        pool.store.cancel(start(2021))
        assert pool.store.prune(keep=0) == 2
        assert start(2021) is None
