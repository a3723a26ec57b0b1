"""Holds what a template builds to `limits.value_size`."""

from collections.abc import ItemsView, Iterable, Iterator, Sized
from typing import Any, TypeVar

from engine.data.values import MAX_DEPTH
from engine.pace import PACE, spend

T = TypeVar("T")

# An empty list takes the memory of this many elements.
CONTAINER_WEIGHT = 8
# Python's built-ins handle this many characters or elements in the time of one unit of `spend`.
BULK = 50


class TooLarge(Exception):
    """Its text is the whole message."""


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"the template would build a value of more than {limit:,} characters or elements; "
        "build it in parts, or raise limits.value_size"
    )


def too_deep() -> TooLarge:
    return TooLarge(f"the template would build a value that nests deeper than {MAX_DEPTH} levels")


class Budget:
    """Counts what one rendering builds. `allow` raises TooLarge for a size over the limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._built = 0
        self._measured_at: dict[str, int] = {}

    def allow(self, size: float) -> None:
        if size > self._limit:
            raise too_large(self._limit)

    def built(self, value: T) -> T:
        if isinstance(value, str | bytes | list | tuple):
            self.allow(len(value))
            self._built += len(value)
            spend(len(value) // BULK)
        return value

    def each_built(self, items: Iterable[T]) -> Iterator[T]:
        size = 0
        for item in items:
            size += len(item) if isinstance(item, Sized) else 1
            self.allow(size)
            spend(1 + size // BULK**2)
            yield item

    def measure(self, value: Any, indent: int = 0) -> int:
        """The characters and elements in a value. A part that is in it twice counts twice, as it does in JSON."""
        # A value that has doubled has few distinct parts, so each is walked once.
        known: dict[tuple[int, int], int] = {}

        def size_of(part: Any, level: int) -> int:
            if not isinstance(part, list | tuple | dict):
                return len(part) if isinstance(part, str | bytes) else 0
            if level >= MAX_DEPTH:
                raise too_deep()
            if (key := (id(part), level)) not in known:
                members = (*part, *part.values()) if isinstance(part, dict) else part
                own = len(part) * (1 + indent * (level + 1)) + (CONTAINER_WEIGHT if level else 0)
                known[key] = own + sum(size_of(member, level + 1) for member in members)
                self.allow(known[key])
            return known[key]

        size = size_of(value, 0)
        self.allow(size)
        return size

    def keep(self, name: str, value: T) -> T:
        """Measure a namespace's member now and then. To do so on each pass of a loop would take quadratic time."""
        if self._built - self._measured_at.get(name, 0) > self._limit:
            self._measured_at[name] = self._built
            self.measure(value)
        return value


def weigh(value: Any) -> None:
    """Count the work of comparing or hashing a nested value beforehand, as Python cannot be stopped in it."""
    if isinstance(value, list | tuple | dict | ItemsView) and (pace := PACE.get()):
        spend(Budget(pace.host.limits.value_size).measure(list(value) if isinstance(value, ItemsView) else value))


class Output(list[str]):
    """Pieces of text that will be joined, held to the budget as they come."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._size = 0

    def append(self, piece: str) -> None:
        self._size += len(piece) or 1
        self._budget.allow(self._size)
        super().append(piece)

    def extend(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.append(piece)
