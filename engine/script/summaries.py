"""A cache of results such as the sum of a large array, because a loop may ask for the same one on every pass."""

from collections.abc import Callable
from typing import Any, TypeVar

from engine.data.values import Value
from engine.script.sharing import is_shared
from engine.script.strict import IS_STRICT

T = TypeVar("T")

_LARGE = 100
_KEPT = 8


class Summaries:
    """The cache's reference makes `own` copy a value before any change, so an entry never goes stale."""

    def __init__(self) -> None:
        self._entries: list[tuple[Value, object, Any]] = []

    def of(self, value: Value, summarise: Callable[[Value], T]) -> T:
        if len(value) < _LARGE:
            return summarise(value)
        question = (summarise, IS_STRICT.get())
        for entry in self._entries:
            if entry[0] is value and entry[1] == question:
                return entry[2]  # type: ignore[no-any-return]
        summary = summarise(value)
        self._entries = [
            *(entry for entry in self._entries[1 - _KEPT :] if is_shared(entry, 0)),
            (value, question, summary),
        ]
        return summary
