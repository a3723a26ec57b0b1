"""The language's conversions, and the bounds on what a script may build."""

from __future__ import annotations

import math
import re
import sys
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import TYPE_CHECKING, TypeAlias

from engine.data.elements import is_element
from engine.data.stored import File, Records
from engine.data.value_types import type_of
from engine.data.values import MAX_DEPTH, Value, as_text, describe, is_decimal, quoted
from engine.errors import ScriptError
from engine.limits import Limits
from engine.script.strict import IS_STRICT, require_boolean, require_number

if TYPE_CHECKING:
    from decimal import Decimal

Number: TypeAlias = "int | float | Decimal"

EPOCH = datetime(1970, 1, 1)
CONTAINERS = frozenset({list, dict})
NUMERIC_PREFIX = re.compile(r"\s*([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)")
LARGEST_DIGITS = 308
LARGEST = int(sys.float_info.max)
_LARGEST_EXACT_FLOAT = 2.0**53
_NEEDS_QUOTES = re.compile(r'[,{}"\r\n]')


def kind_of(value: Value) -> str:
    return "an array" if isinstance(value, list | Records) else describe(value)


def too_large() -> ScriptError:
    return ScriptError(f"the number is too large; numbers end near 1e{LARGEST_DIGITS}")


def out_of_calendar() -> ScriptError:
    return ScriptError("the date would fall outside the years 1 to 9999; a number counts as seconds, not milliseconds")


def check_size(size: int, limits: Limits) -> None:
    if size > limits.value_size:
        raise ScriptError(
            f"the value would have more than {limits.value_size:,} characters or elements; "
            "build it in parts, or raise limits.value_size",
            kind="limit",
        )


def text_size(array: list[Value]) -> int:
    """The characters in all the elements of an array."""
    return sum(len(one) if isinstance(one, str) else text_size(one) if type(one) is list else 0 for one in array)


def is_number(value: Value) -> bool:
    return type(value) is int or isinstance(value, float) or is_decimal(value)


def tidy(number: Number) -> Number:
    """The result of arithmetic: an error if it is out of range, and an int if it is a whole float.

    A whole Decimal stays one, so that the next operation on it is exact too.
    """
    if isinstance(number, float):
        if -_LARGEST_EXACT_FLOAT <= number <= _LARGEST_EXACT_FLOAT:
            return int(number) if number.is_integer() else number
    elif not isinstance(number, int) and not number.is_finite():
        return tidy(float(number))
    if number > LARGEST or number < -LARGEST:
        raise too_large()
    return number


def number_in(text: str) -> Number:
    """The longest number that the text starts with, or 0. In a mapping, all of it has to be one."""
    if text.isdigit() and text.isascii() and len(text) <= LARGEST_DIGITS:
        return int(text)
    # Up to fifteen digits, a float is exact enough to tell whether the number is whole.
    if len(text) <= 16 and text.replace(".", "", 1).isdigit() and text.isascii():
        number = float(text)
        return int(number) if number.is_integer() else number
    if IS_STRICT.get():
        require_number(text)
    match = NUMERIC_PREFIX.match(text)
    if match is None:
        return 0
    whole, _, fraction = match[1].partition(".")
    if not fraction.strip("0") and len(whole) <= LARGEST_DIGITS and whole.lstrip("+-").isdigit():
        return int(whole)
    return tidy(float(match[1]))


def to_number(value: Value) -> Number:
    if isinstance(value, str):
        return number_in(value)
    if type(value) is int or isinstance(value, float):
        return value
    if value is None or isinstance(value, bool):
        return int(value or 0)
    if is_decimal(value):
        return value if value.is_finite() else float(value)
    if isinstance(value, date):
        return tidy((in_utc(value) - EPOCH).total_seconds())
    if isinstance(value, time):
        return tidy(value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6)
    raise ScriptError(f"expected a number but got {kind_of(value)}")


def to_int(value: Value) -> int:
    if type(value) is int:
        return value
    number = number_in(value) if type(value) is str else tidy(to_number(value))
    if number != number:
        raise ScriptError("expected a number but got NaN")
    return int(number)


def to_float(value: Value) -> float:
    return float(to_number(value))


def to_bool(value: Value) -> bool:
    """True for a number other than 0, for "true" and "t", and for text that starts with such a number."""
    if value is True or value is False:
        return value
    if isinstance(value, str):
        if IS_STRICT.get():
            require_boolean(value)
        match = NUMERIC_PREFIX.match(value)
        return float(match[1]) != 0 if match else value.lower() in ("true", "t")
    if value is None or is_number(value):
        return bool(value)
    advice = "test Length(x) > 0, or compare with Equal(a, b)" if type(value) in CONTAINERS else "test !IsNull(x)"
    raise ScriptError(f"{kind_of(value)} is neither true nor false; {advice}")


