"""The undos that a strand's steps have left. None of this is stored: a replay passes the same steps."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable
from typing import Any, NamedTuple

from engine.project.model.steps import Step


class LeftUndo(NamedTuple):
    """`frame` is a copy of the step's, from just after it.

    Within an attempt, `place` is the same for the same step and items in the next attempt. `origins` are those of the
    step's writes, and `unsafe` those of them that a later attempt does not send again.
    """

    step: Step
    frame: Any
    place: Hashable
    origins: frozenset[object]
    unsafe: frozenset[object]


class EarlierUndos:
    """Those of the failed attempts of one step. A later attempt that does the same again leaves no second undo."""

    def __init__(self, undos: list[LeftUndo]) -> None:
        self._undos, self._first = undos, len(undos)
        self._earlier: dict[int, LeftUndo] = {}
        self._by_place: dict[Hashable, deque[LeftUndo]] = defaultdict(deque)
        self._forgets = False

    def begin_again(self, *, forget: bool) -> None:
        """With `forget`, the project has said that repeating any write is harmless."""
        self._forgets = forget
        for undo in self._undos[self._first :]:
            self._earlier[id(undo)] = undo
            self._by_place[undo.place].append(undo)
        del self._undos[self._first :]

    def replace_by(self, later: LeftUndo) -> bool:
        alike = self._by_place.get(later.place)
        same = next((one for one in alike or () if self._forgets or later.unsafe <= one.origins), None)
        if alike and same:
            del alike[next(index for index, one in enumerate(alike) if one is same)], self._earlier[id(same)]
        return same is not None

    def end(self) -> None:
        self._undos[self._first : self._first] = self._earlier.values()
