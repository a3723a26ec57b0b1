"""The times that `since` and `until` take."""

from __future__ import annotations

import re
import time
from datetime import date, datetime, timedelta

from engine.errors import UsageError, did_you_mean, nearest

_UNIT_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_UNITS = {short: name for name in _UNIT_SECONDS for short in (name, name[:-1], name[0])}
_UNITS |= {"sec": "seconds", "min": "minutes", "hr": "hours"}
_AMOUNT = r"(\d{1,9}(?:\.\d+)?) ?([a-z]+) ?"
_DAYS_AGO = {"today": 0, "yesterday": 1}
_EXAMPLES = "write it as 30m, 2h, 7d, today, yesterday, 2026-03-01 or 2026-03-01T14:30"


def read_span(since: str | date | None, until: str | date | None) -> tuple[float | None, float | None]:
    """In Unix seconds. A time without a zone is local, and a day is included whole."""
    start = _read("since", since, is_end=False) if since else None
    end = _read("until", until, is_end=True) if until else None
    if start is not None and end is not None and start > end:
        raise UsageError(f'"since" ({since}) is later than "until" ({until}); swap them')
    return start, end


def _read(name: str, given: str | date, *, is_end: bool) -> float:
    try:
        moment = _parse(given.strip().lower()) if isinstance(given, str) else given
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment + timedelta(days=is_end), datetime.min.time())
        return moment.timestamp()
    except (ValueError, OverflowError, OSError, TypeError) as error:
        raise UsageError(f'"{name}" is no time: "{given}"{_hint(str(given).strip().lower(), error)}') from None


def _parse(text: str) -> date:
    day, _, clock = text.partition(" ")
    if text == "now":
        return datetime.now().astimezone()
    if day in _DAYS_AGO:
        day = (date.fromtimestamp(time.time()) - timedelta(days=_DAYS_AGO[day])).isoformat()
        text = f"{day} {clock}".strip()
    span = text.removesuffix(" ago")
    if re.fullmatch(f"(?:{_AMOUNT})+", span) and all(unit in _UNITS for _, unit in re.findall(_AMOUNT, span)):
        seconds = sum(float(count) * _UNIT_SECONDS[_UNITS[unit]] for count, unit in re.findall(_AMOUNT, span))
        return datetime.fromtimestamp(max(time.time() - seconds, 0)).astimezone()
    return date.fromisoformat(text) if len(text) <= len("2026-03-01") else datetime.fromisoformat(text.upper())


def _hint(text: str, error: Exception) -> str:
    amount = re.fullmatch(_AMOUNT, text)
    if amount and (unit := nearest(amount[2], _UNIT_SECONDS)):
        return did_you_mean(text, f"{amount[1]} {unit}")
    if word := nearest(text, [*_DAYS_AGO, "now"]):
        return did_you_mean(text, word)
    is_out_of_range = "must be in" in str(error) or "out of range" in str(error)
    return f" ({error})" * is_out_of_range + f"; {_EXAMPLES}"
