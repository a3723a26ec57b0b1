"""Notices that a store is a copy, or has gone back in time. Its runs may then have made unrecorded writes."""

from __future__ import annotations

import time
from datetime import UTC, datetime

from engine.store.database import Database, Statements, lock
from engine.store.tables.triggers import DUE_TIME, due_time_event


def notice_restore(database: Database) -> None:
    """In a copy, mark the runs that could continue as `restored`. Call it before a run is created or taken over."""
    detector = database.copy_detector
    if detector.is_original(database.query):
        return
    with database.transaction() as statements:
        lock(statements, "continuity")
        if not detector.is_original(statements.execute) and detector.adopt(statements):
            statements.execute("UPDATE runs SET restored = 1 WHERE status NOT IN ('success', 'cancelled')")
            statements.execute("UPDATE continuity SET restored = ?", (time.time(),))
    detector.clean_up()


def may_have_run(statements: Statements, event: str) -> bool:
    """Whether the event is a schedule's due time from before a restore, which the original store may have run."""
    return event.startswith(DUE_TIME) and any(
        event <= due_time_event(datetime.fromtimestamp(restored, UTC))
        for (restored,) in statements.execute("SELECT restored FROM continuity WHERE restored IS NOT NULL")
    )
