"""When a stored run is due, that is, when it should be continued without a person asking for it."""

import math
from collections.abc import Iterable

from engine.store.database import Database
from engine.store.records import Wait
from engine.store.tables.deaths import left_behind
from engine.store.tables.homes import Scope
from engine.store.tables.waits import due_runs


def due(status: str, waits: Iterable[Wait]) -> float | None:
    """The Unix time after which a run with this status and these open waits is due, if it has no owner.

    It is infinite if only an answer, an event or a place can move the run, and None if the run has ended.
    """
    if status == "waiting":
        return min((wait.expires for wait in waits if wait.expires), default=math.inf)
    return 0 if status in ("running", "interrupted") else None


def due_now(database: Database, scope: Scope | None, *, also_dead: bool = True) -> dict[str, str]:
    """The ids of the runs that are due, each with its status. `also_dead` looks for those whose process has died."""
    dead = left_behind(database, scope, also_stopped=False) if also_dead else ()
    return dict.fromkeys(dead, "interrupted") | dict.fromkeys(due_runs(database, scope), "waiting")
