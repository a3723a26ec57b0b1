"""Comparing and sorting in templates. Digits that are text never quietly compare as something else."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, ItemsView, Sequence, Sized
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any

from engine.data.values import as_text, describe
from engine.pace import paced, spend
from engine.project.loading.explain import show
from engine.project.templates.lists import is_element_text, two_readings
from engine.project.templates.numbers import (
    READ_AMOUNT,
    is_number,
    looks_like_number,
    named,
    number_in,
    require_defined,
    to_float,
)
from engine.project.templates.sizes import BULK, weigh
from engine.script.operators import as_decimal
from engine.script.values import in_utc


def equal(left: Any, right: Any) -> bool:
    """Text equals the number, boolean or date that it spells. Two texts are equal only letter for letter."""
    require_defined(left, right)
    if type(left) is type(right) and type(left) in (str, int, float, bool):
        return bool(left == right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, paced(left), right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(item, right[key]) for key, item in paced(left.items()))
    if isinstance(left, str) != isinstance(right, str):
        left, right = (_like(right, left), right) if isinstance(left, str) else (left, _like(left, right))
    if isinstance(right, tuple | ItemsView):
        weigh(left)
    return bool(_comparable(left) == _comparable(right))


def _like(example: Any, text: str) -> Any:
    if isinstance(example, bool) and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if is_number(example) and looks_like_number(text):
        if (number := number_in(text)) is None:
            raise ValueError(f"a number is compared with {named(text)}, which is not a plain number; {READ_AMOUNT}")
        return number
    if hasattr(example, "fromisoformat"):
        with suppress(ValueError):
            return example.fromisoformat(text)
    return text


def _comparable(value: Any) -> Any:
    if isinstance(value, float) and value == value:
        return as_decimal(value)
    return in_utc(value) if isinstance(value, date) else value


def key_in(dictionary: dict[Any, Any], key: Any) -> Any:
    """The key in the form that the dictionary uses: data has text keys, but a template's own may have numbers."""
    if isinstance(key, list | dict) or key in dictionary:
        return key
    if is_number(key):
        return as_text(key)
    whole = int(key) if isinstance(key, str) and re.fullmatch("0|-?[1-9][0-9]{0,99}", key) else key
    return whole if whole in dictionary else key


def contains(item: Any, container: Any) -> bool:
    require_defined(item)
    if is_element_text(container) and not isinstance(item, str):
        return equal(item, container)
    if is_element_text(container) and item != container and item in container:
        raise two_readings('"in"', "item in (value | list)", "part in (value | string)")
    if isinstance(container, dict):
        return key_in(container, item) in container
    if isinstance(container, list | tuple | range):
        spend(len(container) // BULK)
        kinds = {type(item), *map(type, container)}
        if kinds == {int} or all(issubclass(kind, str) for kind in kinds):
            return item in container
        return any(equal(item, one) for one in paced(container))
    weigh(item)
    spend(len(container) // BULK if isinstance(container, Sized) else 1)
    return item in container


def _misleading(texts: Sequence[str]) -> tuple[str, str] | None:
    """Two numbers among the texts whose order as text may not be their order as numbers."""
    for first, second in pairwise(sorted({text for text in texts if looks_like_number(text)})):
        low, high = number_in(first), number_in(second)
        if low is not None and high is not None:
            if low > high:
                return first, second
        elif "-" in first + second or re.sub("[0-9]", "0", first) != re.sub("[0-9]", "0", second):
            return first, second
    return None


def _ordering(holds: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def compare(left: Any, right: Any) -> bool:
        require_defined(left, right)
        if isinstance(left, str) and isinstance(right, str):
            if _misleading([left, right]):
                advice = 'make them numbers with "| int" or "| float"'
                raise TypeError(f"{show(left)} and {show(right)} are text, and would not compare as numbers; {advice}")
        elif left is None or right is None:
            raise TypeError("null has no order; test for it first")
        elif describe(left) != describe(right) and (isinstance(left, str) or isinstance(right, str)):
            is_date = isinstance(left, date) or isinstance(right, date)
            advice = 'make the date text with "| string"' if is_date else 'make text a number with "| int" or "| float"'
            raise TypeError(f"cannot compare {named(left)} with {named(right)}; {advice}")
        weigh(left)
        return bool(holds(_comparable(left), _comparable(right)))

    return compare


# By the names that Jinja's parser gives them.
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "lt": _ordering(operator.lt),
    "lteq": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "gteq": _ordering(operator.ge),
    "in": contains,
    "notin": lambda item, container: not contains(item, container),
}
_TEST_NAMES = {"eq": "== eq equalto", "ne": "!= ne", "lt": "< lt lessthan", "lteq": "<= le"}
_TEST_NAMES |= {"gt": "> gt greaterthan", "gteq": ">= ge", "in": "in"}
TESTS = {name: COMPARISONS[comparison] for comparison, names in _TEST_NAMES.items() for name in names.split()}


def sort_keys(values: list[Any], case_sensitive: bool, numeric: bool | None) -> list[Any]:
    """A sort key for each value. `numeric` is whether text counts as numbers, or None if the template does not say."""
    require_defined(*values)
    if any(isinstance(value, list | tuple | dict) for value in values):
        weigh(values)
    if numeric:
        values = [to_float(value) for value in paced(values)]
    elif numeric is None and (pair := _misleading([value for value in values if isinstance(value, str)])):
        advice = "give the filter numeric=true to order them as numbers, or numeric=false to order them as text"
        raise TypeError(f"{show(pair[0])} and {show(pair[1])} are text, and would not be ordered as numbers; {advice}")
    if any(isinstance(value, Decimal | date) for value in values):
        values = list(map(_comparable, values))
    return [value.lower() if isinstance(value, str) and not case_sensitive else value for value in values]
