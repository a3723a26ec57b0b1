"""A project's schedules as Temporal schedules.

Temporal reads cron differently: it joins the two day fields with "and", lacks `L` and `#`, and misses times when the
clocks change. So it is given a calendar in UTC that covers every due time, and the worker ignores the other times.
"""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim
from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from engine.cluster.workflows import SCHEDULED

# After its own downtime Temporal fires for all that it has missed, and the workers pick the latest due time.
_CATCH_UP_WINDOW = timedelta(days=366)


async def put_schedule(
    client: temporal.Client, queue: str, schedule_id: str, lines: list[str], timezone: str, missed: datetime | None
) -> None:
    action = temporal.ScheduleActionStartWorkflow(SCHEDULED, schedule_id, id=schedule_id, task_queue=queue)
    spec = temporal.ScheduleSpec(calendars=[covering_calendar(line, timezone) for line in lines])
    # The worker decides about overlap, because only the store knows whether the last run is still unfinished.
    overlap, margin = temporal.ScheduleOverlapPolicy.ALLOW_ALL, timedelta(seconds=1)
    policy = temporal.SchedulePolicy(overlap=overlap, catchup_window=_CATCH_UP_WINDOW)
    # Temporal cannot know what was missed before it had the schedule, as when it has lost its data.
    backfill = [temporal.ScheduleBackfill(missed - margin, missed + margin, overlap)] if missed else []
    with suppress(temporal.ScheduleAlreadyRunningError):
        await client.create_schedule(schedule_id, temporal.Schedule(action, spec, policy), backfill=backfill)
        return

    def update(found: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate:
        # A schedule that somebody has paused stays paused.
        return temporal.ScheduleUpdate(temporal.Schedule(action, spec, policy, found.description.schedule.state))

    await client.get_schedule_handle(schedule_id).update(update)


async def delete_schedule(client: temporal.Client, schedule_id: str) -> None:
    try:
        await client.get_schedule_handle(schedule_id).delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise


def covering_calendar(cron: str, timezone: str) -> temporal.ScheduleCalendarSpec:
    """The hours and minutes in UTC at which a run may be due, under any offset that the zone has in the next year."""
    now, zone = datetime.now(UTC), ZoneInfo(timezone)
    offsets = {(now + timedelta(weeks=week)).astimezone(zone).utcoffset() or timedelta() for week in range(54)}
    fields = CronSim(cron, now)
    times = {timedelta(hours=hour, minutes=minute) for hour in fields.hours for minute in fields.minutes}
    if len(offsets) > 1:
        # A time that the clocks skip is due at the change, which is on a full hour of the night.
        times |= {timedelta(hours=hour) for hour in fields.hours if hour < 4 or hour > 21}
    minutes = {(time - offset).seconds // 60 for time in times for offset in offsets}
    return temporal.ScheduleCalendarSpec(
        hour=_ranges(minute // 60 for minute in minutes), minute=_ranges(minute % 60 for minute in minutes)
    )


def _ranges(numbers: Iterable[int]) -> list[temporal.ScheduleRange]:
    return [temporal.ScheduleRange(number) for number in sorted(set(numbers))]
