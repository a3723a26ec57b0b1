"""The store in one SQLite file. A run's owner holds an OS file lock, which ends with its process."""

from __future__ import annotations

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from engine.errors import StoreError
from engine.store.database import Row, Statements
from engine.store.migrations import MIGRATIONS, check_version, migrate

_TYPES = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB", "float": "REAL"}
_BUSY_SECONDS = 30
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
        # The file goes first: whoever locks it afterwards sees that it is gone, and makes a new one.
        try:
            os.unlink(self._path)  # noqa: PTH108
        except OSError:
            pass
        finally:
            os.close(self._descriptor)


class SqliteDatabase:
    """One connection behind a lock: that costs half the CPU of one for each thread."""

    for_update = ""

    def __init__(self, location: str) -> None:
        self.location = location
        if "://" in location:
            raise StoreError("the store should be the path of a SQLite file, not an address")
        path = Path(location).expanduser().resolve()
        self._locks = f"{path}-locks"
        self._lock = threading.RLock()
        try:
            if not path.is_file():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._connection = sqlite3.connect(path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise self._failure(error) from None

    def _prepare(self) -> None:
        tables = {name for (name,) in self.query("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if tables and "studiolo_migrations" not in tables:
            raise StoreError(f"{self.location} is another program's database; name a new file with --store")
        version = self.query("SELECT MAX(number) FROM studiolo_migrations")[0][0] if tables else 0
        check_version(version, self.location)
        self._connection.execute("PRAGMA synchronous = NORMAL")
        if version < len(MIGRATIONS):
            self._use_write_ahead_log()
            with self.transaction() as statements:
                migrate(statements, _TYPES, self.location)

    def _use_write_ahead_log(self) -> None:
        # SQLite does not wait for the lock that this needs, and other new processes may hold it.
        give_up = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self._connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)
            else:
                return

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
                if synced:
                    connection.execute("PRAGMA synchronous = FULL")
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
                    connection.commit()
                finally:
                    if connection.in_transaction:
                        connection.rollback()
                    if synced:
                        connection.execute("PRAGMA synchronous = NORMAL")
            except sqlite3.Error as error:
                raise self._failure(error) from None

    def own(self, run_id: str) -> _FileLock | None:
        path = f"{self._locks}/{run_id}"
        # A reader that asks whether the run is alive holds the lock for a moment too.
        for _ in range(10):
            try:
                descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
            except FileNotFoundError:
                self._make_lock_folder()
                continue
            except OSError as error:
                raise self._failure(error) from None
            if _try_lock(descriptor, fcntl.LOCK_EX) and os.fstat(descriptor).st_nlink:
                return _FileLock(path, descriptor)
            os.close(descriptor)
            time.sleep(0.01)
        return None

    def _make_lock_folder(self) -> None:
        try:
            Path(self._locks).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise self._failure(error) from None

    def is_owned(self, run_id: str) -> bool:
        try:
            with Path(self._locks, run_id).open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise self._failure(error) from None

    def shrink(self) -> None:
        with self._lock:
            try:
                self._connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.Error as error:
                raise self._failure(error) from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
