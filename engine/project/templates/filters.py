"""The filters that go through a list."""

from __future__ import annotations

from collections.abc import Callable, Reversible, Sized
from typing import Any, NamedTuple

import jinja2
from jinja2.filters import make_attrgetter

from engine.data.elements import is_element
from engine.data.stored import File, Records
from engine.pace import paced
from engine.project.templates.builders import FILTERS, Filter, join_texts, text_of
from engine.project.templates.lists import as_items, is_element_text, is_no_elements, two_readings
from engine.project.templates.numbers import calculate, is_number, require_defined, require_numbers
from engine.project.templates.order import sort_keys
from engine.project.templates.sizes import Budget

_ON_LISTS = """batch groupby join list map max min reject rejectattr select selectattr slice sort sum
unique""".split()  # noqa: SIM905
_ON_LISTS_OR_TEXT = ("first", "last", "reverse")
# These go through `Records` a batch at a time. All others get them whole.
TAKE_RECORDS = """count first join last length list map max min reject rejectattr select selectattr sum
unique""".split()  # noqa: SIM905


class _Group(NamedTuple):
    grouper: Any
    list: Any


def _on_items(name: str, own: Filter | None) -> Filter:
    def apply(budget: Budget, builtin: Filter, value: Any, /, *given: Any, **named: Any) -> Any:
        is_text = name in _ON_LISTS_OR_TEXT and isinstance(value, str) and not is_element(value)
        # Jinja's map, select and reject take null as an empty list.
        is_nothing = value is None and name.startswith(("map", "select", "reject"))
        items = value if is_text or is_nothing else as_items(value, name)
        return own(budget, builtin, items, *given, **named) if own else builtin(items, *given, **named)

    return apply


def _length(budget: Budget, builtin: Filter, value: Any) -> int:
    if is_element_text(value) and len(value) > 1:
        raise two_readings("length", "| list | length", "| string | length")
    items = value if isinstance(value, str | bytes | list) else as_items(value, "length")
    return len(items if isinstance(items, Sized) else list(items))


def _last(budget: Budget, builtin: Filter, items: Any) -> Any:
    return builtin(items if isinstance(items, Reversible) else list(items))


def _list(budget: Budget, builtin: Filter, items: Any) -> Any:
    return items if isinstance(items, Records) else builtin(items)


def _base64(budget: Budget, builtin: Filter, value: Any) -> str:
    from base64 import b64encode

    if isinstance(value, File):
        budget.allow(value.size * 4 // 3)
    data = value.whole() if isinstance(value, File) else value if isinstance(value, bytes) else None
    return budget.built(b64encode(text_of(value, budget).encode() if data is None else data).decode())


def _items(budget: Budget, builtin: Filter, value: Any) -> Any:
    if not is_no_elements(value):
        require_defined(value)
    return builtin(value)


def _map(budget: Budget, builtin: Filter, /, *given: Any, **named: Any) -> Any:
    items = builtin(*given, **named)
    return items if len(given) == 1 else budget.each_built(items)


def _unique(budget: Budget, builtin: Filter, items: Any, case_sensitive: bool = True, attribute: Any = None) -> Any:
    return builtin(items, case_sensitive, attribute)


def _dictsort(
    budget: Budget,
    builtin: Filter,
    value: Any,
    case_sensitive: bool = False,
    by: str = "key",
    reverse: bool = False,
    numeric: bool | None = None,
) -> Any:
    if by not in ("key", "value"):
        raise ValueError('dictsort sorts by "key" or by "value"')
    pairs = list(value.items())
    keys = sort_keys([pair[by == "value"] for pair in pairs], case_sensitive, numeric)
    return _in_order(pairs, keys, reverse)


def _in_order(items: list[Any], keys: list[Any], reverse: bool = False) -> list[Any]:
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]


def filters_for(environment: jinja2.Environment) -> dict[str, Filter]:
    def each(items: Any, attribute: Any, default: Any = None) -> list[Any]:
        return list(
            map(
                make_attrgetter(environment, attribute, default=default),
                paced(items if isinstance(items, Records) else list(items)),
            )
        )

    def join(budget: Budget, builtin: Filter, items: Any, d: Any = "", attribute: Any = None) -> str:
        items = items if attribute is None else map(make_attrgetter(environment, attribute), items)
        return join_texts(budget, text_of(d, budget), items)

    def sum_(budget: Budget, builtin: Filter, items: Any, attribute: Any = None, start: Any = 0) -> Any:
        if not is_number(start):
            return budget.built(builtin(budget.each_built(items), attribute, start))
        for number in paced(each(items, attribute)):
            require_numbers("sum", number, cure='map("float"), as in: map(attribute="price") | map("float") | sum')
            start = calculate("+", start, number)
        return start

    def sort(
        budget: Budget,
        builtin: Filter,
        items: Any,
        reverse: bool = False,
        case_sensitive: bool = False,
        attribute: Any = None,
        numeric: bool | None = None,
    ) -> list[Any]:
        items, names = list(items), attribute.split(",") if isinstance(attribute, str) else [attribute]
        columns = [sort_keys(each(items, name), case_sensitive, numeric) for name in names]
        return _in_order(items, list(zip(*columns, strict=True)), reverse)

    def extreme(pick: Callable[..., int]) -> Filter:
        def apply(
            budget: Budget,
            builtin: Filter,
            items: Any,
            case_sensitive: bool = False,
            attribute: Any = None,
            numeric: bool | None = None,
        ) -> Any:
            items = items if isinstance(items, Records) else list(items)
            keys = sort_keys(each(items, attribute), case_sensitive, numeric)
            return items[pick(range(len(items)), key=keys.__getitem__)] if items else builtin(items)

        return apply

    def groupby(
        budget: Budget, builtin: Filter, items: Any, attribute: Any, default: Any = None, case_sensitive: bool = True
    ) -> list[_Group]:
        groups: dict[Any, _Group] = {}
        for item, value in zip(items := list(items), each(items, attribute, default), strict=True):
            require_defined(value)
            key = value.lower() if isinstance(value, str) and not case_sensitive else value
            groups.setdefault(key, _Group(value, [])).list.append(item)
        return _in_order(list(groups.values()), sort_keys(list(groups), False, False))

    own: dict[str, Filter] = {
        **FILTERS,
        "base64": _base64,
        "count": _length,
        "dictsort": _dictsort,
        "groupby": groupby,
        "items": _items,
        "join": join,
        "last": _last,
        "length": _length,
        "list": _list,
        "map": _map,
        "max": extreme(max),
        "min": extreme(min),
        "sort": sort,
        "sum": sum_,
        "unique": _unique,
    }
    return own | {name: _on_items(name, own.get(name)) for name in (*_ON_LISTS, *_ON_LISTS_OR_TEXT)}
