"""Who started, resumed, cancelled or forked a run. Only a run's owner may write its entries, so these stand apart."""

from __future__ import annotations

import time

from engine.store.codec import storable
from engine.store.database import Database, change
from engine.store.records import RunRecord

# A run begins once, however often the request for it is sent.
_BEGINNINGS = ("started", "forked")


def record(database: Database, run: RunRecord, action: str, by: str) -> None:
    sql = "INSERT INTO actions (run, action, actor, at) SELECT number, ?, ?, ? FROM runs WHERE number = ?"
    if action in _BEGINNINGS:
        sql += f" AND NOT EXISTS (SELECT 1 FROM actions WHERE run = runs.number AND action IN {_BEGINNINGS})"
    change(database, sql, action, storable(by), time.time(), run.number)


def read_actions(database: Database, run: RunRecord) -> list[tuple[str, str, float]]:
    """What was done, by whom and when, oldest first."""
    return database.query("SELECT action, actor, at FROM actions WHERE run = ? ORDER BY number", (run.number,))
