"""What runs wait for: a person's answer, a time, an event or a place in a queue. They are in the table `questions`.

An open wait makes its run due when it `expires`. Whoever has news for a run therefore only moves that time to now.
"""

from __future__ import annotations

import time
from collections.abc import Iterable
from hashlib import sha256

from engine.store.codec import decode, encode, storable
from engine.store.database import Database, Statements, lock
from engine.store.records import RunRecord, Wait, in_item_order
from engine.store.secrets.secrets import Secrets
from engine.store.tables.homes import Scope

# A CROSS JOIN makes SQLite begin at the index of open waits, so that runs which are not due cost nothing.
WAITS_WITH_RUNS = "questions CROSS JOIN runs WHERE runs.number = questions.run AND answer IS NULL"


def read_waits(database: Database, run: RunRecord) -> list[Wait]:
    sql = f"SELECT {', '.join(Wait._fields)} FROM questions WHERE run = ?"
    return in_item_order(Wait(*row) for row in database.query(sql, (run.number,)))


def save_waits(statements: Statements, run: RunRecord, waits: Iterable[Wait]) -> None:
    statements.executemany(
        f"INSERT INTO questions (run, {', '.join(Wait._fields)}) VALUES (?{', ?' * len(Wait._fields)})"
        " ON CONFLICT (run, id) DO UPDATE SET answer = excluded.answer, answered_by = excluded.answered_by,"
        " reason = excluded.reason, answered = excluded.answered, value = excluded.value,"
        " needs_value = excluded.needs_value",
        [
            (run.number, *(storable(part) if isinstance(part, str) else part for part in row))
            for row in (wait._replace(needs_value=int(wait.needs_value)) for wait in waits)
        ],
    )


def without_secrets(answer: Wait, secrets: Secrets) -> Wait:
    """The answer as it may be stored, with no secret in what the person typed."""
    value = answer.value and encode(decode(answer.value), secrets)
    return answer._replace(reason=secrets.mask(answer.reason), value=value)


def expired(waits: Iterable[Wait]) -> list[Wait]:
    """The open waits whose time has come, each with the answer "expired"."""
    now = time.time()
    return [one._replace(answer="expired", answered=now) for one in waits if (one.expires or now) < now]


def key_of(*parts: str) -> str:
    """What is stored of a key, which may be long or hold a secret."""
    return sha256(ascii(parts).encode()).hexdigest()[:32]


def lock_waits(statements: Statements, project: str) -> None:
    """Take this before looking at a project's events, its queues, or the waits of another run."""
    lock(statements, f"waits {project}")


def wake(statements: Statements, run: int, wait: str) -> None:
    """The run is due now, and no further event finds this wait."""
    sql = "UPDATE questions SET expires = ?, key = NULL WHERE run = ? AND id = ?"
    statements.execute(sql, (time.time(), run, wait))


def was_woken(statements: Statements, run: RunRecord, known: Iterable[Wait]) -> bool:
    """Whether an event or a place has come for one of the run's open waits since its owner got to know them."""
    expiries = {wait.id: wait.expires for wait in known if wait.answer is None and wait.kind in ("event", "queue")}
    if not expiries:
        return False
    lock_waits(statements, run.project)
    rows = statements.execute("SELECT id, expires FROM questions WHERE run = ? ORDER BY id", (run.number,))
    return any(expiries.get(wait, expires) != expires for wait, expires in rows)


def due_runs(database: Database, scope: Scope | None = None, queue: str | None = None) -> dict[str, float]:
    """The ids of the waiting runs that are due, each with the time since when, the earliest first.

    `queue` asks for those that some workers see to.
    """
    its, values = scope.condition() if scope else ("queue = ?", [queue]) if queue else ("TRUE", [])
    sql = f"SELECT runs.id, MIN(expires) FROM {WAITS_WITH_RUNS} AND expires < ? AND status = 'waiting' AND {its}"
    return dict(database.query(f"{sql} GROUP BY runs.id ORDER BY 2", [time.time(), *values]))
