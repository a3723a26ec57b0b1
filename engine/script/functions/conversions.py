"""Conversions"""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import cache

from engine.data.values import Value, quoted, read_number
from engine.errors import ScriptError
from engine.script.signature import script_function
from engine.script.strict import IS_STRICT
from engine.script.values import (
    NUMERIC_PREFIX,
    from_hex,
    is_number,
    number_in,
    tidy,
    to_bool,
    to_int,
    to_moment,
    to_number,
)


@cache
def _written_number(point: str) -> re.Pattern[str]:
    """Groups must be of full size, or "1,50" would pass for 150. In India all but the last have two digits."""
    comma = "," if point == "." else "."
    mark = rf"[{comma}'\u2019 \xa0\u2009\u202f]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+|[1-9][0-9]?(?:{mark}[0-9]{{2}})+{mark}[0-9]{{3}}"
    rest = rf"(?:[{point}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]+)?"
    return re.compile(rf"(?P<sign>[-+]?)(?=[{point}]?[0-9])(?P<whole>{whole}){rest}")


def _each(convert: Callable[[Value], Value], value: Value) -> Value:
    if isinstance(value, str):
        # CSV and XML have no other way to write null, and a 0 would be made up.
        return convert(value) if value.strip() or not IS_STRICT.get() else None
    if isinstance(value, list):
        return [_each(convert, element) for element in value]
    return None if value is None else convert(value)


@script_function("String")
def string(value: str) -> str:
    """The value as text. Null is empty, booleans are 1 and 0, and binary is read as UTF-8 (as hex if a byte is 0).

    {String(7.0), String(true), String({1, "a,b"})}  // ["7", "1", "{1,\\"a,b\\"}"]
    """
    return value


@script_function("Bool")
def bool_(value: Value) -> Value:
    """True for a number other than 0, for text that starts with one, and for `true` and `t` in any letter case.

    Like `Int`, `Double`, `Float` and `Date`, it leaves null as it is and converts each element of an array. In a
    mapping, blank text gives null too, and `Bool` refuses text other than a number, `true`, `t`, `false` and `f`.

    Bool({"True", "2 left", "yes", Null()})  // [true, true, false, null]
    """
    return _each(to_bool, value)


@script_function("Int", "Long")
def int_(value: Value) -> Value:
    """`Double`, cut toward zero. Whole numbers keep all their digits.

    {Int(-7.8), Int("9007199254740993")}  // [-7, 9007199254740993]
    """
    return _each(to_int, value)


@script_function("Double")
def double(value: Value) -> Value:
    """The value as a number. Text gives the number that it starts with, or 0, and a date gives Unix seconds.

    In a mapping, text that is not wholly a number is an error.

    {Double("12.5 kg"), Double("heavy")}  // [12.5, 0]
    """
    return _each(to_number, value)


@script_function("ParseNumber")
def parse_number(text: Value, decimal_mark: str = ".") -> Value:
    """Reads a number as people write it, with `.` or `,` before its decimals. It keeps every digit.

    Thousands may be set off by the other mark, a space or an apostrophe. Blank text gives null, and any other text is
    an error. Like `Double`, it converts each element of an array. Jitterbit does not have it.

    {ParseNumber("1,234.50"), ParseNumber("-1.234,5", ","), ParseNumber("")}  // [1234.5, -1234.5, null]
    """
    if decimal_mark not in (".", ","):
        raise ScriptError(f'the decimal mark should be "." or ",", not {quoted(decimal_mark)}')
    return _each(lambda value: _parsed(value, decimal_mark) if isinstance(value, str) else to_number(value), text)


def _parsed(text: str, decimal_mark: str) -> Value:
    if not text.strip():
        return None
    found = _written_number(decimal_mark).fullmatch(text.strip().replace("\u2212", "-"))
    if found is None:
        other = "," if decimal_mark == "." else "."
        advice = f'; if "{other}" marks its decimals, write ParseNumber(text, "{other}")' if other in text else ""
        raise ScriptError(f'{quoted(text)} is not a number with the decimal mark "{decimal_mark}"{advice}')
    whole = found["sign"] + (re.sub("[^0-9]", "", found["whole"]) or "0")
    if not found["exponent"] and not (found["fraction"] or "").strip("0"):
        return number_in(whole)
    return tidy(read_number(f"{whole}.{found['fraction'] or 0}{found['exponent'] or ''}"))


