"""Where in the journal a run has learned a text.

A strand may use only what was learned before its own position. What a parallel strand has learned so far depends on
timing, and would differ in a replay.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol


class Located(Protocol):
    """A strand, at its next slot."""

    @property
    def key(self) -> str: ...

    @property
    def slot(self) -> int: ...


class Place(NamedTuple):
    key: str
    slot: int

    def precedes(self, other: Place) -> bool:
        if self.key == other.key:
            return True
        for own, others in zip(self._way(), other._way(), strict=False):
            if own != others:
                return own[0] < others[0] or (own[0] == others[0] and own[1] < 0)
        return False

    def _way(self) -> list[tuple[int, int]]:
        """The slot and index of each fork that led here, and then the slot."""
        forks = (fork.partition(".") for fork in self.key.split("/")[1:])
        return [*((int(slot), int(index)) for slot, _, index in forks), (self.slot, -1)]


START = Place("", 0)


class Learned:
    """A set of texts, each with the places where it was learned. Any thread may add to it."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, Place]] = {}

    def add(self, text: str, place: Place) -> None:
        self._places.setdefault(text, {}).setdefault(place.key, place)

    def has(self, text: str, viewer: Place | None) -> bool:
        places = self._places.get(text)
        if not places or viewer is None or viewer.key in places:
            return bool(places)
        return any(place.precedes(viewer) for place in tuple(places.values()))
