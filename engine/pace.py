"""Lets a time-out end long work that has no loop with checkpoints, such as a comparison of large values.

Work is counted and not timed, so that a replay looks at the clock at the same places.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from engine.limits import Limits

T = TypeVar("T")

# A unit is about what it takes to visit one element.
_UNITS_BETWEEN_LOOKS = 5000


class _Host(Protocol):
    @property
    def limits(self) -> Limits: ...

    def keep_time(self) -> None: ...


class Pace:
    """The work of one run of a script, or of one rendering of a template."""

    __slots__ = ("host", "spent")

    def __init__(self, host: _Host) -> None:
        self.host = host
        self.spent = 0


PACE: ContextVar[Pace | None] = ContextVar("pace", default=None)


def spend(units: int) -> None:
    """Counts work for the script or template that is running. Never call it inside an effect."""
    if pace := PACE.get():
        pace.spent += units
        if pace.spent >= _UNITS_BETWEEN_LOOKS:
            pace.spent = 0
            pace.host.keep_time()


def paced(items: Collection[T]) -> Iterable[T]:
    """The items, each of which counts as work."""
    if len(items) > _UNITS_BETWEEN_LOOKS:
        return _one_by_one(items)
    spend(len(items))
    return items


def _one_by_one(items: Iterable[T]) -> Iterator[T]:
    for item in items:
        spend(1)
        yield item
