"""Schedules as cron lines."""

from __future__ import annotations

import re
from itertools import groupby
from zoneinfo import available_timezones

from importer.draft import Draft, Json
from importer.export import Entity, NeedsWork

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAILY, _WEEKLY, _MONTHLY = 1, 2, 3


def schedule_of(entity: Entity, draft: Draft) -> Json:
    """Raises NeedsWork."""
    draft.used.add(entity.id)
    if entity.is_on("duration_yesno_end"):
        raise NeedsWork(f"{entity} ends on {entity['duration_end_date']}, which a schedule cannot say")
    settings: Json = {"cron": cron_of(entity)}
    if entity["timezone_id"] in available_timezones():
        settings["timezone"] = entity["timezone_id"]
    else:
        draft.note(entity, "It has no known time zone, so its times are UTC. Add the agent's as `timezone`.")
    if start := entity["duration_start_date"]:
        draft.note(entity, f"It holds as soon as the project is served. In Studio it began on {start}.")
    # Studio does not make up a time that it has missed.
    return settings | {"catch_up": False}


def cron_of(entity: Entity) -> str | list[str]:
    lines = [f"{times} {_days(entity)}" for times in _times(entity)]
    return lines if lines[1:] else lines[0]


def _time(entity: Entity, key: str, default: int | None = None) -> int:
    """In minutes of the day."""
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:\d\d)?", entity[key].strip())
    if not found and (default is None or entity[key].strip()):
        raise NeedsWork(f"{entity} has no valid time")
    return int(found[1]) * 60 + int(found[2]) if found else default or 0


def _times(entity: Entity) -> list[str]:
    """The minute and the hour of each line. Hours that have the same minutes share one."""
    if entity.number("frequency", 1) == 1:
        return ["{1} {0}".format(*divmod(_time(entity, "frequency_once_time"), 60))]
    step = entity.number("frequency_every_num") * (1 if entity.number("frequency_every_hm") == 1 else 60)
    first, last = _time(entity, "frequency_start_time", 0), _time(entity, "frequency_end_time", 24 * 60 - 1)
    if step <= 0 or first > last:
        raise NeedsWork(f"{entity} has no valid interval, or its times go past midnight")
    hours: dict[str, list[int]] = {}
    for hour, times in groupby(range(first, last + 1, step), lambda time: time // 60):
        hours.setdefault(_listed([time % 60 for time in times], 60), []).append(hour)
    return [f"{minutes} {_listed(own, 24)}" for minutes, own in hours.items()]


def _listed(numbers: list[int], size: int) -> str:
    step = numbers[1] - numbers[0] if numbers[1:] else 0
    if len(numbers) < 3 or numbers != list(range(numbers[0], numbers[-1] + 1, step)):
        return ",".join(map(str, numbers))
    span = "*" if numbers[0] == 0 and numbers[-1] + step >= size else f"{numbers[0]}-{numbers[-1]}"
    return span + (f"/{step}" if step > 1 else "")


def _days(entity: Entity) -> str:
    occurs, days = entity.number("occurs"), [str(number) for number, day in enumerate(_DAYS) if entity.number(day) == 1]
    if occurs == _DAILY and entity.number("daily", 1) == 1:
        return "* * *"
    if occurs == _WEEKLY and entity.number("weekly", 1) == 1 and days:
        return f"* * {','.join(days)}"
    by_day = occurs == _MONTHLY and entity.number("monthly") == 0
    if by_day and entity.number("monthly_a_of_every_x_month", 1) == 1 and 1 <= entity.number("monthly_a_day") <= 31:
        return f"{entity.number('monthly_a_day')} * *"
    raise NeedsWork(f"{entity} leaves out days, weeks or months, or counts weekdays, in a way that is not carried over")
