"""Opens the store at a location: the path of a SQLite file, or the URL of a PostgreSQL database."""

from __future__ import annotations

import os
from pathlib import Path

from engine.errors import StoreError, needs_extra
from engine.store.database import Database

_POSTGRES = ("postgresql://", "postgres://")


def open_database(location: str | os.PathLike[str] | None, *, create: bool = True) -> Database:
    location = os.fspath(location or os.environ.get("STUDIOLO_STORE") or _default_location())
    if is_shared(location):
        try:
            from engine.store.postgres.database import PostgresDatabase
        except ImportError:
            raise StoreError(f"a store in PostgreSQL {needs_extra('cluster')}") from None
        return PostgresDatabase(location)
    if "://" in location or "password=" in location:
        # The location is not shown, because it may hold a password.
        raise StoreError("the store should be the path of a SQLite file, or a URL that starts with postgresql://")
    from engine.store.sqlite.database import SqliteDatabase

    if not create and not Path(location).expanduser().exists():
        raise StoreError(f"there is no store at {location}; name yours with --store")
    return SqliteDatabase(location)


def is_shared(location: str | os.PathLike[str] | None) -> bool:
    """Whether other machines can reach this store."""
    return os.fspath(location or os.environ.get("STUDIOLO_STORE", "")).lstrip().startswith(_POSTGRES)


def _default_location() -> Path:
    from platformdirs import user_data_path

    return user_data_path("studiolo") / "runs.db"
