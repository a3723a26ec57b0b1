"""All that a run's owner writes. Rows wait in memory until the next commit, and each commit checks the epoch.

Waiting rows are safe to lose: they are log rows, which a replay writes again, and effects that nothing outside has
seen the results of. The runtime commits before and after every effect that touches the world.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import TypeVar

from engine.errors import StoreError
from engine.store.codec import encode, storable
from engine.store.database import Database, Ownership, Read, Statements
from engine.store.records import UNFINISHED, Cancel, EffectRecord, Entry, Held, RunRecord, Undo, Wait
from engine.store.secrets.secrets import Secrets
from engine.store.tables.blobs import note_uses
from engine.store.tables.effect_columns import LARGE_BYTES, read_column
from engine.store.tables.endings import begin_cancelling, let_go
from engine.store.tables.runs import Snapshot
from engine.store.tables.waits import save_waits, was_woken

T = TypeVar("T")

_SLOW_COMMIT_SECONDS = 1
_EXIT_PATIENCE_SECONDS = 3
_MASKED_ALREADY = Secrets({})
_ADD_EFFECT = (
    f"INSERT INTO effects (run, {', '.join(EffectRecord.COLUMNS)}, base, head, tail, request)"
    f" VALUES (?{', ?' * (len(EffectRecord.COLUMNS) + 4)})"
)
_CHANGING = [name for name in EffectRecord.COLUMNS if name not in ("id", "kind")]
_CHANGE_EFFECT = f"UPDATE effects SET {' = ?, '.join(_CHANGING)} = ? WHERE run = ? AND id = ?"
_AROUND_OUTCOME = [name for name in _CHANGING if name != "outcome"]
_CHANGE_AROUND_OUTCOME = f"UPDATE effects SET {' = ?, '.join(_AROUND_OUTCOME)} = ? WHERE run = ? AND id = ?"
_all_columns, _changing_columns = attrgetter(*EffectRecord.COLUMNS), attrgetter(*_CHANGING)
_SAVE_ENTRY = (
    "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run, id) DO UPDATE SET"
    " status = excluded.status, ended = excluded.ended, text = excluded.text, detail = excluded.detail"
)


class OwnershipLost(StoreError):
    pass


class RunWriter:
    def __init__(self, database: Database, run: RunRecord, ownership: Ownership | None) -> None:
        self.database = database
        self.run = run
        self.cancel_requested: int = Cancel.NO
        # Whether the run may have places or events to let go of at its end.
        self.may_hold = run.epoch > 1
        self.committed_at = time.monotonic()
        # A resumed run commits no rows until it does something new, so a failed replay leaves the store unchanged.
        self.defers_rows = False
        self.new_snapshot: Snapshot | None = None
        self.new_start: bytes | None = None
        self._has_changed_run = False
        self._failure: str | None = None
        self._ownership = ownership
        self._lock = threading.RLock()
        self._effects: dict[int, EffectRecord] = {}
        self._entries: dict[int, Entry] = {}
        self._waits: dict[str, Wait] = {}
        self._fence = f"SELECT epoch, cancel_requested FROM runs WHERE number = ?{database.for_update}"

    def save_effect(self, effect: EffectRecord) -> None:
        with self._lock:
            self._effects[effect.id] = effect

    def held_outcome(self, effect: EffectRecord) -> Held:
        """An ended effect's outcome, for keeping in memory. For a large one, a function that reads it again."""
        held = effect.held
        if not isinstance(held, bytes) or len(held) <= LARGE_BYTES:
            return held
        with self._lock:
            if effect.id in self._effects:
                if self.defers_rows:
                    return held
                self.commit()
        return partial(read_column, self.database, self.run.number, "outcome", effect.id)

    def save_entry(self, entry: Entry) -> None:
        with self._lock:
            self._entries[entry.id] = entry

    def save_wait(self, wait: Wait) -> None:
        with self._lock:
            self._waits[wait.id] = wait

    def clear_restored(self) -> None:
        """A person has said that the run went no further elsewhere than its journal shows."""
        with self._lock:
            self.run, self._has_changed_run = self.run._replace(restored=0), True

    def allow_undo(self) -> None:
        """Before a step with an `undo`, so that `cancel` knows without a replay that it needs one."""
        with self._lock:
            if not self.run.undo:
                self.run, self._has_changed_run = self.run._replace(undo=int(Undo.POSSIBLE)), True

    def blob_database(self) -> Database:
        """Where the run's files and long lists go."""
        return self.database

    def commit(self, *, synced: bool = False) -> None:
        self.commit_with(lambda statements: None, synced=synced)

    def commit_with(self, change: Callable[[Statements], T], *, synced: bool = False) -> T:
        """Commit the waiting rows together with a change, which may save more of them."""
        with self._lock:
            if self._failure:
                raise StoreError(self._failure)
            began = time.monotonic()
            try:
                with self.database.transaction(synced=synced) as statements:
                    self._check_owner(statements.execute)
                    result = change(statements)
                    self._write(statements)
            except (StoreError, KeyboardInterrupt) as error:
                # The waiting rows may describe a change that was rolled back, so no other branch may commit them.
                if not isinstance(error, OwnershipLost):
                    self._failure = str(error) or "a write to the store was interrupted"
                raise
            for effect in self._effects.values():
                effect.request = None
            self._forget()
            self.defers_rows = False
            self.committed_at = time.monotonic()
            if self.committed_at - began > _SLOW_COMMIT_SECONDS:
                # The process may have been frozen until its lease ended, and is perhaps about to start an effect.
                self._check_owner(self.database.query)
            return result

    def refresh(self) -> None:
        """Let readers see the log so far, and learn whether the run is to be cancelled."""
        if not self.defers_rows and (self._entries or self._effects):
            self.commit()
        else:
            self._check_owner(self.database.query)
            self.committed_at = time.monotonic()

    def _check_owner(self, read: Read) -> None:
        rows = list(read(self._fence, (self.run.number,)))
        if self._ownership is None or not rows or rows[0][0] != self.run.epoch:
            raise OwnershipLost(f"another process has taken over the run {self.run.id}, so this one stopped")
        self.cancel_requested = rows[0][1]

    def _write(self, statements: Statements) -> None:
        number = self.run.number
        added, changed, moved = [], [], []
        for row in self._effects.values():
            if callable(row.held):
                moved.append(row)
            elif row.request is None:
                changed.append((*_changing_columns(row), number, row.id))
            else:
                added.append((number, *_all_columns(row), row.base, *row.request))
        if added:
            statements.executemany(_ADD_EFFECT, added)
        if changed:
            statements.executemany(_CHANGE_EFFECT, changed)
        if moved:
            columns = attrgetter(*_AROUND_OUTCOME)
            statements.executemany(_CHANGE_AROUND_OUTCOME, ((*columns(row), number, row.id) for row in moved))
        if self._entries:
            save_entries(statements, number, self._entries.values())
        if self._waits:
            save_waits(statements, self.run, self._waits.values())
        if self.new_snapshot:
            self.new_snapshot.keep(statements)
            values = (self.new_snapshot.digest, self.new_snapshot.version, number)
            statements.execute("UPDATE runs SET snapshot = ?, version = ? WHERE number = ?", values)
        if self.new_start:
            statements.execute("UPDATE runs SET start = ? WHERE number = ?", (self.new_start, number))
            note_uses(statements, number, self.new_start)
        if self._has_changed_run:
            sql = "UPDATE runs SET restored = restored * ?, undo = ? WHERE number = ?"
            statements.execute(sql, (self.run.restored, self.run.undo, number))

    def _forget(self) -> None:
        self._effects, self._entries, self._waits = {}, {}, {}
        self.new_snapshot = self.new_start = None
        self._has_changed_run = False

    def finish(self, status: str, outcome: bytes | None, waits: Iterable[Wait] = ()) -> str:
        """End this ownership. Gives the status stored: a run that stops unfinished obeys a request to cancel.

        It gives "running", and the ownership stays, if the run has to be replayed at once: because one of its `waits`
        has been woken, or to undo its steps.
        """

        def change(statements: Statements) -> str:
            final = "cancelled" if self.cancel_requested and status in UNFINISHED else status
            if final == "cancelled" and self.run.undo and self.cancel_requested == Cancel.WITH_UNDO:
                begin_cancelling(statements, self.run)
                self.run = self.run._replace(undo=int(Undo.CANCELLING))
                final = status if status == "interrupted" else "running"
            elif final == "waiting" and was_woken(statements, self.run, waits):
                final = "running"
            if final != "running":
                columns = "status = ?, ended = ?, outcome = ?, cancel_requested = 0, deaths = 0"
                values = (final, time.time(), outcome, self.run.number)
                statements.execute(f"UPDATE runs SET {columns} WHERE number = ?", values)
            if final not in UNFINISHED and (self.may_hold or final == "cancelled"):
                let_go(statements, self.run, final)
            return final

        stored = status
        try:
            stored = self.commit_with(change)
            return stored
        finally:
            if stored != "running":
                self.release()

    def successor(self) -> RunWriter:
        """A writer for another replay under the same ownership."""
        with self._lock:
            writer, self._ownership = RunWriter(self.database, self.run, self._ownership), None
        writer.may_hold = True
        return writer

    def give_back(self, before: RunRecord, answered: Iterable[Wait]) -> None:
        """Restore the run's status from before the claim, reopen the questions that the claim answered, and release."""
        with self._lock:
            self._forget()
            for question in answered:
                reopened = question._replace(answer=None, answered_by=None, reason=None, answered=None, value=None)
                self.save_wait(reopened)
            sql, row = "UPDATE runs SET status = ?, ended = ? WHERE number = ?", (before.status, before.ended)
            try:
                self.commit_with(lambda statements: statements.execute(sql, (*row, before.number)))
            finally:
                self.release()

    def release(self) -> None:
        with self._lock:
            ownership, self._ownership = self._ownership, None
        if ownership:
            ownership.release()


def save_entries(statements: Statements, run: int, entries: Iterable[Entry]) -> None:
    statements.executemany(_SAVE_ENTRY, [_entry_row(run, entry) for entry in entries])


def _entry_row(run: int, row: Entry) -> tuple[object, ...]:
    detail = encode(row.detail, _MASKED_ALREADY) if row.detail else None
    place = (run, row.id, row.parent, row.strand, row.type, row.name)
    return (*place, row.status, row.started, row.ended, row.text and storable(row.text), detail)


def write_before_exit(write: Callable[[], object]) -> None:
    """Try a last write while the process is stopping. It waits only a few seconds, and ignores a failure."""

    def attempt() -> None:
        with suppress(StoreError):
            write()

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(_EXIT_PATIENCE_SECONDS)
