"""Formatted text"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import date

from engine.data.values import MAX_DEPTH, Value, quoted
from engine.errors import ScriptError, suggest
from engine.script.date_text import read_formatted, write_date
from engine.script.frame import Frame
from engine.script.host import Host
from engine.script.operators import BINARY
from engine.script.signature import script_function
from engine.script.values import (
    NUMERIC_PREFIX,
    check_size,
    is_number,
    to_bool,
    to_date,
    to_float,
    to_int,
    to_number,
    to_text,
    too_deep,
)

_PLAIN = r"((?:[^%]|%%)*+)"
_PRINTF = re.compile(_PLAIN + r"%([-+ #0]*+)([0-9]{0,18})(\.[0-9]{0,18})?[hlL]{0,2}([diouxXeEfgGs])" + _PLAIN)
_ARRAY_TOKEN = re.compile(r'\s*+([{}])\s*|(,)|\s*+"((?:[^"]++|"")*+)"\s*|([^{},]+)')
_TYPES: dict[str, Callable[[Value], Value]] = {
    "string": to_text,
    "int": to_int,
    "integer": to_int,
    "long": to_int,
    "float": to_number,
    "double": to_number,
    "bool": to_bool,
    "date": to_date,
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "=": "==", "<>": "!="}
_COMPARISONS |= {symbol: symbol for symbol in _COMPARISONS.values()}


@script_function("Format")
def format_(host: Host, format: str, value: Value) -> str:
    """C's `printf` for one value, with one of `d i o u x X e E f g G s`. A date takes a `FormatDate` format.

    Format("%+.1f%%", 12.34)  // "+12.3%"
    Format("#%06X", 48879)  // "#00BEEF"
    """
    if isinstance(value, date):
        return write_date(to_date(value), format)
    match = _PRINTF.fullmatch(format)
    if match is None:
        raise ScriptError(f"the format {quoted(format)} needs exactly one conversion, such as %d, %.2f or %s")
    before, flags, width, precision, conversion, after = match.groups("")
    check_size(max(int(width or 0), int(precision[1:] or 0)), host.limits)
    if conversion in "ouxX":
        value = _unsigned(to_int(value))
        if conversion == "o" and "#" in flags and value:
            # C marks octal with 0 where Python writes 0o.
            flags, precision = flags.replace("#", ""), f".{len(f'{value:o}') + 1}"
    else:
        value = to_text(value) if conversion == "s" else to_int(value) if conversion in "di" else to_float(value)
    return f"{before}%{flags}{width}{precision}{conversion}{after}" % (value,)


def _unsigned(number: int) -> int:
    return number if number >= 0 else number % (1 << 32 if number >= -(1 << 31) else 1 << 64)


def _character(value: Value) -> str:
    if is_number(value):
        if not 0 <= to_int(value) < 0xD800:
            raise ScriptError(f"{to_text(value)} is not a character code")
        return chr(to_int(value))
    return to_text(value)


@script_function("SplitCSV")
def split_csv(record: str, delimiter: Value = ",", quote: Value = '"') -> list[str]:
    r"""The fields of one CSV record. The delimiter and the quote may be given as character codes.

    SplitCSV('7,"a ""big"", box",')  // ["7", "a \"big\", box", ""]
    SplitCSV("x\ty", 9)  // ["x", "y"]
    """
    separator, mark = _character(delimiter) or ",", _character(quote)
    record = record.removesuffix("\n").removesuffix("\r")
    fields: list[str] = []
    position = 0
    while record and position <= len(record):
        enclosed = ""
        if mark and record.startswith(mark, position):
            start = position + len(mark)
            while (end := record.find(mark, position + len(mark))) >= 0 and record.startswith(mark, end + len(mark)):
                position = end + len(mark)
            if end < 0:
                raise ScriptError(f"field {len(fields) + 1} opens with {mark} and never closes it")
            enclosed, position = record[start:end].replace(mark * 2, mark), end + len(mark)
        end = record.find(separator, position)
        end = len(record) if end < 0 else end
        fields.append(enclosed + record[position:end])
        position = end + len(separator)
    return fields


def _conversion_to(type_name: str) -> Callable[[Value], Value]:
    if type_name.lower() not in _TYPES:
        raise ScriptError(f"unknown type {quoted(type_name)}{suggest(type_name, _TYPES)}")
    return _TYPES[type_name.lower()]


@script_function("ReadArrayString")
def read_array_string(text: str, type: str = "string") -> Value:
    """Reads an array as `String` writes it. Elements are text, or `int`, `long`, `float`, `double`, `bool` or `date`.

    ReadArrayString('{red,"green, light",{}}')  // ["red", "green, light", []]
    ReadArrayString("{1, 2}", "int")  // [1, 2]
    """
    convert = _conversion_to(type)
    malformed = ScriptError(f'{quoted(text)} is not an array; write it like {{a,"b,c",{{d}}}}')
    outermost: list[Value] = []
    opened, previous = [outermost], ","
    for token in _ARRAY_TOKEN.finditer(text):
        kind = token[1] or token[2] or "element"
        if len(opened) == 1 and (kind != "{" or outermost):
            raise malformed
        if kind in ",}":
            if previous == "," or (previous, kind) == ("{", ","):
                opened[-1].append(convert(""))
            if kind == "}":
                opened.pop()
        elif previous not in "{,":
            raise malformed
        elif kind == "{":
            if len(opened) > MAX_DEPTH:
                raise too_deep()
            opened[-1].append([])
            opened.append(opened[-1][-1])
        else:
            opened[-1].append(convert(token[4] or token[3].replace('""', '"')))
        previous = kind
    if len(opened) > 1 or not outermost:
        raise malformed
    return outermost[0]


@script_function("Validate")
def validate(frame: Frame, comparison: str, limit: str, ignore_case: bool = False) -> bool:
    """Tests a field that `RunScript` passed as `_1`, with its type as `_2` and, for a date, its format as `_3`.

    The comparison is `eq`, `ne`, `lt`, `le`, `gt` or `ge`, or the operator itself. The types are those of
    `ReadArrayString`. A field that is not of its type fails the test.

    _1 = "15"; _2 = "int"; Validate("gt", "9")  // true
    _1 = "Open"; Validate("==", "OPEN", true)  // true
    """
    symbol = _COMPARISONS.get(comparison.lower())
    if symbol is None:
        raise ScriptError(f"unknown comparison {quoted(comparison)}{suggest(comparison, _COMPARISONS)}")
    passed = [*frame.arguments, None, None, None]
    field, type_name, pattern = (to_text(frame.locals.get(f"_{index + 1}", passed[index])) for index in range(3))
    convert = _conversion_to(type_name or "string")

    def typed(text: str) -> Value:
        if convert in (to_int, to_number) and not NUMERIC_PREFIX.fullmatch(text.strip()):
            raise ScriptError(f"{quoted(text)} is not a number")
        if convert is to_date and pattern:
            return read_formatted(text, pattern)
        return convert(text.casefold() if ignore_case and convert is to_text else text)

    bound = typed(limit)
    try:
        value = typed(field)
    except ScriptError:
        return False
    return bool(BINARY[symbol](value, bound))
