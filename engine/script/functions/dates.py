"""Dates and times"""

from __future__ import annotations

from datetime import UTC, datetime, timedelta, tzinfo

from dateutil.relativedelta import relativedelta

from engine.data.values import Value, quoted
from engine.errors import ScriptError, suggest
from engine.script.date_text import find_zone, read_date, read_formatted, write_date
from engine.script.host import Host
from engine.script.signature import script_function
from engine.script.values import in_utc, out_of_calendar, to_date, to_moment, to_text

_UNITS = {
    "yyyy": relativedelta(years=1),
    "mm": relativedelta(months=1),
    "dd": relativedelta(days=1),
    "hh": relativedelta(hours=1),
    "mi": relativedelta(minutes=1),
    "ss": relativedelta(seconds=1),
    "zzz": relativedelta(microseconds=1000),
}


@script_function("Now")
def now(host: Host) -> datetime:
    """The time in UTC, in whole seconds. A resumed run gets the same answer again.

    Now() > Date("2020-01-01")  // true
    """
    return host.now().replace(microsecond=0)


@script_function("Now_")
def now_with_milliseconds(host: Host) -> datetime:
    """`Now` with milliseconds.

    Now_() > Date("2020-01-01")  // true
    """
    moment = host.now()
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


@script_function("FormatDate")
def format_date(date: datetime, format: str) -> str:
    """Writes a date in a format. `mm` is the month and `MM` the minute, so `yyyy-MM-dd` and `HH:mm` are errors.

    The codes are `yyyy` and `yy`; `mmmm` (July), `mmm` (Jul), `mm` and `m`; `dddd` (Friday), `ddd` (Fri), `dd` and
    `d`; `HH` and `H`, or `hh` and `h` with `AP`; `MM`, `SS`, and `zzz` for milliseconds. `YYYY`, `YY`, `DD`, `ss`,
    `Month`, `Mon` and `%Y %y %B %b %m %A %a %d %H %I %M %S %p` work too. Other words are kept as they are.

    FormatDate("2025-07-04 18:30:00", "ddd d mmm yyyy at h:MM AP")  // "Fri 4 Jul 2025 at 6:30 PM"
    FormatDate(86400, "yyyy-mm-ddTHH:MM:SS.zzzZ")  // "1970-01-02T00:00:00.000Z"
    """
    return write_date(date, format)


@script_function("CVTDate")
def convert_date(date: Value, from_format: str, to_format: str) -> str:
    """Reads text in one format and writes it in another, with the codes of `FormatDate`.

    A format may also be the name of a function such as `GeneralDate`. As the first, that reads what `Date` reads.

    CVTDate("2025-07-04", "GeneralDate", "ShortDate")  // "07/04/25"
    CVTDate("20250704", "yyyymmdd", "d mmmm yyyy")  // "4 July 2025"
    """
    is_text = isinstance(date, str | int)
    return write_date(read_formatted(to_text(date), from_format) if is_text else to_date(date), to_format)


@script_function("DateAdd")
def date_add(unit: str, count: int, date: Value) -> str:
    """Moves a date by units of `yyyy`, `mm`, `dd`, `hh`, `mi`, `ss` or `zzz`, and gives text.

    That is in UTC if the date has a zone. A day that the new month lacks becomes its last.

    DateAdd("mm", 1, "2025-01-31")  // "2025-02-28 00:00:00"
    """
    step = _UNITS.get("mi" if unit == "MM" else unit.lower())
    if step is None:
        raise ScriptError(f"unknown unit {quoted(unit)}{suggest(unit, _UNITS)}")
    try:
        # A day in a zone with summer time is not always 24 hours.
        is_calendar = unit != "MM" and unit.lower() in ("yyyy", "mm", "dd")
        return to_text((to_moment(date) if is_calendar else to_date(date)) + step * count)
    except (OverflowError, ValueError):
        raise out_of_calendar() from None


def _standard_offset(zone: tzinfo, wall_clock: datetime) -> timedelta:
    return (zone.utcoffset(wall_clock) or timedelta()) - (zone.dst(wall_clock) or timedelta())


def _move(date: Value, source: tzinfo, target: tzinfo, day_first: bool, ignore_summer_time: bool = False) -> datetime:
    moment = read_date(date, day_first) if isinstance(date, str) else date
    if not isinstance(moment, datetime):
        moment = to_date(moment)
    try:
        if not ignore_summer_time:
            return moment.replace(tzinfo=moment.tzinfo or source).astimezone(target).replace(tzinfo=None)
        utc = in_utc(moment) if moment.tzinfo else moment - _standard_offset(source, moment)
        return utc + _standard_offset(target, utc)
    except OverflowError:
        raise out_of_calendar() from None