def to_text(value: Value) -> str:
    """What `String` gives: null is empty, booleans are 1 and 0, and arrays are written in braces."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 1e21:
            return str(int(value))
        # Fifteen digits are all reliable, so 0.1 + 0.2 reads 0.3.
        text = "NaN" if math.isnan(value) else f"{value:.15g}"
        return as_text(float(text)) if "e-" in text else text
    if isinstance(value, list):
        return "{" + ",".join(map(_element_text, value)) + "}"
    if isinstance(value, dict):
        return "[" + ",".join([f'{key}=>"{to_text(value[key])}"' for key in sorted(value)]) + "]"
    if isinstance(value, bytes):
        return value.hex() if 0 in value else value.decode(errors="replace")
    if isinstance(value, datetime):
        return in_utc(value).isoformat(" ", "milliseconds" if value.microsecond else "seconds")
    if is_decimal(value):
        return f"{value:f}" if abs(value.adjusted()) <= LARGEST_DIGITS else str(value)
    if isinstance(value, File | Records):
        return as_text(value) if isinstance(value, File) else to_text(value.whole())
    return value_type.show(value) if (value_type := type_of(value)) else str(value)


def _element_text(element: Value) -> str:
    text = to_text(element)
    return csv_quoted(text) if type(element) not in CONTAINERS and _NEEDS_QUOTES.search(text) else text


def csv_quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def to_bytes(value: Value) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, File):
        return value.whole()
    try:
        return to_text(value).encode()
    except UnicodeEncodeError as error:
        raise ScriptError(f"the text has half a character (a lone surrogate) at position {error.start}") from None


def from_hex(digits: str) -> bytes:
    if len(digits) % 2 or re.search("[^0-9a-fA-F]", digits):
        raise ScriptError(f"{quoted(digits)} is not hex; each byte needs two of the digits 0-9 and a-f")
    return bytes.fromhex(digits)


def to_array(value: Value) -> list[Value]:
    if isinstance(value, list):
        return value
    if value is None:
        return []
    if is_element(value):
        return [value]
    if isinstance(value, Records):
        return value.whole()
    raise ScriptError(f"expected an array but got {kind_of(value)}")


def to_dictionary(value: Value) -> dict[str, Value]:
    if isinstance(value, dict):
        return value
    if value is None:
        return {}
    raise ScriptError(f"expected a dictionary but got {kind_of(value)}")


def to_key(value: Value) -> str:
    if value is None or type(value) in CONTAINERS:
        raise ScriptError(f"a dictionary key cannot be {kind_of(value)}; use text or a number")
    # A name from a row or an XML element would make the new dictionary count as one.
    return str(to_text(value))


def in_utc(moment: date) -> datetime:
    """A date as scripts read it: in UTC, without a zone."""
    if not isinstance(moment, datetime):
        return datetime(moment.year, moment.month, moment.day)
    offset = moment.utcoffset()
    return moment if offset is None else add_seconds(moment.replace(tzinfo=None), -offset.total_seconds())


def add_seconds(moment: datetime, seconds: float) -> datetime:
    try:
        return moment + timedelta(seconds=seconds)
    except (OverflowError, ValueError):
        raise out_of_calendar() from None


def moved_by(moment: date, seconds: float) -> datetime:
    """The time so many seconds later, in the same zone if it has one."""
    moved = add_seconds(in_utc(moment), seconds)
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        return moved
    try:
        return moved.replace(tzinfo=UTC).astimezone(moment.tzinfo)
    except OverflowError:
        raise out_of_calendar() from None


def to_date(value: Value) -> datetime:
    return in_utc(to_moment(value))


def to_moment(value: Value) -> datetime:
    """A date that keeps its zone, for a value that may leave the script. Unix seconds are in UTC."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else in_utc(value)
    if is_number(value):
        return add_seconds(EPOCH, float(value)).replace(tzinfo=UTC)
    if isinstance(value, time):
        return datetime.combine(EPOCH, value, tzinfo=None)
    if isinstance(value, str):
        from engine.script.date_text import read_date

        moment = read_date(value)
        # dateutil's own zone classes could not be stored. `in_utc` raises if the time in UTC is outside the calendar.
        offset, _ = moment.utcoffset(), in_utc(moment)
        return moment if offset is None else moment.replace(tzinfo=timezone(offset))
    raise ScriptError(f"expected a date but got {kind_of(value)}")


def too_deep() -> ScriptError:
    return ScriptError(f"arrays and dictionaries may nest {MAX_DEPTH} levels deep, and this would be deeper")
