"""Whether runs go to a cluster's workers. The code for that is loaded only if they do."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from engine.errors import UsageError
from engine.store.opening import is_shared

if TYPE_CHECKING:
    from engine.api.cluster.handover import Workers
    from engine.store.database import Database

ADDRESS = "STUDIOLO_TEMPORAL"


def are_configured() -> bool:
    return bool(os.environ.get(ADDRESS, "").strip())


def require_shared(location: str | os.PathLike[str] | None) -> None:
    if not is_shared(location):
        advice = f"set STUDIOLO_STORE or --store to a postgresql:// URL, or unset {ADDRESS} to work on this machine"
        raise UsageError(f"workers cannot share a SQLite store; {advice}")


def find_workers(database: Database) -> Workers:
    """The entry point is a function without arguments that gives a `Dispatcher`."""
    from importlib.metadata import entry_points

    from engine.api.cluster.handover import Workers

    return Workers(database, entry_points(group="studiolo.dispatchers")["temporal"].load()())
