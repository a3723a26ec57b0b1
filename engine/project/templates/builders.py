"""The filters, methods and operators that build values. They read data as `as_text` does, and stay in the budget.

Whatever an argument can make large is refused before it is built.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from pprint import PrettyPrinter
from typing import Any
from urllib.parse import unquote_to_bytes

import jinja2
from jinja2.sandbox import SandboxedFormatter

from engine.data.absent import without_absent
from engine.data.elements import as_item
from engine.data.encoded import Encoded, EncodedQuery, encoded, joined
from engine.data.rows import key_for
from engine.data.stored import Stored
from engine.data.value_types import type_of
from engine.data.values import MAX_DEPTH, Value, as_text, describe, from_json, is_decimal, to_json
from engine.pace import paced, spend
from engine.project.templates import numbers
from engine.project.templates.lists import as_items
from engine.project.templates.lookup import Inserted
from engine.project.templates.sizes import CONTAINER_WEIGHT, Budget, too_deep
from engine.script.values import in_utc

_PRINTF = re.compile(r"%(?:\(([^)]*)\))?([-#0 +]*)(\*|[0-9]*)(?:\.(\*|[0-9]*))?[hlL]?(.?)", re.DOTALL)
_FIXED_POINT = re.compile(r"(?:\.([0-9]+))?([fF%])\Z")


def _plain_text(text: str) -> str:
    """The text without `Inserted` or Jinja's `Markup`. Subclasses that mark data, such as `Encoded`, stay."""
    return "".join([text, ""])[:] if isinstance(text, Inserted) or hasattr(text, "__html__") else text


def plain_data(value: Any, budget: Budget) -> Value:
    """What an expression gave, as a plain value."""
    size = 0
    # A value that has doubled has few distinct parts. Each is kept alive here, so that its id is not reused.
    known: dict[tuple[int, int], tuple[Any, Value, int]] = {}

    def convert(part: Any, level: int) -> Value:
        nonlocal size
        if isinstance(part, jinja2.Undefined):
            part._fail_with_undefined_error()
        if isinstance(part, str):
            return _plain_text(part)
        if part is None or isinstance(part, int | float | Stored) or type_of(part):
            return part
        if not isinstance(part, Iterable):
            hint = "this is a function, not a value; call it with ()"
            raise TypeError(hint if callable(part) else "this is not data")
        if level >= MAX_DEPTH:
            raise too_deep()
        if (place := (id(part), level)) in known:
            _, converted, added = known[place]
            size += added
        else:
            before, members = size, part if isinstance(part, dict | list) else list(part)
            size += len(members) + (CONTAINER_WEIGHT if level else 0)
            if isinstance(members, dict):
                converted = {_plain_text(as_text(key)): convert(item, level + 1) for key, item in members.items()}
            else:
                converted = [convert(item, level + 1) for item in paced(members)]
            known[place] = part, converted, size - before
        budget.allow(size)
        return converted

    return convert(value, 0)


def text_of(value: Any, budget: Budget) -> str:
    if type(value) is str:
        return value
    data = plain_data(value, budget)
    if isinstance(data, list | dict):
        budget.measure(data)
    return budget.built(as_text(data))


def _formattable(value: Any, budget: Budget) -> Any:
    """The value as text, unless it is a number, which has formats of its own."""
    return value if numbers.is_number(value) and not isinstance(value, bool) else text_of(value, budget)


