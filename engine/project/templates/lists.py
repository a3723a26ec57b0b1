"""How loops and list filters in templates read a value as a list."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import jinja2

from engine.data.elements import ElementText, as_item, is_element
from engine.data.values import describe
from engine.project.templates.numbers import require_defined


class EmptyElement(jinja2.UndefinedError):
    """What a child of an empty XML element raises, unless it is used as a list."""


def is_element_text(value: Any) -> bool:
    return isinstance(value, str) and is_element(value)


def is_no_elements(value: Any) -> bool:
    return isinstance(value, jinja2.Undefined) and value._undefined_exception is EmptyElement


def as_items(value: Any, what: str) -> Iterable[Any]:
    """An XML element counts as a list of one. Other text is refused, not split into letters. `what` is the caller."""
    if is_no_elements(value):
        return []
    if is_element(value):
        return [as_item(value)]
    if isinstance(value, list):
        return list(map(as_item, value)) if ElementText in map(type, value) else value
    require_defined(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return value
    advice = '; write "(value or [])" if that may happen' if value is None else ""
    if isinstance(value, str):
        advice = '; read JSON text with the filter fromjson, cut it with .split(","), or write [value] for one item'
    raise TypeError(f"{what} needs a list, but got {describe(value)}{advice}")


def two_readings(what: str, as_list: str, as_text: str) -> TypeError:
    fault = f"{what} could take this XML element as a list of one, or as text"
    return TypeError(f'{fault}; write "{as_list}" or "{as_text}"')
