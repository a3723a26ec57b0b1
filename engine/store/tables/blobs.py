"""The tables `blobs`, `pieces` and `blob_uses`.

A blob is written piece by piece as a draft, and gets its key when it is whole. So a reader never finds half of one.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable

from engine.store.database import Database, Statements, change, first_value, lock

_REFERENCE = b'"blobs":['
_KEYS = re.compile(rb'"(?:file|records)","value":\{"blobs":\[([0-9a-f",]+)\]')
# For this long, a draft that is not written to and a blob that no run has taken yet are kept.
_GRACE_SECONDS = 86_400
_HELD_BYTES = 2 * 1024 * 1024
_DELETED_PIECES = 32
_ADD_PIECE = "INSERT INTO pieces (blob, first, length, data) VALUES (?, ?, ?, ?)"


class Draft:
    """A small blob is written in one commit, and not at all if the store has it."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._id = os.urandom(12).hex()
        self._held: list[tuple[str, int, int, bytes]] = []
        self._is_begun = False
        self.length = 0

    def add(self, length: int, data: bytes) -> None:
        """`length` is the piece's number of bytes or records, however `data` encodes them."""
        self._held.append((self._id, self.length, length, data))
        self.length += length
        if sum(len(piece[-1]) for piece in self._held) >= _HELD_BYTES:
            with self._database.transaction() as statements:
                self._write(statements)
            self._held, self._is_begun = [], True

    def _write(self, statements: Statements) -> None:
        sql = "INSERT INTO blobs (id, kept_until) VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET kept_until = ?"
        statements.execute(sql, (self._id, until := time.time() + _GRACE_SECONDS, until))
        statements.executemany(_ADD_PIECE, self._held)

    def finish(self, key: str, sha256: str | None, run: int | None) -> None:
        """Without a `run`, the blob waits for one that is yet to be created."""
        with self._database.transaction() as statements:
            lock(statements, "blobs")
            is_new = not list(statements.execute("SELECT 1 FROM blobs WHERE key = ?", (key,)))
            if is_new:
                self._write(statements)
                statements.execute("UPDATE blobs SET key = ?, sha256 = ? WHERE id = ?", (key, sha256, self._id))
            if run is None:
                statements.execute("UPDATE blobs SET kept_until = ? WHERE key = ?", (time.time() + _GRACE_SECONDS, key))
            else:
                _add_uses(statements, run, [key], ends_grace=is_new)
        if not is_new:
            self.discard()

    def discard(self) -> None:
        if self._is_begun:
            _remove(self._database, self._id)


def read_piece(database: Database, key: str, position: int) -> tuple[int, int, bytes] | None:
    """The piece that has this byte or record: its first position, its length and its data."""
    blob = "(SELECT id FROM blobs WHERE key = ?)"
    sql = f"SELECT first, length, data FROM pieces WHERE blob = {blob} AND first <= ? ORDER BY first DESC LIMIT 1"
    rows = database.query(sql, (key, position))
    return next(((first, length, bytes(data)) for first, length, data in rows if position < first + length), None)


def has_blob(database: Database, key: str) -> bool:
    return first_value(database, "SELECT 1 FROM blobs WHERE key = ?", key) is not None


def find_file(database: Database, sha256: str, run: int | None, project: str) -> tuple[str, int] | None:
    """The key and the size of a file that the run has. Without a run: that any of the project has, or none yet."""
    uses = "SELECT 1 FROM blob_uses JOIN runs ON number = run WHERE blob_uses.key = blobs.key AND project = ?"
    its = f"(kept_until IS NOT NULL OR EXISTS ({uses}))" if run is None else f"EXISTS ({uses} AND run = {run:d})"
    size = "SELECT COALESCE(SUM(length), 0) FROM pieces WHERE blob = blobs.id"
    rows = database.query(f"SELECT key, ({size}) FROM blobs WHERE sha256 = ? AND {its}", (sha256, project))
    return next(((key, int(size)) for key, size in rows), None)


def keys_in(stored: bytes) -> set[str]:
    """The blobs that encoded data refers to."""
    found = _KEYS.findall(stored) if _REFERENCE in stored else ()
    return {key for keys in found for key in keys.decode().replace('"', "").split(",")}


def note_uses(statements: Statements, run: int, stored: bytes) -> None:
    """The blobs that the encoded data refers to now stay for as long as the run does."""
    if keys := keys_in(bytes(stored)):
        lock(statements, "blobs")
        _add_uses(statements, run, keys, ends_grace=True)


def _add_uses(statements: Statements, run: int, keys: Iterable[str], *, ends_grace: bool) -> None:
    rows = [(run, key) for key in keys]
    statements.executemany("INSERT INTO blob_uses (run, key) VALUES (?, ?) ON CONFLICT DO NOTHING", rows)
    if ends_grace:
        statements.executemany("UPDATE blobs SET kept_until = NULL WHERE key = ?", [row[1:] for row in rows])


def remove_unused(database: Database) -> None:
    """Removes the blobs that no run, state, session or kept event refers to, and the drafts of dead processes."""
    unused = "COALESCE(kept_until, 0) < ? AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.key = blobs.key)"
    if not database.query(f"SELECT 1 FROM blobs WHERE {unused} LIMIT 1", (time.time(),)):
        return
    with database.transaction() as statements:
        lock(statements, "blobs")
        sql = "SELECT value FROM memory UNION ALL SELECT data FROM events"
        rows = statements.execute(f"{sql} WHERE is_taken = 0")
        in_state = {key for (value,) in rows for key in keys_in(bytes(value))}
        rows = statements.execute(f"SELECT id, key FROM blobs WHERE {unused} ORDER BY id", (time.time(),))
        gone = [(blob,) for blob, key in rows if key not in in_state]
        # As drafts they are out of reach, and a later prune finishes the work if this one is killed.
        statements.executemany("UPDATE blobs SET key = NULL, sha256 = NULL WHERE id = ?", gone)
    for (blob,) in gone:
        _remove(database, blob)


def _remove(database: Database, blob: str) -> None:
    """A few pieces at a time, so that runs do not wait for it."""
    some = f"SELECT first FROM pieces WHERE blob = ? ORDER BY first LIMIT {_DELETED_PIECES}"
    while first_value(database, some, blob) is not None:
        change(database, f"DELETE FROM pieces WHERE blob = ? AND first IN ({some})", blob, blob)
    change(database, "DELETE FROM blobs WHERE id = ?", blob)
