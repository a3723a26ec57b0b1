"""A project's schedules as Temporal schedules.

Temporal reads cron differently: it joins the two day fields with "and", lacks `L` and `#`, and misses times when the
clocks change. So it is given a calendar in UTC that covers every slot, and the worker picks those that are due.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from cronsim import CronSim
from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from engine.api.timetable import Timetable, forget_removed, is_late
from engine.cluster.activities import NotNow
from engine.cluster.workflows import SLOT
from engine.project.model.triggers import Schedule
from engine.runtime.runs.snapshot import snapshot_of
from engine.runtime.runs.start import plan_start
from engine.store.tables import runs, schedules
from engine.store.tables.handovers import Note, hand_over
from engine.store.tables.schedules import ScheduleRecord

if TYPE_CHECKING:
    from collections.abc import Iterable

    from engine.project.model.definition import Definition
    from engine.store.database import Database

log = logging.getLogger(__name__)

# After its own downtime Temporal fires for all that it has missed, and the workers pick the latest slot.
_CATCH_UP_WINDOW = timedelta(days=366)


def plan(definition: Definition, queue: str) -> list[ScheduleRecord]:
    records = []
    for name, operation in definition.operations.items():
        if schedule := operation.schedule:
            start, secrets = plan_start(definition, name, {}, from_globals=True, extra_globals={})
            digest = sha256(ascii((queue, definition.name, name)).encode()).hexdigest()[:16]
            stored = snapshot_of(definition, secrets).files, start.stored(secrets)
            records.append(
                ScheduleRecord(f"studiolo-{digest}", definition.name, name, schedule.cron, schedule.timezone, *stored)
            )
    return records


async def register(
    client: temporal.Client, queue: str, database: Database, definition: Definition, records: list[ScheduleRecord]
) -> None:
    """A schedule is in the store for as long as Temporal may have it, so none is ever forgotten there."""
    await asyncio.to_thread(schedules.save_schedules, database, records)
    await asyncio.to_thread(forget_removed, database, definition)
    for record in records:
        missed = await asyncio.to_thread(_latest_missed, database, definition, record.operation)
        await _create_or_update(client, queue, record, missed)
    known = await asyncio.to_thread(schedules.schedule_ids, database, definition.name)
    for schedule_id in known - {record.id for record in records}:
        try:
            await client.get_schedule_handle(schedule_id).delete()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
        await asyncio.to_thread(schedules.delete_schedule, database, schedule_id)


def _latest_missed(database: Database, definition: Definition, operation: str) -> datetime | None:
    schedule, now = definition.operations[operation].schedule, datetime.now(UTC)
    assert schedule is not None
    timetable = Timetable(database, definition.name, operation, schedule)
    timetable.register(now)
    return timetable.latest_missed(now)


async def _create_or_update(
    client: temporal.Client, queue: str, record: ScheduleRecord, missed: datetime | None
) -> None:
    action = temporal.ScheduleActionStartWorkflow(SLOT, record.id, id=record.id, task_queue=queue)
    spec = temporal.ScheduleSpec(calendars=[covering_calendar(record.cron, record.timezone)])
    # Whether the last run still runs is for the store to say.
    overlap, margin = temporal.ScheduleOverlapPolicy.ALLOW_ALL, timedelta(seconds=1)
    policy = temporal.SchedulePolicy(overlap=overlap, catchup_window=_CATCH_UP_WINDOW)
    # Temporal cannot know what was missed before it had the schedule, as when it has lost its data.
    backfill = [temporal.ScheduleBackfill(missed - margin, missed + margin, overlap)] if missed else []
    with suppress(temporal.ScheduleAlreadyRunningError):
        await client.create_schedule(record.id, temporal.Schedule(action, spec, policy), backfill=backfill)
        return

    def update(found: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate:
        # One that somebody has paused stays so.
        return temporal.ScheduleUpdate(temporal.Schedule(action, spec, policy, found.description.schedule.state))

    await client.get_schedule_handle(record.id).update(update)


def covering_calendar(cron: str, timezone: str) -> temporal.ScheduleCalendarSpec:
    """The hours and minutes in UTC at which a slot may be due, under any offset that the zone has in the next year."""
    now, zone = datetime.now(UTC), ZoneInfo(timezone)
    offsets = {(now + timedelta(weeks=week)).astimezone(zone).utcoffset() or timedelta() for week in range(54)}
    fields = CronSim(cron, now)
    times = {timedelta(hours=hour, minutes=minute) for hour in fields.hours for minute in fields.minutes}
    if len(offsets) > 1:
        # A slot that the clocks jump over is due at the jump, which is on a full hour of the night.
        times |= {timedelta(hours=hour) for hour in fields.hours if hour < 4 or hour > 21}
    minutes = {(time - offset).seconds // 60 for time in times for offset in offsets}
    return temporal.ScheduleCalendarSpec(
        hour=_ranges(minute // 60 for minute in minutes), minute=_ranges(minute % 60 for minute in minutes)
    )


def _ranges(numbers: Iterable[int]) -> list[temporal.ScheduleRange]:
    return [temporal.ScheduleRange(number) for number in sorted(set(numbers))]


def start_slot(database: Database, queue: str, schedule_id: str, slot: datetime, now: datetime) -> str | None:
    """Journal the slot's run, unless it has one. Gives its id, or None if nothing is due. Raises NotNow."""
    record = schedules.read_schedule(database, schedule_id)
    if record is None:
        advice = f"if it is left from another store: temporal schedule delete --schedule-id {schedule_id}"
        log.warning("the store %s has no schedule %s; %s", database.location, schedule_id, advice)
        return None
    schedule = Schedule.model_construct(cron=record.cron, timezone=record.timezone)
    times = (time.timestamp() for time in schedule.slots(slot - timedelta(seconds=1)))
    # Of several slots that have passed while no worker was free, the latest is due.
    if next(times, None) != slot.timestamp() or next(times, float("inf")) <= now.timestamp():
        return None
    timetable, event = Timetable(database, record.project, record.operation, schedule), schedules.slot_event(slot)
    progress, named = timetable.progress(now), timetable.name_slots([slot])
    # An earlier attempt may have died before it woke the run.
    run_id = schedules.run_of_event(database, record, event)
    if run_id is None and slot.timestamp() <= progress.settled:
        return None
    left_out = run_id is None and is_late(slot, now) and not progress.catch_up
    if run_id is None and not left_out:
        if (last := schedules.running_slot(database, record, event)) is None:
            run_id = _begin(database, queue, record, event)
        elif is_late(slot, now):
            raise NotNow
        else:
            log.warning('the schedule of "%s" skips %s: its run %s still runs', record.operation, named, last)
    if message := timetable.settle(slot, left_out=left_out):
        log.warning("%s", message)
    return run_id


def _begin(database: Database, queue: str, record: ScheduleRecord, event: str) -> str:
    # As JSON, the references to secrets stay as they are.
    start = json.dumps(json.loads(record.start.decode(errors="surrogatepass")) | {"seed": os.urandom(16).hex()})
    snapshot = runs.Snapshot.of(record.files)
    try:
        run, ownership = runs.create_run(database, record.project, record.operation, snapshot, start.encode(), event)
    except runs.DuplicateEvent as duplicate:
        return duplicate.run_id
    try:
        hand_over(database, run, queue, Note())
    finally:
        ownership.release()
    return run.id
