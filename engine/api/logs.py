"""The methods of `Store` that read the log of a run, or compare two."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.api.backend import Backend
from engine.data.values import Json
from engine.store.logs import logs
from engine.store.logs.attempts import rows_with_attempts
from engine.store.logs.exchanges import with_all_read

if TYPE_CHECKING:
    from engine.store.logs.rows import Rows
    from engine.store.records import RunRecord


class LogMethods:
    _backend: Backend

    def log(self, run: str, *, full: bool = False, lazy: bool = False) -> dict[str, Any]:
        """The shape of `logs RUN --json`. `full` adds each request and response, and gives cut values whole.

        With `lazy`, those stay out of memory: each has a `read()` that gives it, and an effect also has a `kind`.
        """
        database, record = self._backend.database, self._backend.find_run(run)
        rows = logs.read_rows(database, record, None if full else ())
        log = logs.describe_log(database, record, rows)
        if full:
            log |= self._complete(record, rows, list(rows.by_id.values()), lazy=lazy)
        return log

    def row(self, run: str, row: int, *, lazy: bool = False) -> dict[str, Any]:
        """One row as a `full` log has it, with all its requests, and without an operation's steps."""
        database, record = self._backend.database, self._backend.find_run(run)
        rows = logs.read_rows(database, record, {row, *rows_with_attempts(database, record, row)})
        found = rows.find(row)
        found["effects"] = rows.effects_of(row)
        found.pop("steps", None)
        note = self._complete(record, rows, [found], lazy=lazy)
        return found | note

    def effects(self, run: str, row: int, *, lazy: bool = False) -> list[Any]:
        """The requests and responses of the operation, step or attempt with this id in the run's log."""
        found = logs.read_effects(self._backend.database, self._backend.find_run(run), row)
        return [effect if lazy else effect.read() for effect in found]

    def diff(self, run: str, other: str) -> dict[str, Any]:
        """Where two runs part, in the shape of `logs RUN --diff OTHER --json`."""
        from engine.api.diff.runs import diff

        return diff(self._backend.database, self._backend.find_run(run), self._backend.find_run(other))

    def _complete(self, run: RunRecord, rows: Rows, wanted: list[Json], *, lazy: bool) -> Json:
        """Makes the rows whole. Gives what the answer has to say if that is not possible."""
        reason = None
        if any("cut" in row for row in wanted):
            from engine.api.whole_values import make_whole

            reason = make_whole(self._backend.database, run, rows, wanted)
        for row in () if lazy else wanted:
            with_all_read(row)
        return {"cut_because": reason} if reason else {}
