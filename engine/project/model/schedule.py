"""The `schedule` of an operation, and the times at which it is due."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from heapq import merge
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationInfo, WrapValidator

from engine.errors import suggest
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.settings import Settings

_DAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_DAY_RANGE = rf"({'|'.join(_DAYS)}|[0-7])-({'|'.join(_DAYS)}|[0-7])(?:/0*([1-9][0-9]?))?"
# How many values each field of a cron line has, and advice for a step that is longer than that.
_CRON_FIELDS = {
    "minute": (60, 'use the hours, as in "0 */2 * * *", or list the minutes'),
    "hour": (24, 'use the days, as in "0 0 */2 * *", or list the hours'),
    "day of month": (31, 'use the months, as in "0 0 1 */2 *", or list the days'),
    "month": (12, "list the months"),
    "day of week": (7, 'use days of the month, as in "0 0 1,15 * *"'),
}
_BETWEEN_LINES = " and "
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


def _read_lines(written: Any, as_text: Callable[[Any], str], info: ValidationInfo) -> str:
    """One text, which is how the store keeps a schedule."""
    if written == []:
        raise ValueError("should have at least one line")
    lines = written if isinstance(written, list) else [written]
    return _BETWEEN_LINES.join(_read_cron(line, as_text, info) for line in lines)


def cron_lines(cron: str) -> list[str]:
    return cron.split(_BETWEEN_LINES)


def _read_cron(written: Any, as_text: Callable[[Any], str], info: ValidationInfo) -> str:
    """The line as cronsim reads it. This wraps pydantic's own check, which drops the text's position."""
    from cronsim import CronSim, CronSimError

    text = _NICKNAMES.get(as_text(written), written)
    form = 'write minute, hour, day of month, month and day of week, such as "0 2 * * *"'
    if len(fields := text.split()) != 5:
        raise ValueError(f"should have 5 fields, not {len(fields)}; {form}")
    *others, weekdays = fields
    if (listed := ",".join(map(_through_sunday, weekdays.split(",")))) != weekdays:
        text = " ".join([*others, listed])
    try:
        if next(CronSim(text, datetime.now(UTC)), None) is None:
            raise ValueError(f"names a day that never comes: {show(text)}")
    except CronSimError as error:
        raise ValueError(f"has a {str(error).lower()} in {show(written)}; {form}") from None
    for field, (name, (length, advice)) in zip(fields, _CRON_FIELDS.items(), strict=True):
        for step in re.findall(r"/([0-9]+)", field):
            if int(step) > length and isinstance(loading := info.context, Loading):
                what = f'"cron" has the step {step} for the {name}, but the count starts again after {length}'
                loading.mistake(loading.where(written), f"{what}; {advice}")
    return str(text)


def _through_sunday(term: str) -> str:
    """Turn a range such as FRI-MON into a list of days, because cronsim's ranges cannot wrap past Saturday."""
    found = re.fullmatch(_DAY_RANGE, term.upper())
    if not found:
        return term
    first, last = (_DAYS.index(day) if day in _DAYS else int(day) for day in found.group(1, 2))
    if first <= last:
        return term
    days = range(first, last + len(_DAYS) + 1, int(found[3] or 1))
    return ",".join(_DAYS[day % len(_DAYS)] for day in days)


def _zone(name: str) -> str:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = available_timezones()
        city = next((zone for zone in sorted(zones) if zone.lower().endswith("/" + name.lower().replace(" ", "_"))), "")
        hint = suggest(city or name, zones) or '; use a name such as "Europe/Berlin" or "UTC"'
        raise ValueError(f"names the unknown zone {show(name)}" + hint) from None
    return str(name)


class Schedule(Settings):
    shorthand = "cron"

    cron: Annotated[str, WrapValidator(_read_lines, json_schema_input_type=str | list[str])] = Field(
        description="Minute, hour, day of month, month and day of week, such as `0 2 * * *`. Or a list of such lines."
    )
    timezone: Annotated[str, AfterValidator(_zone)] = Field(
        "UTC", description="The zone of those times, such as `Europe/Berlin`."
    )
    catch_up: bool = Field(True, description="Whether the latest due time runs late, if it came while nothing was up.")

    def due_times(self, after: datetime) -> Iterator[datetime]:
        """The times that are due after this one, in the schedule's zone."""
        from zoneinfo import ZoneInfo

        from cronsim import CronSim

        # Started inside an hour that the clocks repeat, cronsim gives times of that hour's first pass.
        start = (after.astimezone(UTC) - timedelta(hours=3)).astimezone(ZoneInfo(self.timezone))
        latest = after.timestamp()
        for time in merge(*(CronSim(line, start) for line in cron_lines(self.cron)), key=datetime.timestamp):
            if time.timestamp() > latest:
                latest = time.timestamp()
                yield time