@script_function("Float")
def float_(value: Value) -> Value:
    """`Double`, rounded to single precision, which is about seven digits.

    Float("3.14159265358979")  // 3.1415927
    """
    return _each(_single_precision, value)


def _single_precision(value: Value) -> Value:
    try:
        packed = struct.pack("<f", float(to_number(value)))
    except OverflowError:
        raise ScriptError("the number is too large for Float, which ends near 3.4e38; use Double") from None
    (single,) = struct.unpack("<f", packed)
    if single.is_integer():
        return tidy(single)
    # The shortest digits that mean this single, so that Float("0.1") reads 0.1.
    candidates = (float(f"{single:.{digits}g}") for digits in range(6, 10))
    return next((short for short in candidates if struct.pack("<f", short) == packed), single)


@script_function("Date")
def date(value: Value) -> Value:
    """A date from ISO text, from text with the month first or by name, or from Unix seconds.

    A zone in the text stays with the date, as in a JSON body, while the script's functions read the date in UTC. Text
    without a year, a month and a day is an error, and so is `13/04/2025`: read other orders with `CVTDate`.

    String(Date("7/4/2025 6:30 PM"))  // "2025-07-04 18:30:00"
    String(Date("2025-07-04T18:30:00+02:00"))  // "2025-07-04 16:30:00"
    """
    return _each(to_moment, value)


@script_function("IsInteger")
def is_integer(value: Value) -> bool:
    """Whether the value is a whole number, or text that holds nothing but one.

    {IsInteger("-12"), IsInteger("12 kg"), IsInteger(0.5)}  // [true, false, false]
    """
    if isinstance(value, str) and NUMERIC_PREFIX.fullmatch(value.rstrip()):
        value = float(value)
    return is_number(value) and value == value and abs(value) != float("inf") and bool(value == int(value))


@script_function("HexToBinary")
def hex_to_binary(digits: str) -> bytes:
    """Bytes from pairs of hex digits.

    Length(HexToBinary("0aFF"))  // 2
    """
    return from_hex(digits)


@script_function("BinaryToHex")
def binary_to_hex(binary: bytes) -> str:
    """Two lower-case hex digits for each byte.

    BinaryToHex(HexToBinary("0aFF"))  // "0aff"
    """
    return binary.hex()


@script_function("StringToHex")
def string_to_hex(text: bytes) -> str:
    """The text's UTF-8 bytes in lower-case hex.

    StringToHex("né")  // "6ec3a9"
    """
    return text.hex()


@script_function("HexToString")
def hex_to_string(digits: str) -> str:
    """Text from pairs of hex digits, read as UTF-8, or as Latin-1 if they are not that.

    {HexToString("6ec3a9"), HexToString("6ee9")}  // ["né", "né"]
    """
    binary = from_hex(digits)
    try:
        return binary.decode()
    except UnicodeDecodeError:
        return binary.decode("latin-1")


@script_function("UUIDToBinary")
def uuid_to_binary(uuid: str) -> bytes:
    """The 16 bytes of a UUID.

    Length(UUIDToBinary(GUID()))  // 16
    """
    if [len(group) for group in uuid.split("-")] != [8, 4, 4, 4, 12]:
        raise ScriptError(f"{quoted(uuid)} is not a UUID; that has groups of 8-4-4-4-12 hex digits")
    return from_hex(uuid.replace("-", ""))


@script_function("BinaryToUUID")
def binary_to_uuid(binary: bytes) -> str:
    """16 bytes as a lower-case UUID.

    id = GUID(); BinaryToUUID(UUIDToBinary(id)) == id  // true
    """
    if len(binary) != 16:
        raise ScriptError(f"a UUID has 16 bytes, and this has {len(binary)}")
    return "-".join(binary[start:end].hex() for start, end in ((0, 4), (4, 6), (6, 8), (8, 10), (10, 16)))
