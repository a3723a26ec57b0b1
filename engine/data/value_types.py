"""The types of value that JSON lacks. To add one, add a row to `VALUE_TYPES`.

JSON output, templates, messages, the store, test files, secret masking and scripts all handle JSON's own types
themselves, and look up any other value with `type_of`. A row names its class as text, so that a run which meets
no decimal does not pay for the import.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import date, datetime, time
from functools import lru_cache
from operator import methodcaller
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from decimal import Decimal

# Numbers beyond these powers of ten are written with an exponent, so that a short one cannot fill the memory.
_PLAIN_EXPONENTS = range(-400, 401)


class ValueType(NamedTuple):
    # The module and name of its class. Subclasses count too.
    python_class: str
    # Its name in the store and, after a "$", in test files. A released tag never changes its meaning.
    tag: str
    # What error messages call it.
    description: str
    # How a test file would write one, for error messages.
    example: str
    # The text that JSON, templates and logs show. It need not be possible to read it back.
    show: Callable[[Any], str]
    # The text that is kept under the tag, which loses nothing, and the way back from that text.
    write: Callable[[Any], str]
    read: Callable[[str], Any]
    # Whether JSON has the shown text as a number, without quotes.
    is_number: bool = False
    # Whether the written text is searched for secrets.
    may_hold_secrets: bool = False


def decimal_text(number: Decimal) -> str:
    if not number.is_finite():
        return "null"
    return f"{number:f}" if number.adjusted() in _PLAIN_EXPONENTS else str(number)


def _base64(data: bytes) -> str:
    from base64 import b64encode

    return b64encode(data).decode()


def _write_datetime(moment: datetime) -> str:
    """With the name of its zone in brackets, as in RFC 9557. The offset tells apart the hours that occur twice."""
    zone = getattr(moment.tzinfo, "key", None)
    return f"{moment.isoformat()}[{zone}]" if zone else moment.isoformat()


def _read_datetime(text: str) -> datetime:
    """Raises ValueError."""
    written, _, zone = text.removesuffix("]").partition("[")
    moment = datetime.fromisoformat(written)
    if not zone:
        return moment
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        first = moment.replace(tzinfo=ZoneInfo(zone))
    except ZoneInfoNotFoundError:
        raise ValueError(f'this machine knows no time zone "{zone}"') from None
    if moment.tzinfo is None:
        return first
    same = [one for one in (first, first.replace(fold=1)) if one.utcoffset() == moment.utcoffset()]
    # Neither has the written offset if the zone's rules have changed since.
    return same[0] if same else moment.astimezone(first.tzinfo)


def _read_decimal(text: str) -> Decimal:
    from decimal import Decimal

    return Decimal(text)


_iso = methodcaller("isoformat")
VALUE_TYPES = (
    ValueType("datetime.date", "date", "a date", "2026-03-01", _iso, _iso, date.fromisoformat),
    ValueType("datetime.datetime", "datetime", "a date", "2026-03-01T09:30:00", _iso, _write_datetime, _read_datetime),
    ValueType("datetime.time", "time", "a date", "09:30:00", _iso, _iso, time.fromisoformat),
    ValueType("decimal.Decimal", "decimal", "a number", '"19.90"', decimal_text, str, _read_decimal, is_number=True),
    ValueType(
        "builtins.bytes",
        "bytes",
        "binary data",
        "AAEC",
        show=_base64,
        write=lambda data: data.decode(errors="surrogateescape"),
        read=lambda text: text.encode(errors="surrogateescape"),
        may_hold_secrets=True,
    ),
)


def type_of(value: object) -> ValueType | None:
    """None for JSON's own types, and for an object that is no value."""
    cls: type = type(value)
    return _type_of_class(cls)


@lru_cache(maxsize=256)
def _type_of_class(cls: type) -> ValueType | None:
    names = (f"{base.__module__}.{base.__name__}" for base in cls.__mro__)
    return next((row for name in names for row in VALUE_TYPES if row.python_class == name), None)
