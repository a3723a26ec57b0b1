"""The values that a run holds, and their JSON form.

A value is null, a boolean, a number (int, float or Decimal), text, bytes, a date or time, a list, or a dictionary
with text keys. Values are shared freely, so nobody changes one in place except through `Globals.edit`.
"""

import json
import math
import sys
from _json import encode_basestring, make_encoder
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NoReturn, TypeAlias

Value: TypeAlias = Any

MAX_DEPTH = 200
# Numbers beyond these powers of ten are written with an exponent, so that a short one cannot fill the memory.
_PLAIN_EXPONENTS = range(-400, 401)
_MAX_EXPONENT = 200_000


def read_number(text: str) -> Value:
    """A number with a point or an exponent: a float, or a Decimal if a float would round it. Raises ValueError."""
    # A float holds any fifteen digits.
    if len(text) <= 16 and "e" not in text and "E" not in text:
        return float(text)
    number = float(text)
    shortest = repr(number)
    if shortest == text:
        return number
    from decimal import Decimal, InvalidOperation

    with suppress(InvalidOperation):
        exact = Decimal(text)
        if exact == Decimal(shortest):
            return number
        if abs(exact.adjusted()) <= _MAX_EXPONENT:
            return exact
    raise ValueError(f"a number has an exponent beyond {_MAX_EXPONENT:,}")


def _decimal_text(number: Value) -> str:
    return f"{number:f}" if number.adjusted() in _PLAIN_EXPONENTS else str(number)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _scalar_to_json(value: Value) -> str:
    if isinstance(value, bytes):
        from base64 import b64encode

        return b64encode(value).decode()
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


class _NeedsCare(Exception):
    pass


def _give_up(value: Value) -> NoReturn:
    raise _NeedsCare


def json_writer(default: Callable[[Value], Value], *, allow_nan: bool = True) -> Callable[[Value], str]:
    """As a compact `JSONEncoder`, which would build this C encoder anew for each value: most of a small one's cost."""
    write = make_encoder(None, default, encode_basestring, None, ":", ",", False, False, allow_nan)
    return lambda value: "".join(write(value, 0))


_decode = json.JSONDecoder(parse_float=read_number, parse_constant=_refuse_constant).decode
_encode = json_writer(_give_up, allow_nan=False)


def from_json(text: str) -> Value:
    """Parse JSON, rounding no number. Raises ValueError with the place and the cause."""
    try:
        value = _decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels") from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(value):
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
    return value


def is_too_deep(value: Value) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(MAX_DEPTH):
        members = (member for part in level for member in (part.values() if isinstance(part, dict) else part))
        level = [member for member in members if isinstance(member, list | dict)]
        if not level:
            return False
    return True


def to_json(value: Value, indent: int | None = None) -> str:
    """JSON with real characters. Decimals keep every digit, dates are ISO text, bytes Base64, and NaN is null."""
    if indent is None:
        try:
            return _encode(value)
        except (_NeedsCare, ValueError):
            pass
    return _write(value, indent, 0)


def _write(value: Value, indent: int | None, level: int) -> str:
    if isinstance(value, dict):
        colon = ": " if indent else ":"
        members = [_encode(str(key)) + colon + _write(item, indent, level + 1) for key, item in value.items()]
        return _enclose("{}", members, indent, level)
    if isinstance(value, list | tuple):
        return _enclose("[]", [_write(item, indent, level + 1) for item in value], indent, level)
    if is_decimal(value):
        return _decimal_text(value) if value.is_finite() else "null"
    if isinstance(value, float) and not math.isfinite(value):
        return "null"
    return _encode(value if value is None or isinstance(value, str | int | float) else _scalar_to_json(value))


def _enclose(brackets: str, members: list[str], indent: int | None, level: int) -> str:
    if not indent or not members:
        return brackets[0] + ",".join(members) + brackets[1]
    outer = "\n" + " " * indent * level
    inner = outer + " " * indent
    return brackets[0] + inner + f",{inner}".join(members) + outer + brackets[1]


def is_decimal(value: Value) -> bool:
    # No Decimal exists before its module is imported, and most runs never need it.
    decimal = sys.modules.get("decimal")
    return decimal is not None and isinstance(value, decimal.Decimal)


def as_text(value: Value) -> str:
    """How a value reads inside a template, a log or a tool result: text as it is, null as nothing, data as JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bytes) or hasattr(value, "isoformat"):
        return _scalar_to_json(value)
    if isinstance(value, float) and hasattr(value, "written"):
        # A number from a project's file, such as 2.10, remembers how it was written.
        return str(value.written)
    if isinstance(value, float) and (0 < abs(value) < 1e-4 or 1e16 <= abs(value) < 1e21):
        from decimal import Decimal

        # Python would write these with an exponent.
        return _decimal_text(Decimal(repr(value)))
    return to_json(value)


def copy_value(value: Value) -> Value:
    """A copy that shares no list or dictionary with the original."""
    if type(value) is list:
        return [copy_value(item) for item in value]
    if type(value) is dict:
        return {key: copy_value(item) for key, item in value.items()}
    return value


def describe(value: Value) -> str:
    """The kind of a value, in words for an error message."""
    if value is None:
        return "null"
    if isinstance(value, bool):
        return "a boolean"
    if isinstance(value, int | float) or is_decimal(value):
        return "a number"
    for kind, words in ((str, "text"), (list, "a list"), (dict, "a dictionary"), (bytes, "binary data")):
        if isinstance(value, kind):
            return words
    return "a date" if hasattr(value, "isoformat") else f"a Python {type(value).__name__}"


def to_value(given: object, depth: int = 0) -> Value:
    """A Python object from outside as a value that shares nothing with it. Raises ValueError if it is not data."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
    if isinstance(given, int) and given.bit_length() > sys.float_info.max_exp:
        raise ValueError("a number is too large; numbers end near 1e308")
    if given is None or type(given) in (bool, int, float, str, bytes) or is_decimal(given):
        return given
    if isinstance(given, Mapping):
        return {as_text(to_value(key)): to_value(item, depth + 1) for key, item in given.items()}
    if isinstance(given, list | tuple):
        return [to_value(item, depth + 1) for item in given]
    if isinstance(given, Enum):
        return to_value(given.value, depth + 1)
    from datetime import date, time

    if isinstance(given, date | time):
        return given
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    for kind in (str, int, float):
        if isinstance(given, kind):
            return kind(given)
    raise ValueError(f"a {type(given).__name__} is not data; use text, numbers, dates, lists and dictionaries")