def operate(budget: Budget, operator: str, left: Any, right: Any) -> Any:
    numbers.require_defined(left, right)
    if numbers.is_number(left) and numbers.is_number(right):
        return numbers.calculate(operator, left, right)
    if operator == "%" and isinstance(left, str | bytes) and "%" in (pattern := text_of(left, budget)):
        return _printf(budget, pattern, right)
    if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
        if numbers.looks_like_number(left) and numbers.looks_like_number(right):
            fault = f'"+" would join the digits of {numbers.named(left)} and {numbers.named(right)}'
            raise TypeError(f'{fault}; make them numbers with "| int" or "| float", or join them with "~"')
        return add_texts(budget, left, right)
    for repeated, times in ((left, right), (right, left)) if operator == "*" else ():
        if _is_repeatable(repeated) and isinstance(times, int):
            budget.allow(budget.measure(repeated) * times)
            return budget.built(repeated * times)
    if any(side is None or isinstance(side, str) for side in (left, right)) or operator not in ("+", "-"):
        # Only a span of time can be multiplied or divided.
        numbers.require_numbers(f'"{operator}"', *(side for side in (left, right) if not hasattr(side, "days")))
    if isinstance(left, date) and isinstance(right, date):
        left, right = in_utc(left), in_utc(right)
    return budget.built(numbers.ARITHMETIC[operator](left, right))


def _is_repeatable(value: Any) -> bool:
    """Text that looks like a number was more likely meant as one. So was an empty cell."""
    if isinstance(value, str):
        return bool(value) and not numbers.looks_like_number(value)
    return isinstance(value, bytes | list | tuple)


def add_texts(budget: Budget, left: Any, right: Any) -> str:
    if not (isinstance(left, str) and isinstance(right, str)):
        kinds = " and ".join(describe(plain_data(side, budget)) for side in (left, right))
        raise TypeError(f'"+" cannot add {kinds}; join text with "~", or make it a number with "| int"')
    return join_texts(budget, "", (left, right))


def repeat(budget: Budget, text: str, times: Any) -> str:
    numbers.require_numbers('"*"', times)
    budget.allow(len(text) * times)
    return budget.built(text * times)  # type: ignore[no-any-return]


def _printf(budget: Budget, pattern: str, given: Any) -> str:
    is_by_name = isinstance(given, dict) and any(field[1] for field in _PRINTF.finditer(pattern))
    remaining, size = [] if is_by_name else list(given if isinstance(given, tuple) else [given]), 0

    def take() -> Any:
        if not remaining:
            raise TypeError("the format has more fields than there are values; write a percent sign as %%")
        return remaining.pop(0)

    def fill(field: re.Match[str]) -> str:
        nonlocal size
        if field[0] == "%%":
            return "%"
        name, flags, least, most, kind = field.groups()
        width = take() if least == "*" else int(least or 0)
        places = take() if most == "*" else None if most is None else int(most or 0)
        budget.allow(size + abs(width) + (places or 0))
        value = given[key_for(given, name) or name] if is_by_name and name is not None else take()
        text = _printf_field(budget, value, flags + "-" * (width < 0), abs(width), places, kind)
        size += len(text)
        return text

    text = _PRINTF.sub(fill, pattern)
    if remaining:
        raise TypeError("the format has fewer fields than there are values; a field is written as %s")
    return budget.built(text)


def _printf_field(budget: Budget, value: Any, flags: str, width: int, places: int | None, kind: str) -> str:
    if kind and kind in "diouxXeEfFgG":
        numbers.require_numbers(f'the format "%{kind}"', value)
    else:
        value = text_of(value, budget) if kind == "s" else _formattable(value, budget)
    if kind in ("f", "F"):
        # Python would round the nearest binary fraction, and halves to even.
        sign, padding = "+" if "+" in flags else " " * (" " in flags), "0" * ("0" in flags and "-" not in flags)
        layout = f"{'<' * ('-' in flags)}{sign}{padding}{width or ''}f"
        return format(numbers.rounded(value, 6 if places is None else places), layout)
    return f"%{flags}{width or ''}{'' if places is None else f'.{places}'}{kind}" % (value,)


class _Formatter(SandboxedFormatter):
    def __init__(self, environment: jinja2.Environment, budget: Budget) -> None:
        super().__init__(environment)
        self._budget = budget
        self._size = 0

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion or not hasattr(value, "isoformat"):
            value = _formattable(value, self._budget)
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        self._budget.allow(self._size + max(map(int, re.findall(r"\d+", format_spec)), default=0))
        if fixed := _FIXED_POINT.search(format_spec):
            numbers.require_numbers(f'the format "{format_spec}"', value)
            places = int(fixed[1] or 6)
            value = numbers.rounded(value, places + 2 * (fixed[2] == "%"))
        text = format(value, format_spec) if format_spec else text_of(value, self._budget)
        self._size += len(text)
        self._budget.allow(self._size)
        return text


