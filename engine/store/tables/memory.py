"""What a project keeps between runs, by space and key: state, caches and sessions. Pruning runs leaves it alone."""

from __future__ import annotations

import time
from typing import NamedTuple

from engine.store.database import Database, Statements, lock

_AT_KEY = "project = ? AND space = ? AND key = ?"


class Key(NamedTuple):
    project: str
    space: str
    key: str


class KeySummary(NamedTuple):
    key: Key
    values: int
    written: float


def read_values(statements: Statements, key: Key, last: int | None = None) -> list[bytes]:
    """The key's values, oldest first."""
    sql = f"SELECT value FROM memory WHERE {_AT_KEY} AND (expires IS NULL OR expires > ?) ORDER BY number DESC"
    rows = statements.execute(sql if last is None else f"{sql} LIMIT {int(last)}", (*key, time.time()))
    return [value for (value,) in rows][::-1]


def append_value(statements: Statements, key: Key, value: bytes, lifetime: float | None = None) -> None:
    now = time.time()
    sql = "INSERT INTO memory (project, space, key, written, expires, value) VALUES (?, ?, ?, ?, ?, ?)"
    statements.execute(sql, (*key, now, None if lifetime is None else now + lifetime, value))


def delete_values(statements: Statements, key: Key) -> int:
    # Without the lock, two transactions that replace a value would not see each other, and both values would stay.
    lock(statements, f"memory {key}")
    return len(list(statements.execute(f"DELETE FROM memory WHERE {_AT_KEY} RETURNING number", key)))


def list_keys(database: Database, space_prefix: str) -> list[KeySummary]:
    """The keys in the spaces whose names have this prefix, the latest written first."""
    rows = database.query(
        "SELECT project, space, key, COUNT(*), MAX(written) FROM memory WHERE SUBSTR(space, 1, ?) = ?"
        " GROUP BY project, space, key ORDER BY 5 DESC",
        (len(space_prefix), space_prefix),
    )
    return [KeySummary(Key(*row[:3]), *row[3:]) for row in rows]
