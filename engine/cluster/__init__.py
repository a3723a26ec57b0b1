"""Runs on many machines: PostgreSQL holds all that is known about a run, and Temporal gets a worker to look at it.

Only ids pass through Temporal. A worker decides from the store alone, so a late or repeated task does no harm.
"""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from engine.errors import UsageError, needs_extra

if TYPE_CHECKING:
    from engine.runtime.runs.workers import Workers
    from engine.store.database import Database


def connect(database: Database) -> Workers:
    require_extra()
    from engine.cluster.client import Cluster
    from engine.cluster.temporal import Settings

    return Cluster(database, Settings.read())


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise UsageError(f"working with Temporal {needs_extra('cluster')}")
