"""The store in one SQLite file. A run's owner holds an OS file lock, which ends with its process."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from engine.errors import StoreError
from engine.store.database import Row, Statements, Terms
from engine.store.migrations import MIGRATIONS, OLD_CLAIM, OLD_INSERT, OLD_PROCESS, QUEUED_ON, check_version, migrate
from engine.store.sqlite.copies import MarkerFiles
from engine.store.tables.restores import notice_restore

TYPES = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "number": "INTEGER PRIMARY KEY",
    "bytes": "BLOB",
    "float": "REAL",
}
_REFUSE = f"BEGIN SELECT RAISE(ABORT, '{OLD_PROCESS}'); END"
_EXTRA_STATEMENTS = {
    2: [
        f"CREATE TRIGGER old_insert BEFORE INSERT ON runs WHEN {OLD_INSERT} {_REFUSE}",
        f"CREATE TRIGGER old_claim BEFORE UPDATE OF status ON runs WHEN {OLD_CLAIM} {_REFUSE}",
    ],
    3: [
        # It keeps only which terms each row has. Terms are separated by spaces, and hold no quote or backslash.
        "CREATE VIRTUAL TABLE search_terms USING fts5 (terms, content = '', detail = none,"
        " tokenize = \"ascii tokenchars '!#$%&()*+-./:;<=>?@[]^_`{|}~'\")",
        *(
            f"CREATE TRIGGER queue_{name} AFTER {event} ON runs"
            f" BEGIN INSERT INTO index_queue VALUES ({row}.number) ON CONFLICT DO NOTHING; END"
            for name, (event, row) in QUEUED_ON.items()
        ),
    ],
}
# The `user_version` of a backup that has had no write-ahead log yet.
_BACKUP = 1
_BUSY_SECONDS = 30
_COUNT = "UPDATE continuity SET commits = commits + 1 RETURNING token, commits"
_ELSEWHERE = "or name another with --store"
_ADVICE = {
    "SQLITE_FULL": "free some disk space (`studiolo prune` removes old runs)",
    "SQLITE_IOERR": "check that the disk has space and is writable",
    "SQLITE_READONLY": f"make it and its folder writable, {_ELSEWHERE}",
    "SQLITE_CANTOPEN": f"make it and its folder writable, {_ELSEWHERE}",
    "SQLITE_CORRUPT": f"it is damaged, so restore it from a backup, {_ELSEWHERE}",
    "SQLITE_NOTADB": f"it is damaged or no store, so restore it from a backup, {_ELSEWHERE}",
    "SQLITE_BUSY": f"another program has kept it locked for {_BUSY_SECONDS} seconds",
}


class _FileLock:
    def __init__(self, path: str, descriptor: int) -> None:
        self._path = path
        self._descriptor = descriptor

    def release(self) -> None:
        # Unlinking comes before unlocking: a process that locks the old file sees that it is gone, and makes a new one.
        try:
            with suppress(OSError):
                os.unlink(self._path)  # noqa: PTH108
        finally:
            os.close(self._descriptor)


class SqliteDatabase:
    """One connection behind a lock: that costs half the CPU of one for each thread."""

    for_update = ""
    _is_closed = False

    def __init__(self, location: str) -> None:
        self.location = location
        path = Path(location).expanduser().resolve()
        self._locks = f"{path}-locks"
        self._path = path
        self._lock = threading.RLock()
        self.copy_detector = MarkerFiles(path, self._explaining)
        with self._explaining():
            if not path.is_file():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            _remove_foreign_log(path)
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._prepare()

    def _prepare(self) -> None:
        tables = {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if tables and "studiolo_migrations" not in tables:
            raise StoreError(f"{self.location} is another program's database; name a new file with --store")
        version = self.query("SELECT MAX(number) FROM studiolo_migrations")[0][0] if tables else 0
        check_version(version, self.location)
        self._connection.execute("PRAGMA synchronous = NORMAL")
        # A backup gets its write-ahead log only on the first write, so that reading it needs no writable folder.
        self._has_log = self.query("PRAGMA journal_mode") == [("wal",)]
        if version == len(MIGRATIONS):
            return
        if not (os.access(self._path, os.W_OK) and os.access(self._path.parent, os.W_OK)):
            self._read_upgraded_copy()
            return
        with self.transaction() as statements:
            migrate(statements, TYPES, _EXTRA_STATEMENTS, self.location)
        notice_restore(self)

    def _read_upgraded_copy(self) -> None:
        """An older store that cannot be written is read through a temporary copy, which takes no writes either."""
        with closing(self._connection) as original:
            self._connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
            original.backup(self._connection)
        self._has_log = True
        with self.transaction() as statements:
            migrate(statements, TYPES, _EXTRA_STATEMENTS, self.location)
        self._connection.execute("PRAGMA query_only = ON")

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for the lock that this needs, and other new processes may hold it.
        give_up = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                if self.query("PRAGMA user_version") == [(_BACKUP,)]:
                    self._connection.execute("PRAGMA user_version = 0")
                self._connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)
            else:
                self._has_log = True
                return

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        """Raises failures as StoreError. The methods that run for each effect use a plain `try`, which is cheaper."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from None

    def _failure(self, error: OSError | sqlite3.Error) -> StoreError:
        if isinstance(error, OSError):
            advice = f"check that it is a writable file on a disk with space, {_ELSEWHERE}"
            return StoreError(f"cannot use the store {self.location}: {error.strerror}; {advice}")
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        return StoreError(f"cannot use the store {self.location}: {error}; {_ADVICE.get(code, 'check the file')}")

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self._lock:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._failure(error) from None

    @contextmanager
    def transaction(self, *, synced: bool = False) -> Iterator[Statements]:
        connection = self._connection
        with self._lock:
            try:
                if not self._has_log:
                    self._use_write_ahead_log()
                if synced:
                    connection.execute("PRAGMA synchronous = FULL")
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
                    counted = connection.execute(_COUNT).fetchall() if synced else ()
                    connection.commit()
                    for token, commits in counted:
                        self.copy_detector.count(token, commits)
                finally:
                    if connection.in_transaction:
                        connection.rollback()
                    if synced:
                        connection.execute("PRAGMA synchronous = NORMAL")
            except sqlite3.Error as error:
                raise self._failure(error) from None

    @property
    def terms(self) -> Terms:
        from engine.store.sqlite.terms import SqliteTerms

        return SqliteTerms(self)

    @property
    def is_backup(self) -> bool:
        return not self._has_log

    def own(self, run_id: str) -> _FileLock | None:
        path = f"{self._locks}/{run_id}"
        # A reader that asks whether the run is alive holds the lock for a moment too.
        for _ in range(10):
            try:
                descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            except FileNotFoundError:
                with self._explaining():
                    Path(self._locks).mkdir(mode=0o700, exist_ok=True)
                continue
            except OSError as error:
                raise self._failure(error) from None
            if _try_lock(descriptor, fcntl.LOCK_EX) and os.fstat(descriptor).st_nlink:
                return _FileLock(path, descriptor)
            os.close(descriptor)
            time.sleep(0.01)
        return None

    def is_owned(self, run_id: str) -> bool:
        try:
            with Path(self._locks, run_id).open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise self._failure(error) from None

    def owned_among(self, run_ids: list[str]) -> set[str]:
        return set(filter(self.is_owned, run_ids))

    def held_by_dead_owner(self, run_id: str) -> list[str]:
        """`release` removes the lock file, so a file that exists and is not locked was left by a dead process."""
        folder = Path(self._locks)
        with self._explaining():
            if self.is_owned(run_id) or not (folder / run_id).exists():
                return []
            return [file.name for file in folder.iterdir() if not self.is_owned(file.name) and file.exists()]

    def copy_to(self, file: Path) -> None:
        try:
            # A separate connection keeps the copying from blocking the runs of this process.
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None)) as source:
                source.execute("VACUUM INTO CAST(? AS TEXT)", (os.fsencode(file),))
            with closing(sqlite3.connect(file, isolation_level=None)) as copy:
                # An empty token matches no marker files, not even those that a snapshot of the disk brings back.
                copy.executescript(
                    "DELETE FROM continuity; INSERT INTO continuity (token, place) VALUES ('', '');"
                    f" PRAGMA user_version = {_BACKUP}"
                )
        except sqlite3.Error as error:
            raise StoreError(f"cannot back up the store {self.location}: {error}") from None

    def shrink(self) -> None:
        with self._lock, self._explaining():
            self._connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._connection.close()
            self._is_closed = True

    def reopened(self) -> SqliteDatabase | None:
        return SqliteDatabase(str(self._path)) if self._is_closed and self._path.exists() else None


def _remove_foreign_log(path: Path) -> None:
    """A killed process leaves its write-ahead log, which would damage a backup that is then copied over the store."""
    log = Path(f"{path}-wal")
    if not log.exists():
        return
    # The folder is locked, or a process could remove the log that another, opening the store too, has just begun.
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        # This reads the database without its log, which may fail while another process is writing to it.
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as alone:
            if log.exists() and alone.execute("PRAGMA user_version").fetchone() == (_BACKUP,):
                Path(f"{path}-shm").unlink(missing_ok=True)
                log.unlink()
    finally:
        os.close(folder)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
