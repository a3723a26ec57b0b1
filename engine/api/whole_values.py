"""Gives a log's cut values in full, from a read-only replay. They wait in a temporary file, and not in memory."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from tempfile import SpooledTemporaryFile

from engine.api.inspection.looking import Look, Visitor, looking
from engine.data.stored import shown
from engine.data.values import Json, Value
from engine.errors import StudioloError
from engine.limits import MEBIBYTE
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.runtime.runs.replay import EndOfReplay
from engine.store.codec import decode, encode
from engine.store.database import Database
from engine.store.logs.exchanges import Lazy
from engine.store.logs.previews import is_start_of
from engine.store.logs.rows import Rows
from engine.store.records import Entry, RunRecord
from engine.store.secrets.secrets import Secrets

_MASKED_ALREADY = Secrets({})
_NOT_REACHED = "they are computed from a secret, or a resume has gone back past their steps"
_SMALL_CHARS = 200


class _Spool:
    def __init__(self) -> None:
        opened = ExitStack()
        self.file = opened.enter_context(SpooledTemporaryFile(MEBIBYTE))  # noqa: SIM115
        # It stays open for as long as any value of a lazy log may be read.
        weakref.finalize(self, opened.close)


class _Whole(Lazy):
    __slots__ = ("_length", "_spool", "_start")

    def __init__(self, spool: _Spool, value: Value) -> None:
        self._spool = spool
        self._start = spool.file.seek(0, 2)
        self._length = spool.file.write(encode(value, _MASKED_ALREADY))

    def read(self) -> Value:
        self._spool.file.seek(self._start)
        return decode(self._spool.file.read(self._length))


class Collector(Visitor):
    """Takes the values that the `wanted` rows have cut, as the replay logs them."""

    def __init__(self, rows: Rows, wanted: Iterable[Json], look: Look) -> None:
        super().__init__(look)
        self.found: dict[tuple[int, str], Lazy] = {}
        self.missing = {(row["id"], key) for row in wanted for key in row.get("cut", ())}
        self._rows = rows
        self._spool = _Spool()

    @property
    def has_enough(self) -> bool:
        return not self.missing

    def entry(self, entry: Entry) -> None:
        detail = entry.detail
        # The replay's rows would otherwise hold all values of the run. `Look` compares the small ones with the log.
        entry.detail = {key: value for key, value in detail.items() if _is_small(value)}
        for key, value in detail.items():
            if (entry.id, key) in self.missing:
                whole = self._rows.tokens.mask(shown(self.tracker.mask(value)))
                if is_start_of(self._rows.by_id[entry.id][key], whole):
                    self.found[entry.id, key] = _Whole(self._spool, whole)
                    self.missing.remove((entry.id, key))

    def known(self, entry: Entry) -> None:
        self.entry(entry)

    def before_step(self, frame: Frame, step: Step, row: int | None) -> None:
        if not self.missing:
            raise EndOfReplay

    def fill_in(self) -> str | None:
        """Puts the values into their rows. Gives the reason, if some stay cut."""
        for (number, key), whole in self.found.items():
            row = self._rows.by_id[number]
            row[key] = whole
            row["cut"].remove(key)
            if not row["cut"]:
                del row["cut"]
        if self.missing and self.look.departure:
            return f"the run {self.look.run.id} cannot be replayed: {self.look.departure}"
        return _NOT_REACHED if self.missing else None


def _is_small(value: Value) -> bool:
    return isinstance(value, int) or (isinstance(value, str) and len(value) <= _SMALL_CHARS)


def make_whole(database: Database, run: RunRecord, rows: Rows, wanted: list[Json]) -> str | None:
    """Puts a `Lazy` in place of each cut value of the wanted rows. Gives the reason, if some stay cut."""
    try:
        with looking(database, run, partial(Collector, rows, wanted), previews=False) as collector:
            return collector.fill_in()
    except StudioloError as error:
        return str(error)
