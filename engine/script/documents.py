"""A cache of parsed texts, because scripts pick many values out of one document."""

from __future__ import annotations

from _thread import allocate_lock
from collections.abc import Callable
from typing import Any, TypeVar

from engine.script.sharing import is_shared

T = TypeVar("T")

_KEPT_OF_A_SIZE = 6


class Documents:
    """Each size class has its own few entries, so parsing the items of a list never evicts the list."""

    def __init__(self) -> None:
        # For each size, the entries [text, parser, parse], with the one used last at the end.
        self._by_size: dict[int, list[list[Any]]] = {}
        self._lock = allocate_lock()

    def parsed(self, text: str, parser: Callable[[str], T]) -> T:
        size = len(text).bit_length()
        with self._lock:
            entries = self._by_size.get(size, [])
            for index, entry in enumerate(entries):
                if entry[1] is parser and entry[0] == text:
                    # Keep this string object, so that the next comparison succeeds by identity.
                    entry[0] = text
                    entries.append(entries.pop(index))
                    return entry[2]  # type: ignore[no-any-return]
            self._forget_unused(size)
        parse = parser(text)
        with self._lock:
            self._by_size[size] = [*self._by_size.get(size, [])[1 - _KEPT_OF_A_SIZE :], [text, parser, parse]]
        return parse

    def _forget_unused(self, new_size: int) -> None:
        """Drops the texts up to about this size that only the cache holds, so a loop over responses keeps none."""
        for size, entries in self._by_size.items():
            if size <= new_size + 1:
                entries[:] = [entry for entry in entries if is_shared(entry, 0)]
