"""The values that a run holds, and their JSON form.

A value is null, a boolean, an int, a float, text, a list, a dictionary with text keys, a `Stored` value,
or of a type in `value_types`.
Values are shared freely, so nobody changes one in place except through `Globals.edit`.
"""

import json
import sys
from _json import encode_basestring, make_encoder
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from typing import Any, NoReturn, TypeAlias

from engine.data.stored import File, Records, Stored
from engine.data.value_types import decimal_text, type_of

Value: TypeAlias = Any
Json: TypeAlias = dict[str, Value]

MAX_DEPTH = 200
_TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"
_MAX_EXPONENT = 200_000


class _BadNumber(ValueError):
    """Tells our own refusals from Python's."""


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
    raise _BadNumber(f"a number has an exponent beyond {_MAX_EXPONENT:,}")


def _refuse_constant(name: str) -> NoReturn:
    raise _BadNumber(f"{name} is not a JSON number")


class NotPlainJson(Exception):
    """A writer whose `default` is `refuse_other_types` has met a type that JSON lacks."""


def refuse_other_types(value: Value) -> NoReturn:
    raise NotPlainJson


def json_writer(default: Callable[[Value], Value], *, allow_nan: bool = True) -> Callable[[Value], str]:
    """Writes compact JSON. `JSONEncoder` rebuilds this C encoder for each value, which dominates for a small one."""
    write = make_encoder(None, default, encode_basestring, None, ":", ",", False, False, allow_nan)
    return lambda value: "".join(write(value, 0))


_decode = json.JSONDecoder(parse_float=read_number, parse_constant=_refuse_constant).decode
_encode = json_writer(refuse_other_types, allow_nan=False)


def from_json(text: str) -> Value:
    """Parse JSON, rounding no number. Raises ValueError with the place and the cause."""
    try:
        value = _decode(text.removeprefix("\ufeff"))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except (json.JSONDecodeError, _BadNumber):
        raise
    except ValueError:
        # Python's own words are advice to programmers.
        raise ValueError(f"a number has more than {sys.get_int_max_str_digits():,} digits") from None
    if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(value):
        raise ValueError(_TOO_DEEP)
    return value


def json_or_text(text: str) -> Value:
    """For a typed value whose type nothing declares."""
    try:
        return from_json(text)
    except ValueError:
        return text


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
    try:
        if not indent:
            return _encode(value)
        return json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False, default=refuse_other_types)
    except (NotPlainJson, ValueError):
        # The standard library cannot write a number from its digits, or NaN as null. simplejson is slow to import.
        import simplejson

    def convert(other: Value) -> Value:
        if isinstance(other, File | Records):
            return other.members if isinstance(other, File) else other.whole()
        if (value_type := type_of(other)) is None:
            return str(other)
        return simplejson.RawJSON(value_type.show(other)) if value_type.is_number else value_type.show(other)

    text: str = simplejson.dumps(
        value,
        indent=indent or None,
        separators=(",", ": " if indent else ":"),
        ensure_ascii=False,
        ignore_nan=True,
        default=convert,
        # These leave decimals and bytes to `convert`, and write a named tuple as a list.
        use_decimal=False,
        encoding=None,
        namedtuple_as_object=False,
    )
    return text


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
    if value_type := type_of(value):
        return value_type.show(value)
    if type(value) is File:
        raise value.is_not_text()
    if isinstance(value, float) and hasattr(value, "written"):
        # A number from a project's file, such as 2.10, remembers how it was written.
        return str(value.written)
    if isinstance(value, float) and (0 < abs(value) < 1e-4 or 1e16 <= abs(value) < 1e21):
        from decimal import Decimal

        # Python would write these with an exponent.
        return decimal_text(Decimal(repr(value)))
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
    if isinstance(value, Stored):
        return value.description
    for kind, words in ((int | float, "a number"), (str, "text"), (list, "a list"), (dict, "a dictionary")):
        if isinstance(value, kind):
            return words
    return value_type.description if (value_type := type_of(value)) else f"a Python {type(value).__name__}"


def quoted(text: str) -> str:
    """Text for an error message. Long text is left out whole, because a cut secret could not be masked."""
    return f'"{text}"' if len(text) <= 200 else f"({len(text):,} characters)"


def to_value(given: object, as_file: Callable[[Any], File] | None = None) -> Value:
    """A Python object from outside as a value that shares nothing with it. Raises ValueError if it is not data.

    `as_file` makes a file of each `Path` in it, and of any other object with an `open` method.
    """
    return _to_value(given, 0, as_file)


def _to_value(given: object, depth: int, as_file: Callable[[Any], File] | None) -> Value:
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(given, int) and given.bit_length() > sys.float_info.max_exp:
        raise ValueError("a number is too large; numbers end near 1e308")
    if given is None or type(given) in (bool, int, float, str, bytes, File, Records) or is_decimal(given):
        return given
    if isinstance(given, Mapping):
        return {as_text(to_value(key)): _to_value(item, depth + 1, as_file) for key, item in given.items()}
    if isinstance(given, list | tuple):
        return [_to_value(item, depth + 1, as_file) for item in given]
    if isinstance(given, Enum):
        return _to_value(given.value, depth + 1, as_file)
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if type_of(given):
        return given
    for kind in (str, int, float):
        if isinstance(given, kind):
            return kind(given)
    if as_file and callable(getattr(given, "open", None)):
        return as_file(given)
    raise ValueError(f"a {type(given).__name__} is not data; use text, numbers, dates, lists and dictionaries")
