"""What the store needs from a database. The SQL in this package is the part that SQLite and PostgreSQL share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from engine.errors import UsageError

Row = tuple[Any, ...]
# A database's `query`, or a transaction's `execute`.
Read = Callable[[str, Sequence[Any]], Iterable[Row]]

_LEASE_SECONDS = 15


class Statements(Protocol):
    """Parameters are written as `?`."""

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Iterable[Row]: ...

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Ownership(Protocol):
    def release(self) -> None: ...


class CopyDetector(Protocol):
    """Compares the row in `continuity` with something outside the tables, which a copy of them does not include."""

    def is_original(self, read: Read) -> bool:
        """Whether the store is in the same place as when it was last adopted, and has lost no commit."""

    def adopt(self, statements: Statements) -> bool:
        """Treat the store as the original from now on. True if it was a copy, and false if it is new or was moved."""

    def clean_up(self) -> None:
        """Remove what `adopt` has replaced. Called after its transaction has committed."""


class Terms(Protocol):
    """Which terms each block of the search index has. In a text, terms are separated by spaces."""

    def add(self, statements: Statements, block: int, terms: str) -> None: ...

    def remove(self, statements: Statements, block: int, terms: str) -> None:
        """`terms` are exactly those that were added."""

    def blocks_with(self, terms: Sequence[str], others: Sequence[str], below: int, limit: int) -> list[int]:
        """The blocks that have all of `terms` or all of `others`, highest first."""

    def compact(self) -> None:
        """Drop what is left of removed terms."""


class Database(Protocol):
    """Every failure of the database itself is raised as StoreError."""

    location: str
    # The end of a SELECT that keeps others from changing its rows until the transaction ends.
    for_update: str

    @property
    def copy_detector(self) -> CopyDetector: ...

    @property
    def terms(self) -> Terms: ...

    @property
    def is_backup(self) -> bool:
        """Whether it is a backup that nothing has written to yet. Reading must leave it so."""

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def transaction(self, *, synced: bool = False) -> AbstractContextManager[Statements]:
        """With `synced`, the commit also survives a power cut, and a restore from before the commit is detected."""

    def reopened(self) -> Database | None:
        """If this one is closed, another for the same store, which the caller closes."""

    def own(self, run_id: str) -> Ownership | None:
        """Hold the run until `release`, or until this process is known to be dead. None if another holds it."""

    def is_owned(self, run_id: str) -> bool: ...

    def owned_among(self, run_ids: list[str]) -> set[str]: ...

    def held_by_dead_owner(self, run_id: str) -> list[str]:
        """If the run's last owner died while holding it, the ids of all runs that it may have held. Otherwise none."""

    def copy_to(self, file: Path) -> None:
        """Write a consistent copy into this empty file, which is in a private folder."""

    def shrink(self) -> None:
        """Give free space back to the disk."""

    def close(self) -> None: ...


def first_value(database: Database, sql: str, *parameters: object) -> Any | None:
    """The first column of the query's first row, or None if it has no row."""
    return next((row[0] for row in database.query(sql, parameters)), None)


def change(database: Database, sql: str, *parameters: object) -> None:
    """Run one statement in a transaction of its own."""
    with database.transaction() as statements:
        statements.execute(sql, parameters)


def lock(statements: Statements, name: str, *, shared: bool = False) -> None:
    """Keep other transactions from locking this name until this one ends. SQLite lets only one write anyway."""
    if take := getattr(statements, "lock", None):
        take(name, shared=shared)


def lease_seconds() -> float:
    """How long a process on a shared store may be silent before it counts as dead."""
    text = os.environ.get("STUDIOLO_LEASE_SECONDS") or str(_LEASE_SECONDS)
    if not text.isdecimal() or not 2 <= int(text) <= 3600:
        raise UsageError(f'STUDIOLO_LEASE_SECONDS should be a whole number from 2 to 3600, not "{text}"')
    return float(text)
