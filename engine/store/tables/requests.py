"""Puts the stored requests of a run together again from their deltas."""

from __future__ import annotations

import threading
from typing import NamedTuple

from engine.limits import MEBIBYTE
from engine.store.database import Database
from engine.store.records import RunRecord
from engine.store.tables.effect_columns import Column

_SHAPES = "SELECT id, base, head, LENGTH(request), tail FROM effects WHERE run = ?"
# Recent requests are held as bases for the next: this many in any case, and more while they are small.
_LEAST_HELD = 2
_HELD_BYTES = MEBIBYTE


class _Shape(NamedTuple):
    """A delta, with the length of its middle."""

    base: int | None
    head: int
    middle: int
    tail: int

    @property
    def length(self) -> int:
        return self.head + self.middle + self.tail


# (start, end, place): the bytes from `start` to `end` of some base belong at `place` in the request being read.
_Span = tuple[int, int, int]


class StoredRequests:
    """Reads in any order, since a parallel effect's base may have a higher id. Any thread may use it."""

    def __init__(self, database: Database, run: RunRecord) -> None:
        self._database = database
        self._number = run.number
        self._lock = threading.Lock()
        self._middles = Column(database, run.number, "request")
        self._shapes: dict[int, _Shape] = {}
        self._bases: set[int | None] = set()
        self._recent: dict[int, bytes] = {}
        self._recent_bytes = 0

    def read(self, effect: int) -> bytes:
        """Raises ValueError, TypeError or LookupError if a row is damaged."""
        with self._lock:
            if effect not in self._shapes:
                rows = self._database.query(_SHAPES, (self._number,))
                self._shapes = {row[0]: _Shape(*row[1:]) for row in rows}
                self._bases = {shape.base for shape in self._shapes.values()}
            request = self._assemble(effect)
            if effect in self._bases and effect not in self._recent:
                self._recent[effect] = request
                self._recent_bytes += len(request)
                while len(self._recent) > _LEAST_HELD and self._recent_bytes > _HELD_BYTES:
                    self._recent_bytes -= len(self._recent.pop(next(iter(self._recent))))
            return request

    def _assemble(self, effect: int) -> bytes:
        """Follows the chain of bases for the bytes that are still missing, without building the requests on it."""
        at, pieces = effect, list[tuple[int, bytes]]()
        spans = [(0, self._shapes[at].length, 0)]
        for _ in self._shapes:
            if (whole := self._recent.get(at)) is not None:
                pieces += [(place, whole[start:end]) for start, end, place in spans]
                spans = []
            else:
                spans = self._fill(at, spans, pieces)
            if not spans or (base := self._shapes[at].base) is None:
                return b"".join(piece for _, piece in sorted(pieces))
            at = base
        raise ValueError("its request builds on itself")

    def _fill(self, effect: int, spans: list[_Span], pieces: list[tuple[int, bytes]]) -> list[_Span]:
        """Add to `pieces` the bytes in this effect's row. Gives the spans that are left, as parts of its base."""
        base, head, middle, tail = self._shapes[effect]
        if base is not None and base not in self._shapes:
            raise LookupError(f"its request builds on the row {base}, which is missing")
        base_length = 0 if base is None else self._shapes[base].length
        if min(head, tail) < 0 or head + tail > base_length:
            raise ValueError(f"the request of the row {effect} does not fit the one that it builds on")
        after, shift = head + middle, base_length - tail - head - middle
        left, stored = [], None
        for start, end, place in spans:
            if start < head:
                left.append((start, min(end, head), place))
            if (first := max(start, head)) < (last := min(end, after)):
                stored = stored or bytes(self._middles.read(effect))
                pieces.append((place + first - start, stored[first - head : last - head]))
            if (first := max(start, after)) < end:
                left.append((first + shift, end + shift, place + first - start))
        return left
