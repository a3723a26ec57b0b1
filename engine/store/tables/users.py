"""The viewer's users, and the browsers that are signed in. Only hashes of tokens and cookies are stored."""

from __future__ import annotations

import time
from typing import NamedTuple

from engine.store.database import Database, first_value, lock


class UserRecord(NamedTuple):
    name: str
    role: str
    project: str | None
    added: float
    home: str | None
    digest: str


_USERS = f"SELECT {', '.join(UserRecord._fields)} FROM users"


def add_user(database: Database, user: UserRecord) -> str | None:
    """Gives the name that stands in the way, if one does. Names that differ only in case would be confused in a log."""
    with database.transaction(synced=True) as statements:
        lock(statements, "users")
        for name, digest in list(statements.execute("SELECT name, digest FROM users")):
            if name.casefold() == user.name.casefold():
                # It is this very user if the transaction had to be sent again.
                return None if digest == user.digest else str(name)
        statements.execute(f"INSERT INTO users ({', '.join(user._fields)}) VALUES (?, ?, ?, ?, ?, ?)", user)
    return None


def list_users(database: Database) -> list[UserRecord]:
    return sorted((UserRecord(*row) for row in database.query(_USERS)), key=lambda user: user.name.casefold())


def find_user(database: Database, digest: str) -> UserRecord | None:
    return next((UserRecord(*row) for row in database.query(f"{_USERS} WHERE digest = ?", (digest,))), None)


def remove_user(database: Database, user: UserRecord) -> None:
    with database.transaction(synced=True) as statements:
        statements.execute("DELETE FROM users WHERE digest = ?", (user.digest,))
        statements.execute("DELETE FROM sign_ins WHERE holder = ?", (user.digest,))


def add_sign_in(database: Database, digest: str, holder: str, seconds: float) -> None:
    now = time.time()
    with database.transaction() as statements:
        statements.execute("DELETE FROM sign_ins WHERE expires < ?", (now,))
        sql = "INSERT INTO sign_ins (digest, holder, expires) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        statements.execute(sql, (digest, holder, now + seconds))


def find_holder(database: Database, digest: str) -> str | None:
    return first_value(database, "SELECT holder FROM sign_ins WHERE digest = ? AND expires > ?", digest, time.time())


def remove_sign_in(database: Database, digest: str) -> None:
    with database.transaction(synced=True) as statements:
        statements.execute("DELETE FROM sign_ins WHERE digest = ?", (digest,))
