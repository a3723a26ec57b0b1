"""What the store needs from a database. The SQL in this package is the part that SQLite and PostgreSQL share."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

Row = tuple[Any, ...]


class Statements(Protocol):
    """Parameters are written as `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterable[Row]: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Ownership(Protocol):
    def release(self) -> None: ...


class Database(Protocol):
    """Every failure of the database itself is raised as StoreError."""

    location: str
    # The end of a SELECT that keeps others from changing its rows until the transaction ends.
    for_update: str

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def transaction(self, *, synced: bool = False) -> AbstractContextManager[Statements]:
        """With `synced`, the commit also survives a power cut."""

    def own(self, run_id: str) -> Ownership | None:
        """Hold the run until `release` or the death of this process. None if another holds it."""

    def is_owned(self, run_id: str) -> bool: ...

    def shrink(self) -> None:
        """Give free space back to the disk."""

    def close(self) -> None: ...


def open_database(location: str | os.PathLike[str] | None) -> Database:
    location = location or os.environ.get("STUDIOLO_STORE") or _default_location()
    from engine.store.sqlite import SqliteDatabase

    return SqliteDatabase(os.fspath(location))


def _default_location() -> Path:
    from platformdirs import user_data_path

    return user_data_path("studiolo") / "runs.db"
