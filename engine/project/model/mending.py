"""Mends two errors that models make in arguments: null for a member that they leave out, and JSON inside text.

It works from the validator's errors, so it need not interpret `$ref` or `anyOf`, and never changes a value that fits.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from engine.data.values import Value, copy_value, from_json, is_decimal

# Text that was converted may hold further errors, which only the next pass sees.
_MOST_PASSES = 10
_LEFT_OUT = object()
_TYPE_NAMES = {type(None): "null", bool: "boolean", int: "integer", list: "array", dict: "object", str: "string"}


class _Change(NamedTuple):
    holder: Any
    key: str | int
    value: Value


def mended(value: Value, errors_of: Callable[[Value], Sequence[Any]]) -> Value:
    """A copy without those two errors. It may still have other faults."""
    top = [copy_value(value)]
    for _ in range(_MOST_PASSES):
        changes = [change for error in errors_of(top[0]) for change in _changes_for(error, top)]
        if not changes:
            break
        for holder, key, new in changes:
            if new is _LEFT_OUT:
                holder.pop(key, None)
            else:
                holder[key] = new
    return top[0]


def _changes_for(error: Any, top: list[Value]) -> list[_Change]:
    """The changes that fix the error, or none if it is of another kind."""
    holder: Any = top
    key: str | int = 0
    for part in error.instance_path:
        holder = holder[key]
        key = str(part) if isinstance(holder, dict) else int(part)
        if isinstance(holder, dict) and key not in holder:
            # The validator saw a broken character as a question mark.
            return []
    value, keyword = holder[key], error.kind.name
    if value is None:
        return [_Change(holder, key, _LEFT_OUT)] if isinstance(holder, dict) else []
    if keyword in ("additionalProperties", "unevaluatedProperties"):
        names = error.kind.value
        are_null = all(value.get(name, "") is None for name in names)
        return [_Change(value, name, _LEFT_OUT) for name in names] if are_null else []
    if keyword in ("anyOf", "oneOf"):
        return _changes_for_choice(getattr(error.kind, "context", ()), top)
    if isinstance(value, str) and keyword in ("type", "enum", "const"):
        return [_Change(holder, key, data) for data in _parsed(value, keyword, error.kind.value)]
    return []


def _changes_for_choice(branches: Sequence[Sequence[Any]], top: list[Value]) -> list[_Change]:
    """The changes for the branch of `anyOf` or `oneOf` that can be fixed with the fewest."""
    ways = []
    for errors in branches:
        changes = [_changes_for(error, top) for error in errors]
        if changes and all(changes):
            ways.append([change for some in changes for change in some])
    return min(ways, key=len, default=[])


def _parsed(text: str, keyword: str, wanted: Any) -> list[Value]:
    """A list of the text's JSON value if that satisfies the keyword, else an empty one."""
    try:
        data = from_json(text.lower() if text.lower() in ("true", "false") else text)
    except ValueError:
        return []
    kind = _TYPE_NAMES.get(type(data), "number")
    if kind == "string":
        return []
    if keyword != "type":
        options = wanted if keyword == "enum" else [wanted]
        return [data] * any(one == data and isinstance(one, bool) == (kind == "boolean") for one in options)
    if kind in wanted or (kind == "integer" and "number" in wanted):
        return [data]
    if "integer" in wanted and (isinstance(data, float) or is_decimal(data)) and math.isfinite(data):
        # Beyond 2**53, only the text has the digits.
        from decimal import Decimal

        exact = Decimal(text.removeprefix("\ufeff"))
        return [int(exact)] * (exact == int(exact))
    return []
