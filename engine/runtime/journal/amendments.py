"""Applies what a fork or a `resume --set` has changed, at the same point of every replay.

A point is the nth event with some label that a strand passes while it is at one slot. Events are the start and the end
of a step, and the start of an operation or a section. They have names, so a point outlasts most edits of the project.
Only a run that has amendments loads this module.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from engine.data.values import Value
from engine.runtime.journal.strand import Amendment, Strand, fork_of


class Point(NamedTuple):
    """Without a label, it is the moment at which the strand comes to the slot."""

    slot: int
    label: str = ""
    nth: int = 1


class _Variables(Protocol):
    amended: tuple[Mapping[str, Value], ...]


class _Frame(Protocol):
    @property
    def strand(self) -> Strand: ...

    @property
    def variables(self) -> _Variables: ...

    def amend(self, values: Mapping[str, Value]) -> None: ...


def fork_key(strand: str, slot: int) -> str:
    return f"{strand}/{slot}"


class Amendments:
    """Those of one run. Each strand's own thread calls the methods for it."""

    def __init__(self, stored: Sequence[Amendment]) -> None:
        self.stored = stored
        self._points: dict[str, list[tuple[int, Point]]] = {}
        for index, amendment in enumerate(stored):
            for strand, point in amendment["points"].items():
                self._points.setdefault(strand, []).append((index, Point(*point)))
        self._passed = Counter[tuple[int, str]]()
        # The ids that the run has had. The part before its first fork sees the first.
        forks = [amendment for amendment in stored if "origin" in amendment]
        self.run_ids = [*(one["origin"] for one in forks[:1]), *(one["id"] for one in forks)]
        self.reworded = max((amendment.get("reworded", 0) for amendment in stored), default=0)

    def reach(self, frame: _Frame, label: str = "") -> None:
        """The frame's strand passes an event, or without a label has just taken a slot."""
        strand = frame.strand
        for index, point in self._points.get(strand.key, ()):
            if index in strand.amended or strand.slot < point.slot:
                continue
            if strand.slot == point.slot and point.label:
                self._passed[index, strand.key] += label == point.label
                if self._passed[index, strand.key] < point.nth:
                    continue
            self._apply(index, strand)
        self._catch_up(frame)

    def note_failure(self, strand: Strand) -> None:
        """A failure begins or passes through the strand."""

    def branches_due(self, strand: Strand) -> int:
        """How many branches have to start at the strand's next slot, so that each point is reached."""
        key = fork_key(strand.key, strand.slot)
        return max((amendment["branches"].get(key, 0) for amendment in self.stored), default=0)

    def begin_branch(self, frame: _Frame) -> None:
        parent, slot, number = fork_of(frame.strand.key)
        for index, amendment in enumerate(self.stored):
            if number >= amendment["branches"].get(fork_key(parent, slot), number + 1):
                self._apply(index, frame.strand)
        self.reach(frame)

    def join(self, frame: _Frame, branch: Strand) -> None:
        """Call this before the branch's changes are merged, because those may build on the new values."""
        for index in branch.amended:
            self._apply(index, frame.strand)
        self._catch_up(frame)

    def _apply(self, index: int, strand: Strand) -> None:
        if index not in strand.amended:
            strand.amended = (*strand.amended, index)
            if forks := [one for one in strand.amended if "origin" in self.stored[one]]:
                strand.enter_fork(self.stored[max(forks)]["id"])

    def _catch_up(self, frame: _Frame) -> None:
        """A strand has several copies of the globals if it runs a single task as a branch."""
        for index in frame.strand.amended[len(frame.variables.amended) :]:
            frame.amend(self.stored[index]["values"])