def join_texts(budget: Budget, separator: str, items: Iterable[Any]) -> str:
    texts, size = [], -len(separator)
    for item in items:
        spend(1)
        texts.append(text_of(item, budget))
        size += len(texts[-1]) + len(separator)
        budget.allow(size)
    return budget.built(joined(texts, separator))


def _padded(text: Any, width: int = 0, *fill: Any) -> int:
    return width


def _replaced(text: Any, old: Any, new: Any, count: int | None = None) -> int:
    times = text.count(old) if count is None or count < 0 else min(text.count(old), count)
    return len(text) + int(times) * (len(new) - len(old))


def _translated(text: Any, table: Any, *more: Any) -> int:
    targets = table.values() if isinstance(table, dict) else table or ()
    return len(text) * max((len(target) for target in targets if isinstance(target, str)), default=1)


def _indented(text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> int:
    return len(text) + (len(text.splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _wrapped(
    text: str,
    width: int = 79,
    break_long_words: bool = True,
    wrapstring: str | None = None,
    break_on_hyphens: bool = True,
) -> int:
    return (len(text) // max(width, 1) + text.count("\n")) * len(wrapstring or "\n")


# These predict the size of a result from the arguments.
_METHOD_SIZES: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    "expandtabs": lambda text, tabsize=8: text.count("\t" if isinstance(text, str) else b"\t") * tabsize,
    "join": lambda separator, items: sum(len(separator) + len(item) for item in items),
    "replace": _replaced,
    "to_bytes": lambda number, length=1, byteorder="big", signed=False: length,
    "translate": _translated,
}
_FILTER_SIZES: dict[str, Callable[..., int]] = {
    "batch": lambda items, linecount, fill_with=None: 0 if fill_with is None else linecount,
    "center": _padded,
    "indent": _indented,
    "slice": lambda items, slices, fill_with=None: slices * CONTAINER_WEIGHT,
    "wordwrap": _wrapped,
}
# Jinja would give these Python's text for a value, such as "None".
_ON_TEXT = """capitalize center e escape forceescape indent lower safe striptags title trim truncate upper urlize
wordcount wordwrap""".split()  # noqa: SIM905


def _allow_call(
    budget: Budget, size: Callable[..., int] | None, arguments: Sequence[Any], named: Mapping[str, Any]
) -> None:
    # The call itself says better what is wrong with its arguments.
    with suppress(TypeError):
        budget.allow(size(*arguments, **named) if size else 0)


def call_method(
    environment: jinja2.Environment, budget: Budget, owner: Any, name: str, method: Any, /, *given: Any, **named: Any
) -> Any:
    if isinstance(owner, str):
        if name == "join" and len(given) == 1:
            return join_texts(budget, text_of(owner, budget), as_items(given[0], "join"))
        if name == "format" or (name == "format_map" and len(given) == 1):
            fields = (given, named) if name == "format" else ((), given[0])
            return budget.built(_Formatter(environment, budget).vformat(owner, *fields))
    _allow_call(budget, _METHOD_SIZES.get(name), (owner, *given), named)
    return _still_encoded(owner, budget.built(method(*given, **named)))


def _still_encoded(before: Any, after: Any) -> Any:
    """Keep the `Encoded` mark on text made from encoded text, as in `urlencode | replace("/", "%2F")`."""
    if not isinstance(before, Encoded) or type(after) is not str:
        return after
    is_query = isinstance(before, EncodedQuery)
    return encoded(after, after if is_query else unquote_to_bytes(after), type(before))


# Takes the budget, and Jinja's own filter of that name, before the template's arguments.
Filter = Callable[..., Any]


def _from_json(budget: Budget, builtin: Filter, text: Any) -> Value:
    if not isinstance(text := plain_data(text, budget), str):
        raise TypeError(f"fromjson reads text, but this is already {describe(text)}")
    try:
        return from_json(text)
    except ValueError as error:
        raise ValueError(f"fromjson got text that is not JSON: {error}") from None


def _bounded(name: str) -> Filter:
    size = _FILTER_SIZES.get(name)

    def apply(budget: Budget, builtin: Filter, value: Any, /, *given: Any, **named: Any) -> Any:
        if name in _ON_TEXT and not isinstance(value, str):
            value = text_of(value, budget)
        _allow_call(budget, size, (value, *given), named)
        return _still_encoded(value, budget.built(builtin(value, *given, **named)))

    return apply


def _measured(budget: Budget, builtin: Filter, value: Any, /, *given: Any, **named: Any) -> Any:
    value = plain_data(value, budget)
    budget.measure(value)
    return budget.built(builtin(value, *given, **named))


class _PacedPrinter(PrettyPrinter):
    """Counts its work: pprint formats each part once per level around it, which is slow even for a small value."""

    def format(self, object: Any, context: Any, maxlevels: Any, level: int) -> Any:
        spend(1)
        return super().format(object, context, maxlevels, level)


def _pretty(budget: Budget, builtin: Filter, value: Any) -> Any:
    return _measured(budget, _PacedPrinter().pformat, value)


def _to_json(budget: Budget, builtin: Filter, value: Any, indent: int | None = None) -> str:
    data = plain_data(value, budget)
    budget.measure(data, max(indent or 0, 0))
    return budget.built(to_json(without_absent(data), indent))


def _format(budget: Budget, builtin: Filter, pattern: Any, /, *given: Any, **named: Any) -> str:
    if given and named:
        raise TypeError("format takes values by position or by name, not both")
    return _printf(budget, text_of(pattern, budget), named or given)


def _replace(budget: Budget, builtin: Filter, value: Any, old: Any, new: Any, count: int | None = None) -> Any:
    value, old, new = (text_of(part, budget) for part in (value, old, new))
    budget.allow(_replaced(value, old, new, count))
    return _still_encoded(value, budget.built(builtin(value, old, new, count)))


def _url_encode(budget: Budget, builtin: Filter, value: Any) -> str:
    data = plain_data(value, budget)
    budget.measure(data)
    if not isinstance(data, dict | list):
        plain = data if isinstance(data, bytes) else as_text(data)
        return encoded(budget.built(builtin(plain)), plain)
    # As in `query`, a list repeats its name and null is left out.
    pairs = [
        (as_text(name), as_text(item))
        for name, member in (data.items() if isinstance(data, dict) else data)
        for item in (member if isinstance(member, list) else [member])
        if item is not None
    ]
    query = budget.built(builtin(pairs))
    return encoded(query, query, EncodedQuery)


def _string(budget: Budget, builtin: Filter, value: Any) -> str:
    return as_item(text_of(value, budget))  # type: ignore[no-any-return]


def _absolute(budget: Budget, builtin: Filter, value: Any) -> Any:
    if not hasattr(value, "days"):
        numbers.require_numbers("abs", value)
    # `abs` would cut a Decimal to 28 digits.
    return value.copy_abs() if is_decimal(value) else abs(value)


def _alone(function: Callable[..., Any]) -> Filter:
    return lambda budget, builtin, /, *given, **named: function(*given, **named)


FILTERS: dict[str, Filter] = {
    **{name: _bounded(name) for name in (*_ON_TEXT, *_FILTER_SIZES)},
    "abs": _absolute,
    "float": _alone(numbers.to_float),
    "format": _format,
    "fromjson": _from_json,
    "int": _alone(numbers.to_int),
    "pprint": _pretty,
    "replace": _replace,
    "round": _alone(numbers.round_),
    "string": _string,
    "tojson": _to_json,
    "urlencode": _url_encode,
    "xmlattr": _measured,
}
