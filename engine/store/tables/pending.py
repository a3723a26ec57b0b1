"""What unfinished runs have begun under a key of their project's memory, such as a session's turn that waits."""

from __future__ import annotations

from engine.store.database import Statements, lock
from engine.store.records import UNFINISHED
from engine.store.tables.memory import Key

_OF_OTHERS = (
    "FROM pending JOIN runs ON number = run WHERE pending.project = ? AND space = ? AND key = ?"
    f" AND run != ? AND status IN {UNFINISHED}"
)


def read_pending(statements: Statements, key: Key, but_run: int) -> list[bytes]:
    rows = statements.execute(f"SELECT value {_OF_OTHERS} ORDER BY run, subject", (*key, but_run))
    return [value for (value,) in rows]


def is_pending(statements: Statements, key: Key, subject: str, but_run: int) -> bool:
    """The answer holds until the transaction ends."""
    lock(statements, f"memory {key}")
    return bool(list(statements.execute(f"SELECT 1 {_OF_OTHERS} AND subject = ?", (*key, but_run, subject))))


def add_pending(statements: Statements, key: Key, subject: str, run: int, value: bytes) -> None:
    sql = "INSERT INTO pending VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (project, space, key, run, subject)"
    statements.execute(f"{sql} DO UPDATE SET value = excluded.value", (*key, run, subject, value))


def delete_pending(statements: Statements, key: Key, run: int | None = None) -> None:
    sql = "DELETE FROM pending WHERE project = ? AND space = ? AND key = ?"
    statements.execute(*((sql, key) if run is None else (f"{sql} AND run = ?", (*key, run))))
