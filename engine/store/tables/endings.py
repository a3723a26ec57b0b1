"""Cancels a run, and frees what a run has held when it ends."""

from __future__ import annotations

import time

from engine.store.database import Database, Statements
from engine.store.records import UNFINISHED, Cancel, RunRecord, Undo
from engine.store.tables import events, places
from engine.store.tables.restores import notice_restore
from engine.store.tables.waits import lock_waits


def cancel_run(database: Database, run: RunRecord, *, undo: bool = True) -> bool:
    """End an unfinished run that has no owner, or ask its owner to stop at the next checkpoint.

    One that has steps to undo is not ended but left interrupted, for its next owner to do that. Gives true then.
    """
    notice_restore(database)
    ownership = database.own(run.id)
    try:
        with database.transaction(synced=True) as statements:
            sql = f"SELECT undo FROM runs WHERE number = ? AND status IN {UNFINISHED}{database.for_update}"
            for (stands,) in list(statements.execute(sql, (run.number,))):
                if not ownership:
                    if not (undo and stands == Undo.CANCELLING):
                        asked = int(Cancel.WITH_UNDO if undo else Cancel.WITHOUT_UNDO)
                        statements.execute("UPDATE runs SET cancel_requested = ? WHERE number = ?", (asked, run.number))
                    return False
                statements.execute("UPDATE runs SET epoch = epoch + 1 WHERE number = ?", (run.number,))
                if undo and stands:
                    begin_cancelling(statements, run)
                    return True
                sql = "UPDATE runs SET status = 'cancelled', ended = ? WHERE number = ?"
                statements.execute(sql, (time.time(), run.number))
                let_go(statements, run, "cancelled")
            return False
    finally:
        if ownership:
            ownership.release()


def begin_cancelling(statements: Statements, run: RunRecord) -> None:
    """From now on, an owner of the run only undoes its steps."""
    sql = "UPDATE runs SET undo = ?, cancel_requested = 0, status = 'running', ended = NULL WHERE number = ?"
    statements.execute(sql, (int(Undo.CANCELLING), run.number))


def let_go(statements: Statements, run: RunRecord, status: str) -> None:
    """In the commit that ends the run: others get its places, and the events that it has not taken."""
    lock_waits(statements, run.project)
    if status == "cancelled":
        # This takes its waits out of the indexes, which every look for due runs goes through.
        sql = "UPDATE questions SET expires = NULL, key = NULL WHERE run = ? AND answer IS NULL"
        statements.execute(sql, (run.number,))
    places.leave(statements, run.number)
    events.offer_again(statements, run.number)
