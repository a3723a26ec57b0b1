"""Notices that a store is a copy, or has gone back in time. Its runs may then have written what it does not know of.

A copy has every row of its original, so the row in `continuity` is compared with a witness that no copy takes along.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Protocol

from engine.store.database import lock

if TYPE_CHECKING:
    from engine.store.database import Database, Read, Statements


class Witness(Protocol):
    def vouches(self, read: Read) -> bool:
        """Whether the store is where and as it was left."""

    def renew(self, statements: Statements) -> bool:
        """Vouch for the store from here on. Gives whether it is a copy, as against new or moved."""

    def tidy(self) -> None:
        """Forget what a renewal has replaced, once that is committed."""


def notice_restore(database: Database) -> None:
    """Marks the runs that could go on, if need be. It comes before any run is created or taken over."""
    witness = database.witness
    if witness.vouches(database.query):
        return
    with database.transaction() as statements:
        lock(statements, "continuity")
        if not witness.vouches(statements.execute) and witness.renew(statements):
            statements.execute("UPDATE runs SET restored = 1 WHERE status NOT IN ('success', 'cancelled')")
            statements.execute("UPDATE continuity SET restored = ?", (time.time(),))
    witness.tidy()


def may_have_run(statements: Statements, event: str) -> bool:
    """Whether the event is a schedule's slot from before a restore, which the original may have seen to."""
    from datetime import UTC, datetime

    from engine.store.tables.schedules import EVENT_PREFIX, due_time_event

    return event.startswith(EVENT_PREFIX) and any(
        event <= due_time_event(datetime.fromtimestamp(restored, UTC))
        for (restored,) in statements.execute("SELECT restored FROM continuity WHERE restored IS NOT NULL")
    )
