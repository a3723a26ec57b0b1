"""Removes old runs. Unfinished runs, state and sessions always stay."""

from __future__ import annotations

import time

from engine.store.database import Database, change, lock
from engine.store.search.index import forget_removed
from engine.store.tables import events
from engine.store.tables.blobs import remove_unused
from engine.store.tables.homes import READS_RUNS, Scope

_FINISHED = "status IN ('success', 'error', 'cancelled')"
# Small batches keep the store free for the runs that go on meanwhile.
_BATCH = 200


def prune(database: Database, *, keep: int | None, age_seconds: float | None, project: Scope | None = None) -> int:
    """Remove the finished runs that are beyond the `keep` newest and older than the age. Gives their number."""
    cutoff = time.time() - (age_seconds or 0)
    its, values = project.condition() if project else ("TRUE", [])
    rows = database.query(f"SELECT number, ended FROM runs WHERE {_FINISHED} AND {its} ORDER BY number DESC", values)
    old = {number for number, ended in rows[keep or 0 :] if age_seconds is None or ended < cutoff}
    numbers = sorted(old - _still_read(database), reverse=True) if old else []
    removed = 0
    for first in range(0, len(numbers), _BATCH):
        batch = ", ".join(map(str, numbers[first : first + _BATCH]))
        with database.transaction() as statements:
            # A failed run may have been resumed since it was listed.
            sql = f"DELETE FROM runs WHERE number IN ({batch}) AND {_FINISHED} RETURNING number"
            gone = list(statements.execute(sql))
            for table in ("effects", "entries", "questions", "actions", "blob_uses", "pending"):
                statements.executemany(f"DELETE FROM {table} WHERE run = ?", gone)
        removed += len(gone)
    forget_removed(database)
    with database.transaction() as statements:
        lock(statements, "snapshots")
        statements.execute("DELETE FROM snapshots WHERE digest NOT IN (SELECT snapshot FROM runs)")
    change(database, "DELETE FROM memory WHERE expires < ?", time.time())
    with database.transaction() as statements:
        events.remove_old(statements)
    remove_unused(database)
    database.shrink()
    return removed


def _still_read(database: Database) -> set[int]:
    """The latest run of each operation, in the projects whose scripts ask when one last started."""
    newest = "SELECT MAX(number) FROM runs GROUP BY project, lineage"
    latest = (
        "SELECT MAX(number) FROM runs JOIN entries ON run = number"
        " WHERE project = ? AND type = 'operation' GROUP BY lineage, name"
    )
    sql = f"SELECT project, files FROM runs JOIN snapshots ON digest = snapshot WHERE number IN ({newest})"
    projects = {project for project, files in database.query(sql) if READS_RUNS.encode() in bytes(files).lower()}
    return {number for project in projects for (number,) in database.query(latest, (project,))}
