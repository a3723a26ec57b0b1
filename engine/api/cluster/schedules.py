"""A cluster's schedules in the store. Each holds its project's files, so that any worker can start its runs."""

import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from logging import Logger

from engine.api.timetable import Timetable, forget_removed, is_late
from engine.errors import DuplicateEvent
from engine.project.model.definition import Definition
from engine.project.model.schedule import Schedule
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.snapshot import snapshot_of
from engine.runtime.runs.start import plan_start
from engine.store.database import Database
from engine.store.tables import runs, schedules
from engine.store.tables.handovers import Note, hand_over
from engine.store.tables.schedules import ScheduleRecord
from engine.store.tables.triggers import due_time_event


class NotNow(Exception):
    """A worker cannot finish its task yet, so the dispatcher should give it to some worker again."""


def save_schedules(
    database: Database, definition: Definition, queue: str
) -> Iterator[tuple[ScheduleRecord, datetime | None]]:
    """Store the project's schedules, and give each with the latest due time that it has missed."""
    project, planned = home_of(definition).project, {}
    for name, operation in definition.operations.items():
        if schedule := operation.schedule:
            start, secrets = plan_start(definition, name, {}, from_globals=True, extra_globals={})
            digest = sha256(ascii((queue, project, name)).encode()).hexdigest()[:16]
            stored = snapshot_of(definition, secrets).files, start.stored(secrets), definition.files.version
            record = ScheduleRecord(f"studiolo-{digest}", project, name, schedule.cron, schedule.timezone, *stored)
            planned[record] = Timetable(database, project, name, schedule)
    schedules.save_schedules(database, planned)
    forget_removed(database, definition)
    for record, timetable in planned.items():
        timetable.register(now := datetime.now(UTC))
        yield record, timetable.latest_missed(now)


def start_scheduled_run(
    database: Database, queue: str, schedule_id: str, due: datetime, now: datetime, log: Logger
) -> str | None:
    """Journal the run for the time `due`, unless it has one. Gives its id, or None if none is due. Raises NotNow."""
    record = schedules.read_schedule(database, schedule_id)
    if record is None:
        advice = f"if it is left from another store: temporal schedule delete --schedule-id {schedule_id}"
        log.warning("the store %s has no schedule %s; %s", database.location, schedule_id, advice)
        return None
    schedule = Schedule.model_construct(cron=record.cron, timezone=record.timezone)
    times = (time.timestamp() for time in schedule.due_times(due - timedelta(seconds=1)))
    # The dispatcher also fires at other times. Of several that passed while no worker was free, the latest counts.
    if next(times, None) != due.timestamp() or next(times, float("inf")) <= now.timestamp():
        return None
    timetable, event = Timetable(database, record.project, record.operation, schedule), due_time_event(due)
    progress, named = timetable.progress(now), timetable.name_times([due])
    # An earlier attempt may have died before it woke the run.
    run_id = schedules.run_of_event(database, record, event)
    if run_id is None and due.timestamp() <= progress.settled:
        return None
    left_out = run_id is None and is_late(due, now) and not progress.catch_up
    if run_id is None and not left_out:
        if (last := schedules.other_unfinished_run(database, record, event)) is None:
            run_id = _create_run(database, queue, record, event)
        elif is_late(due, now):
            raise NotNow
        else:
            log.warning('the schedule of "%s" skips %s: its run %s still runs', record.operation, named, last)
    if message := timetable.settle(due, left_out=left_out):
        log.warning("%s", message)
    return run_id


def _create_run(database: Database, queue: str, record: ScheduleRecord, event: str) -> str:
    # Each run needs a seed of its own. Unlike `decode`, plain JSON leaves the references to secrets as they are.
    start = json.dumps(json.loads(record.start.decode(errors="surrogatepass")) | {"seed": os.urandom(16).hex()})
    snapshot = runs.Snapshot.of(record.files, record.version)
    try:
        run, ownership = runs.create_run(database, record.project, record.operation, snapshot, start.encode(), event)
    except DuplicateEvent as duplicate:
        return duplicate.run_id
    try:
        hand_over(database, run, queue, Note())
    finally:
        ownership.release()
    return run.id
