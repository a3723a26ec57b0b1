"""A store that ends with its last user, for what a simulated or a replayed run writes."""

from __future__ import annotations

import sqlite3
import threading
import weakref

from engine.store.codec import storable
from engine.store.migrations import migrate
from engine.store.records import RELEASE, RunRecord
from engine.store.sqlite.database import TYPES, SqliteDatabase


class ScratchDatabase(SqliteDatabase):
    """Holds one run, `run`, which nobody can own. It has no file, no lock and no copy detector."""

    def __init__(self, run_id: str, project: str, operation: str) -> None:
        self.location = ":memory:"
        self.run = RunRecord(1, run_id, storable(project), storable(operation), "running", 0, None, 1, None)
        self._lock, self._has_log = threading.RLock(), True
        # Without a name, SQLite keeps it in memory, and moves it to a temporary file once it is large.
        self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        # The files that a run gives are read after its end.
        weakref.finalize(self, self._connection.close)
        with self.transaction() as statements:
            migrate(statements, TYPES, {}, self.location)
            statements.execute(
                "INSERT INTO runs (number, id, project, operation, status, started, epoch, snapshot, start, release)"
                f" VALUES (?, ?, ?, ?, ?, 0, 1, '', '', {RELEASE})",
                self.run[:5],
            )