@script_function("ConvertTimeZone")
def convert_time_zone(
    date: Value, from_zone: str, to_zone: str, day_first: bool = False, ignore_summer_time: bool = False
) -> str:
    """What the clocks of one zone show when those of another show this date, as text.

    A zone is a name such as `Europe/Berlin`, an offset such as `UTC-8:00`, or a common abbreviation, which stands
    for its region: `PST` follows summer time. Letter case counts. An offset in the date itself overrides `from_zone`.

    ConvertTimeZone("2025-07-04 12:00", "Europe/Berlin", "PST")  // "2025-07-04 03:00:00"
    ConvertTimeZone("04/07/2025 12:00", "UTC", "Europe/Berlin", true, true)  // "2025-07-04 13:00:00"
    """
    return to_text(_move(date, find_zone(from_zone), find_zone(to_zone), day_first, ignore_summer_time))


@script_function("GetUTCFormattedDate")
def get_utc_formatted_date(date: Value, zone: str, day_first: bool = False) -> str:
    """The day in UTC when the zone's clocks show this date.

    GetUTCFormattedDate("2025-07-04 03:00", "Asia/Tokyo")  // "2025-07-03"
    """
    return write_date(_move(date, find_zone(zone), UTC, day_first), "yyyy-mm-dd")


@script_function("GetUTCFormattedDateTime")
def get_utc_formatted_date_time(date: Value, zone: str, day_first: bool = False) -> str:
    """`GetUTCFormattedDate` with the time, in ISO 8601.

    GetUTCFormattedDateTime("2025-07-04 03:00", "Asia/Tokyo")  // "2025-07-03T18:00:00Z"
    """
    return write_date(_move(date, find_zone(zone), UTC, day_first), "yyyy-mm-ddTHH:MM:SSZ")


@script_function("DayOfMonth")
def day_of_month(date: datetime) -> int:
    """The day, from 1 to 31.

    DayOfMonth("2025-07-04")  // 4
    """
    return date.day


@script_function("DayOfWeek")
def day_of_week(date: datetime) -> int:
    """The weekday, from 0 for Sunday to 6 for Saturday.

    DayOfWeek("2025-07-06")  // 0
    """
    return date.isoweekday() % 7


@script_function("MonthOfYear")
def month_of_year(date: datetime) -> int:
    """The month, from 1 to 12.

    MonthOfYear("2025-07-04")  // 7
    """
    return date.month


@script_function("LastDayOfMonth")
def last_day_of_month(date: Value) -> datetime:
    """The date moved to the last day of its month.

    DayOfMonth(LastDayOfMonth("2100-02-01"))  // 28
    """
    moment = to_moment(date)
    return (in_utc(moment) + relativedelta(day=31)).replace(tzinfo=moment.tzinfo and UTC)


@script_function("GeneralDate")
def general_date(date: datetime) -> str:
    """The date and time in the US style.

    GeneralDate("2025-07-04 18:30:00")  // "07/04/2025 06:30:00 PM"
    """
    return write_date(date, "GeneralDate")


@script_function("LongDate")
def long_date(date: datetime) -> str:
    """The date with the weekday and month in full.

    LongDate("2025-07-14")  // "Monday, July 14, 2025"
    """
    return write_date(date, "LongDate")


@script_function("MediumDate")
def medium_date(date: datetime) -> str:
    """The date with the month in three letters.

    MediumDate("2025-07-04")  // "04-Jul-25"
    """
    return write_date(date, "MediumDate")


@script_function("ShortDate")
def short_date(date: datetime) -> str:
    """The date in numbers, month first.

    ShortDate("2025-07-04")  // "07/04/25"
    """
    return write_date(date, "ShortDate")


@script_function("LongTime")
def long_time(date: datetime) -> str:
    """The time on a 12-hour clock, with seconds.

    LongTime("2025-07-04 00:30:15")  // "12:30:15 AM"
    """
    return write_date(date, "LongTime")


@script_function("MediumTime")
def medium_time(date: datetime) -> str:
    """The time on a 12-hour clock.

    MediumTime("2025-07-04 18:30:15")  // "06:30 PM"
    """
    return write_date(date, "MediumTime")


@script_function("ShortTime")
def short_time(date: datetime) -> str:
    """The time on a 24-hour clock.

    ShortTime("2025-07-04 18:30:15")  // "18:30"
    """
    return write_date(date, "ShortTime")
