"""The filters, methods and operators that build values. They read data as `as_text` does, and stay in the budget.

Whatever an argument can make large is refused before it is built.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jinja2
from jinja2.filters import make_attrgetter
from jinja2.sandbox import SandboxedFormatter

from engine.data import MAX_DEPTH, Value, as_text, describe, from_json, is_decimal, to_json
from engine.project.sizes import CONTAINER_WEIGHT, Budget, TooLarge, too_deep

_MOST_DIGITS = 308
_MOST_BITS = 1024
_PRINTF = re.compile(r"%(?:\(([^)]*)\))?[-#0 +]*(\*|[0-9]*)(?:\.(\*|[0-9]*))?.", re.DOTALL)


def plain_data(value: Any, budget: Budget) -> Value:
    """What an expression gave, as a plain value."""
    size = 0
    # A value that has doubled has few distinct parts. Each is kept here too, so that its id stays its own.
    known: dict[tuple[int, int], tuple[Any, Value, int]] = {}

    def convert(part: Any, level: int) -> Value:
        nonlocal size
        if isinstance(part, jinja2.Undefined):
            part._fail_with_undefined_error()
        if isinstance(part, str):
            return part if type(part) is str else "".join([part, ""])[:]
        if part is None or isinstance(part, int | float | bytes) or hasattr(part, "isoformat") or is_decimal(part):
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
                converted = {as_text(key): convert(item, level + 1) for key, item in members.items()}
            else:
                converted = [convert(item, level + 1) for item in members]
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
    """Numbers have formats of their own."""
    return value if type(value) in (int, float) or is_decimal(value) else text_of(value, budget)


def _too_many_digits() -> TooLarge:
    return TooLarge(f"the number would be too large: the limit is about 1e{_MOST_DIGITS}")


def operate(budget: Budget, operator: str, left: Any, right: Any, apply: Callable[[Any, Any], Any]) -> Any:
    if operator == "%" and isinstance(left, str | bytes):
        return _printf(budget, text_of(left, budget), right)
    if isinstance(left, int) and isinstance(right, int):
        if operator == "**" and abs(left) > 1 and right > _MOST_BITS / math.log2(abs(left)):
            raise _too_many_digits()
        if operator == "*" and left and right and left.bit_length() + right.bit_length() > _MOST_BITS + 1:
            raise _too_many_digits()
    elif operator == "*":
        for repeated, times in ((left, right), (right, left)):
            if isinstance(repeated, str | bytes | list | tuple) and isinstance(times, int):
                budget.allow(budget.measure(repeated) * times)
    elif operator == "+" and isinstance(left, str) != isinstance(right, str):
        kinds = " and ".join(describe(plain_data(side, budget)) for side in (left, right))
        raise TypeError(f'"+" cannot add {kinds}; join text with "~", or make it a number with "| int"')
    try:
        return budget.built(apply(left, right))
    except OverflowError:
        raise _too_many_digits() from None


def _printf(budget: Budget, pattern: str, given: Any) -> str:
    fields = [field for field in _PRINTF.finditer(pattern) if field[0] != "%%"]
    widths = [width for field in fields for width in field.group(2, 3) if width]
    values: Any
    if isinstance(given, dict) and any(field[1] for field in fields):
        values = {field[1]: _formattable(given[field[1]], budget) for field in fields if field[1] in given}
        used = [values.get(field[1]) for field in fields]
    else:
        used = [_formattable(value, budget) for value in (given if isinstance(given, tuple) else [given])]
        values = tuple(used)
    size = sum(int(width) for width in widths if width != "*") + budget.measure(used)
    budget.allow(size + (sum(abs(value) for value in used if isinstance(value, int)) if "*" in widths else 0))
    return budget.built(pattern % values)  # type: ignore[no-any-return]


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
        text = format(value, format_spec) if format_spec else text_of(value, self._budget)
        self._size += len(text)
        self._budget.allow(self._size)
        return text


def _joined(budget: Budget, separator: str, items: Iterable[Any]) -> str:
    texts, size = [], -len(separator)
    for item in items:
        texts.append(text_of(item, budget))
        size += len(texts[-1]) + len(separator)
        budget.allow(size)
    return budget.built(separator.join(texts))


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


# The size of the result, from the arguments.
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
    try:
        budget.allow(size(*arguments, **named) if size else 0)
    except TypeError:
        # The call itself says better what is wrong with its arguments.
        return


def call_method(
    environment: jinja2.Environment, budget: Budget, owner: Any, name: str, method: Any, /, *given: Any, **named: Any
) -> Any:
    if isinstance(owner, str):
        if name == "join" and len(given) == 1:
            return _joined(budget, text_of(owner, budget), given[0])
        if name == "format" or (name == "format_map" and len(given) == 1):
            fields = (given, named) if name == "format" else ((), given[0])
            return budget.built(_Formatter(environment, budget).vformat(owner, *fields))
    _allow_call(budget, _METHOD_SIZES.get(name), (owner, *given), named)
    return budget.built(method(*given, **named))


def _from_json(text: Any, budget: Budget) -> Value:
    if not isinstance(text := plain_data(text, budget), str):
        raise TypeError(f"fromjson reads text, but this is already {describe(text)}")
    try:
        return from_json(text)
    except ValueError as error:
        raise ValueError(f"fromjson got text that is not JSON: {error}") from None


# Takes the budget, and Jinja's own filter of that name, before the template's arguments.
Filter = Callable[..., Any]


def _bounded(name: str) -> Filter:
    size = _FILTER_SIZES.get(name)

    def apply(budget: Budget, builtin: Filter, value: Any, /, *given: Any, **named: Any) -> Any:
        if name in _ON_TEXT and not isinstance(value, str):
            value = text_of(value, budget)
        _allow_call(budget, size, (value, *given), named)
        return budget.built(builtin(value, *given, **named))

    return apply


def _measured(budget: Budget, builtin: Filter, value: Any, /, *given: Any, **named: Any) -> Any:
    value = plain_data(value, budget)
    budget.measure(value)
    return budget.built(builtin(value, *given, **named))


def _to_json(budget: Budget, builtin: Filter, value: Any, indent: int | None = None) -> str:
    data = plain_data(value, budget)
    budget.measure(data, max(indent or 0, 0))
    return budget.built(to_json(data, indent))


def _format(budget: Budget, builtin: Filter, pattern: Any, /, *given: Any, **named: Any) -> str:
    if given and named:
        raise TypeError("format takes values by position or by name, not both")
    return _printf(budget, text_of(pattern, budget), named or given)


def _replace(budget: Budget, builtin: Filter, value: Any, old: Any, new: Any, count: int | None = None) -> Any:
    value, old, new = (text_of(part, budget) for part in (value, old, new))
    budget.allow(_replaced(value, old, new, count))
    return budget.built(builtin(value, old, new, count))


def _map(budget: Budget, builtin: Filter, /, *given: Any, **named: Any) -> Any:
    items = builtin(*given, **named)
    return items if len(given) == 1 else budget.each_built(items)


def _sum(budget: Budget, builtin: Filter, items: Any, attribute: Any = None, start: Any = 0) -> Any:
    joins_lists = isinstance(start, list | tuple)
    return budget.built(builtin(budget.each_built(items) if joins_lists else items, attribute, start))


def _round(budget: Budget, builtin: Filter, value: Any, precision: int = 0, method: str = "common") -> Any:
    if abs(precision) > _MOST_DIGITS:
        raise _too_many_digits()
    return builtin(value, precision, method)


def _url_encode(budget: Budget, builtin: Filter, value: Any) -> Any:
    data = plain_data(value, budget)
    budget.measure(data)
    if isinstance(data, dict | list):
        data = [(as_text(key), as_text(item)) for key, item in (data.items() if isinstance(data, dict) else data)]
    return budget.built(builtin(data if isinstance(data, list | bytes) else as_text(data)))


def filters_for(environment: jinja2.Environment) -> dict[str, Filter]:
    def join(budget: Budget, builtin: Filter, items: Any, d: Any = "", attribute: Any = None) -> str:
        items = items if attribute is None else map(make_attrgetter(environment, attribute), items)
        return _joined(budget, text_of(d, budget), items)

    return {
        **{name: _bounded(name) for name in (*_ON_TEXT, *_FILTER_SIZES)},
        "format": _format,
        "fromjson": lambda budget, builtin, text: _from_json(text, budget),
        "join": join,
        "map": _map,
        "pprint": _measured,
        "replace": _replace,
        "round": _round,
        "string": lambda budget, builtin, value: text_of(value, budget),
        "sum": _sum,
        "tojson": _to_json,
        "urlencode": _url_encode,
        "xmlattr": _measured,
    }
