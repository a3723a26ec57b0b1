"""Copies part of a run's rows to a new run, which then depends on nothing of the first."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from engine.errors import RunBusy
from engine.store.database import Database, Statements
from engine.store.records import EffectRecord, Entry, RunRecord, Undo, Wait
from engine.store.tables.requests import StoredRequests
from engine.store.tables.waits import save_waits
from engine.store.tables.writer import save_entries

# The fork gets its time-outs in full, so it does not take over the clock.
_COPIED = ", ".join([*(name for name in EffectRecord.COLUMNS if name != "clock"), "base", "head", "tail", "request"])
_COPY = f"INSERT INTO effects (run, clock, {_COPIED}) SELECT ?, 0, {_COPIED} FROM effects WHERE run = ? AND id = ?"
_CHANGE = "UPDATE effects SET {} WHERE run = ? AND id = ?"


def reopened(question: Wait) -> Wait:
    """The question as if it had just been asked."""
    now = time.time()
    question = question._replace(asked=now, expires=question.expires and now + question.expires - question.asked)
    return question._replace(answer=None, answered_by=None, reason=None, answered=None, value=None)


def copier(
    database: Database,
    parent: RunRecord,
    run_id: str,
    effects: Sequence[EffectRecord],
    questions: Sequence[Wait],
    entries: Sequence[Entry],
) -> Callable[[Statements], None]:
    """Gives the `fill` for `create_run`. That raises RunBusy if another owner or `prune` has changed the parent."""
    kept, requests = {effect.id for effect in effects}, StoredRequests(database, parent)
    bases = database.query("SELECT id, base FROM effects WHERE run = ? AND base IS NOT NULL", (parent.number,))
    # A request may be stored as a delta from that of a branch which is not kept.
    whole = {id: requests.read(id) for id, base in bases if id in kept and base not in kept}
    # A live parent may have finished one of these since it was read.
    started = [(one.state, one.question, one.ended, one.outcome, one.id) for one in effects if one.state == "started"]

    def fill(statements: Statements) -> None:
        ((number,),) = statements.execute("SELECT number FROM runs WHERE id = ?", (run_id,))
        statements.executemany(_COPY, [(number, parent.number, effect.id) for effect in effects])
        uses = "INSERT INTO blob_uses (run, key) SELECT ?, key FROM blob_uses WHERE run = ? ON CONFLICT DO NOTHING"
        statements.execute(uses, (number, parent.number))
        change = _CHANGE.format("base = NULL, head = 0, tail = 0, request = ?")
        statements.executemany(change, [(request, number, id) for id, request in whole.items()])
        change = _CHANGE.format("state = ?, question = ?, ended = ?, outcome = ?")
        statements.executemany(change, [(*columns, number, id) for *columns, id in started])
        save_waits(statements, parent._replace(number=number), questions)
        save_entries(statements, number, entries)
        sql = "SELECT restored, undo FROM runs WHERE number = ? AND epoch = ?"
        if not (unchanged := list(statements.execute(sql, (parent.number, parent.epoch)))):
            raise RunBusy(f"another process has just changed the run {parent.id}; try again")
        # What the parent may have done elsewhere, the fork would repeat.
        restored, undo = unchanged[0]
        sql = "UPDATE runs SET restored = ?, undo = ? WHERE number = ?"
        statements.execute(sql, (restored, min(undo, int(Undo.POSSIBLE)), number))

    return fill
