"""What a project keeps between runs, by space and key: state, caches and sessions. Pruning runs leaves it alone."""

from __future__ import annotations

import time
from hashlib import sha256
from typing import NamedTuple

from engine.store.codec import storable
from engine.store.database import Database, Statements, lock
from engine.store.secrets.secrets import MASK, Secrets

_AT_KEY = "project = ? AND space = ? AND key = ?"
_LONGEST_KEY = 500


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


def find_key(statements: Statements, wanted: Key, secrets: Secrets) -> Key:
    """The name under which the key is stored, which never holds a secret.

    Runs differ in what they treat as secret, so a name under which the key is stored already is preferred.
    """
    key = wanted.key
    # The digest tells apart keys that differ only in a part that is masked, cut or cannot be stored.
    digest = sha256(key.encode(errors="surrogatepass")).hexdigest()[:16]

    def name(text: str) -> str:
        shown = storable(text)[:_LONGEST_KEY]
        return key if shown == key else f"{shown}#{digest}"

    masked = secrets.mask_text(key)
    open_name, hidden_name = name(key), f"{MASK}#{digest}"
    sql = "SELECT key FROM memory WHERE project = ? AND space = ? AND key IN (?, ?, ?) LIMIT 1"
    for (found,) in list(statements.execute(sql, (*wanted[:2], open_name, hidden_name, name(masked)))):
        return wanted._replace(key=found)
    return wanted._replace(key=open_name if masked == key else hidden_name)
