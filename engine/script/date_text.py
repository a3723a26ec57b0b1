"""Dates from text and to text, and time zones by name. Month and day names are English whatever the locale."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

from engine.data.values import quoted
from engine.errors import ScriptError, suggest

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_LONGEST_DATE = 100
_TIME = r"(?i)[0-9]{1,2}:[0-9:.]+(?: ?(?:[ap]m ?)?[-+][0-9:]{2,5}\b(?![-/.]))?|[0-9]{1,2} ?(?:[ap]\.?m\b|h[0-9ms]*)"

# As a zone, an abbreviation means its region, with summer time. Inside a date, it means its usual offset in hours.
_ABBREVIATIONS: dict[str, dict[str, float]] = {
    "America/New_York": {"EST": -5, "EDT": -4},
    "America/Chicago": {"CST": -6, "CDT": -5},
    "America/Denver": {"MST": -7, "MDT": -6},
    "America/Los_Angeles": {"PST": -8, "PDT": -7},
    "America/Anchorage": {"AKST": -9, "AKDT": -8},
    "Pacific/Honolulu": {"HST": -10},
    "Europe/London": {"BST": 1},
    "Europe/Paris": {"CET": 1, "CEST": 2},
    "Europe/Athens": {"EET": 2, "EEST": 3},
    "Asia/Kolkata": {"IST": 5.5},
    "Asia/Tokyo": {"JST": 9},
    "Australia/Sydney": {"AEST": 10, "AEDT": 11},
    "Pacific/Auckland": {"NZST": 12, "NZDT": 13},
}
_REGIONS = {name: region for region, names in _ABBREVIATIONS.items() for name in names}
_HOURS = {name: hours for names in _ABBREVIATIONS.values() for name, hours in names.items()}
_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])([01]?[0-9]|2[0-3])(?::?([0-5][0-9]))?")


@cache
def _zone_names() -> set[str]:
    from zoneinfo import available_timezones

    return available_timezones() - {"localtime"}


def find_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    if offset := _OFFSET.fullmatch(name):
        distance = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-distance if offset[1] == "-" else distance)
    # Checking the list keeps names case-sensitive on every file system, and away from other files.
    if name not in _REGIONS and name not in _zone_names():
        advice = suggest(name, _zone_names()) or '; write it like "Europe/Berlin", "UTC-8:00" or "PST"'
        raise ScriptError(f"unknown time zone {quoted(name)}{advice}")
    return ZoneInfo(_REGIONS.get(name, name))


def read_date(text: str, day_first: bool = False) -> datetime:
    """The date in the text, with a zone if the text has one. The order of day and month never depends on the text."""
    text = text.strip()
    if text[4:5] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    try:
        moment = _read_freely(text, day_first)
    except (ValueError, ArithmeticError):
        advice = 'write it like "2025-03-31 14:05:00", or give its format to CVTDate'
        raise ScriptError(f"{quoted(text)} is not a date; {advice}") from None
    if not _is_in_order(text, moment, day_first):
        order, example = ("day", "mm/dd/yyyy") if day_first else ("month", "dd/mm/yyyy")
        if mark := re.search("[/.-]", text):
            example = example.replace("/", mark[0])
        advice = f'give its format to CVTDate, as in CVTDate(text, "{example}", "yyyy-mm-dd")'
        raise ScriptError(f"{quoted(text)} is not a date with the {order} first; {advice}")
    return moment


def _date_numbers(text: str) -> list[str]:
    return re.findall("[0-9]+", re.sub(_TIME, " ", text))


def _starts_with_year(text: str) -> bool:
    return any(len(first) in (4, 8, 12, 14) for first in _date_numbers(text)[:1])


def _is_in_order(text: str, moment: datetime, day_first: bool) -> bool:
    """Where numbers do not fit the order that it was told, dateutil tries another."""
    numbers = _date_numbers(text)
    if not numbers or any(month[:3].lower() in text.lower() for month in _MONTHS):
        return True
    if _starts_with_year(text):
        return moment.month == int(numbers[0][4:6] or numbers[1][:2])
    return int(numbers[0][:2]) == (moment.day if day_first else moment.month)


def _read_freely(text: str, day_first: bool) -> datetime:
    from dateutil.parser import parse, parserinfo

    class FixedCentury(parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year > 99 else _full_year(year)

    if len(text) > _LONGEST_DATE:
        raise ValueError(text)
    # dateutil reads GMT+2 as POSIX does, two hours behind, and would take 2025/03/04 for the third of April.
    text = re.sub(r"(?:UTC|GMT)(?=[-+][0-9])", "", text)
    names = FixedCentury(dayfirst=day_first and not _starts_with_year(text))
    # It also fills what is missing from a default: two defaults show whether anything was.
    first, second = (
        parse(text, names, default=default, tzinfos=_zone_in_date)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if first != second:
        raise ValueError(text)
    return first


def _zone_in_date(name: str | None, seconds: int | None) -> tzinfo | None:
    if seconds is not None:
        return timezone(timedelta(seconds=seconds))
    if name and name not in _HOURS:
        raise ValueError(name)
    return timezone(timedelta(hours=_HOURS[name])) if name else None


def _full_year(two_digits: int) -> int:
    return two_digits + (2000 if two_digits < 69 else 1900)


def _hour_of_twelve(moment: datetime) -> int:
    return (moment.hour - 1) % 12 + 1


_NAME, _ONE_OR_TWO = "[A-Za-z]+", "[0-9]{1,2}"
# Each format code with its synonyms: the field that it reads, the text that it matches, and how it is written.
_MEANINGS: dict[str, tuple[str, str, Callable[[datetime], object]]] = {
    "yyyy YYYY %Y": ("year", "[0-9]{4}", lambda moment: f"{moment.year:04}"),
    "yy YY %y": ("short_year", "[0-9]{2}", lambda moment: f"{moment.year % 100:02}"),
    "mmmm Month %B": ("month_name", _NAME, lambda moment: _MONTHS[moment.month - 1]),
    "mmm Mon %b": ("month_name", "[A-Za-z]{3}", lambda moment: _MONTHS[moment.month - 1][:3]),
    "mm %m": ("month", _ONE_OR_TWO, lambda moment: f"{moment.month:02}"),
    "m": ("month", _ONE_OR_TWO, lambda moment: moment.month),
    "dddd %A": ("weekday", _NAME, lambda moment: _DAYS[moment.weekday()]),
    "ddd %a": ("weekday", "[A-Za-z]{3}", lambda moment: _DAYS[moment.weekday()][:3]),
    "dd DD %d": ("day", _ONE_OR_TWO, lambda moment: f"{moment.day:02}"),
    "d": ("day", _ONE_OR_TWO, lambda moment: moment.day),
    "HH %H": ("hour", _ONE_OR_TWO, lambda moment: f"{moment.hour:02}"),
    "H": ("hour", _ONE_OR_TWO, lambda moment: moment.hour),
    "hh %I": ("hour", _ONE_OR_TWO, lambda moment: f"{_hour_of_twelve(moment):02}"),
    "h": ("hour", _ONE_OR_TWO, _hour_of_twelve),
    "MM %M": ("minute", _ONE_OR_TWO, lambda moment: f"{moment.minute:02}"),
    "SS ss %S": ("second", _ONE_OR_TWO, lambda moment: f"{moment.second:02}"),
    "zzz": ("fraction", "[0-9]{1,9}", lambda moment: f"{moment.microsecond // 1000:03}"),
    "AP %p": ("half", "[AaPp][Mm]", lambda moment: "AM" if moment.hour < 12 else "PM"),
}
_NAMED_FORMATS = {
    "generaldate": "mm/dd/yyyy hh:MM:SS AP",
    "longdate": "dddd, mmmm dd, yyyy",
    "mediumdate": "dd-mmm-yy",
    "shortdate": "mm/dd/yy",
    "longtime": "hh:MM:SS AP",
    "mediumtime": "hh:MM AP",
    "shorttime": "HH:MM",
}
_CODES = {code: meaning for codes, meaning in _MEANINGS.items() for code in codes.split()}
_CODE = "|".join(sorted(_CODES, key=len, reverse=True))


@lru_cache(maxsize=128)
def _split_format(pattern: str) -> list[tuple[bool, str]]:
    """The parts of a format, each marked if it is a code. A word that is not made of codes is ordinary text."""
    parts = []
    for word in re.findall(r"%.|[A-Za-z]+|.", pattern, re.DOTALL):
        pieces = re.findall(f"{_CODE}|.", word, re.DOTALL)
        if all(piece in _CODES or piece in "TZ" for piece in pieces):
            parts += [(piece in _CODES, piece) for piece in pieces]
        else:
            parts.append((False, "%" if word == "%%" else word))
    _refuse_other_convention(pattern, parts)
    return parts


def _refuse_other_convention(pattern: str, parts: list[tuple[bool, str]]) -> None:
    """Java, .NET and others have MM and mm the other way round, which would give a wrong date without an error."""
    letters = {"year": "D", "short_year": "D", "day": "D", "hour": "H"}
    outline = "".join(
        part if part in ("MM", "mm", "MMM", *"-/.: ") else letters.get(_CODES[part][0], "?") if is_code else "?"
        for is_code, part in parts
    )
    if re.search(r"D[-/.]?MM|(?<!H)(?<!H.)MM[-/.]?D|MMM|H:?mm", outline):
        advice = 'mm is the month (mmm its name) and MM the minute, as in "yyyy-mm-dd HH:MM:SS"'
        raise ScriptError(f"the format {quoted(pattern)} mixes up month and minute; {advice}")


def write_date(moment: datetime, pattern: str) -> str:
    pattern = _NAMED_FORMATS.get(pattern.lower(), pattern)
    return "".join([str(_CODES[part][2](moment)) if is_code else part for is_code, part in _split_format(pattern)])


def read_formatted(text: str, pattern: str) -> datetime:
    # Real projects misspell GeneralDate, and Jitterbit takes that too.
    if pattern.lower() in _NAMED_FORMATS or re.fullmatch(r"(?i)general\w*date", pattern):
        return read_date(text)
    parts = _split_format(pattern)
    fields = [_CODES[part][0] for is_code, part in parts if is_code]
    if len(set(fields)) < len(fields):
        raise ScriptError(f"the format {quoted(pattern)} has a field twice; mm is the month and MM the minute")
    expression = "".join(f"({_CODES[part][1]})" if is_code else re.escape(part) for is_code, part in parts)
    if re.search(r"[md][/.-]yyyy", pattern):
        # As in CVTDate(ShortDate(...), "mm/dd/yyyy", ...). After day and month, two digits can only be a year.
        expression = expression.replace("([0-9]{4})", "([0-9]{4}|[0-9]{2})")
    # A format for the date alone also reads text that goes on with a time.
    match = re.fullmatch(expression + "(?:[ T][0-9]{1,2}:.*)?", text.strip())
    try:
        if match is None:
            raise ValueError("mm is the month and MM the minute")
        return _assemble(dict(zip(fields, match.groups(), strict=True)))
    except ValueError as error:
        raise ScriptError(f"{quoted(text)} is not a date of the form {quoted(pattern)}: {error}") from None


def _assemble(found: dict[str, str]) -> datetime:
    digits = found.get("short_year") or found.get("year", "1970")
    year = _full_year(int(digits)) if len(digits) == 2 else int(digits)
    month, hour = int(found.get("month", 1)), int(found.get("hour", 0))
    if name := found.get("month_name"):
        month = next((number for number, full in enumerate(_MONTHS, 1) if name.title() in (full, full[:3])), 0)
    if "half" in found:
        hour = hour % 12 + (12 if found["half"].upper() == "PM" else 0)
    minute, second = int(found.get("minute", 0)), int(found.get("second", 0))
    microsecond = int(found.get("fraction", "").ljust(6, "0")[:6])
    return datetime(year, month, int(found.get("day", 1)), hour, minute, second, microsecond)
