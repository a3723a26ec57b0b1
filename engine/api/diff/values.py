"""Compares two values, down to the members that differ."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from engine.api.diff.incidental import Incidentals
from engine.data.values import Json, Value, as_text, from_json

# Members in which a service says how it handled one request.
_BOOKKEEPING = {"timings", "system_fingerprint", "signature", "thoughtSignature", "thought_signature"}


def differences(path: str, ours: Value, theirs: Value, incidentals: Incidentals, *, may_vary: bool) -> Iterator[Json]:
    """Each has a `path`, and `run` and `other` unless that side lacks the member, as `...` does."""
    waiting = [(path, ours, theirs)]
    while waiting:
        path, ours, theirs = waiting.pop()
        if is_same(ours, theirs):
            continue
        if isinstance(ours, str) and isinstance(theirs, str):
            ours, theirs = _as_data(ours, theirs)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            keys = [key for key in ours | theirs if key not in _BOOKKEEPING]
            waiting += [(f"{path}.{key}", ours.get(key, ...), theirs.get(key, ...)) for key in reversed(keys)]
        elif isinstance(ours, list) and isinstance(theirs, list):
            places = reversed(range(max(len(ours), len(theirs))))
            waiting += [(f"{path}[{place}]", _item(ours, place), _item(theirs, place)) for place in places]
        elif not (_are_alike(ours, theirs) and incidentals.explain(as_text(ours), as_text(theirs), may_vary=may_vary)):
            yield {"path": path} | sides(ours, theirs)


def sides(ours: Value, theirs: Value) -> Json:
    return {side: value for side, value in (("run", ours), ("other", theirs)) if value is not ...}


def is_same(ours: Value, theirs: Value) -> bool:
    """Python takes true for 1, also inside a list, so the truth values are counted."""
    return bool(ours == theirs) and (isinstance(ours, str | bytes) or _truths(ours) == _truths(theirs))


def _item(items: list[Value], place: int) -> Value:
    return items[place] if place < len(items) else ...


def _are_alike(ours: Value, theirs: Value) -> bool:
    return type(ours) is type(theirs) and not isinstance(ours, bool | bytes)


def _as_data(ours: str, theirs: str) -> tuple[Value, Value]:
    """A body or a tool's arguments are JSON in a text."""
    if ours.lstrip().startswith(("{", "[")) and theirs.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return from_json(ours), from_json(theirs)
    return ours, theirs


def _truths(value: Value) -> list[str]:
    return re.findall("True|False", repr(value))
