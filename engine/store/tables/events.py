"""The events that `emit` sends. Each goes to one wait, and is kept until there is one.

Call `lock_waits` first. An event is *given* when it is paired with a wait, and *taken* when that wait's run has read
it. If the run ends in between, the event is offered again.
"""

from __future__ import annotations

import time
from typing import NamedTuple

from engine.store.database import Statements
from engine.store.records import UNFINISHED
from engine.store.tables.blobs import note_uses
from engine.store.tables.waits import WAITS_WITH_RUNS, key_of, wake


class Sent(NamedTuple):
    is_duplicate: bool = False
    # The run that was waiting for it.
    run: str | None = None


def send(statements: Statements, project: str, key: str, id: str | None, data: bytes, lifetime: float) -> Sent:
    """`key` stands for the project, the event's name and its key."""
    now, id = time.time(), id and key_of(id)
    same = "SELECT 1 FROM events WHERE key = ? AND id = ? AND expires > ? LIMIT 1"
    if id and list(statements.execute(same, (key, id, now))):
        return Sent(is_duplicate=True)
    sql = "INSERT INTO events (project, key, id, expires, data) VALUES (?, ?, ?, ?, ?)"
    statements.execute(sql, (project, key, id, now + lifetime, data))
    return Sent(run=pair(statements, key, now))


def pair(statements: Statements, key: str, now: float) -> str | None:
    """Give the oldest kept event to the oldest wait for it, if there are both at this time. Gives that wait's run."""
    kept = "FROM events WHERE key = ? AND run IS NULL AND expires > ?"
    oldest = (
        f"SELECT run, questions.id, runs.id FROM {WAITS_WITH_RUNS} AND key = ? AND COALESCE(expires, ?) >= ?"
        f" AND status IN {UNFINISHED} ORDER BY asked, run, questions.id LIMIT 1"
    )
    if not list(statements.execute(f"SELECT 1 {kept} LIMIT 1", (key, now))):
        return None
    for run, wait, run_id in list(statements.execute(oldest, (key, now, now))):
        give = f"UPDATE events SET run = ?, wait = ? WHERE number = (SELECT MIN(number) {kept})"
        statements.execute(give, (run, wait, key, now))
        wake(statements, run, wait)
        return str(run_id)
    return None


def take(statements: Statements, run: int, wait: str) -> bytes | None:
    """The data of the event that the wait was given, if any. A run that crashes just after this takes it again."""
    sql = "UPDATE events SET is_taken = 1 WHERE run = ? AND wait = ? RETURNING data"
    for (data,) in list(statements.execute(sql, (run, wait))):
        note_uses(statements, run, data)
        return bytes(data)
    return None


def offer_again(statements: Statements, run: int) -> None:
    """For a run that has ended."""
    sql = "UPDATE events SET run = NULL, wait = NULL WHERE run = ? AND is_taken = 0 RETURNING key"
    for (key,) in sorted(statements.execute(sql, (run,))):
        pair(statements, key, time.time())


def remove_old(statements: Statements) -> None:
    unfinished = f"SELECT 1 FROM runs WHERE runs.number = events.run AND status IN {UNFINISHED}"
    statements.execute(f"DELETE FROM events WHERE expires < ? AND NOT EXISTS ({unfinished})", (time.time(),))
