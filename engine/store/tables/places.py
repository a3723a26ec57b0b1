"""The queues of operations with `concurrency`. A call has a place in one from its arrival until its end.

Call `lock_waits` before a change. Places are given in order of arrival, so the held ones are always the first.
"""

from __future__ import annotations

from typing import NamedTuple

from engine.store.database import Database, Read, Statements
from engine.store.tables.waits import wake

_OWN = "run = ? AND id = ?"


class Standing(NamedTuple):
    is_held: bool
    # The wait that is woken when the place is given.
    wait: str | None


class Holder(NamedTuple):
    run: str
    place: str


def join(statements: Statements, run: int, id: str, key: str, capacity: int) -> Standing:
    """Joining again changes nothing."""
    sql = "INSERT INTO places (run, id, key, capacity) VALUES (?, ?, ?, ?) ON CONFLICT (run, id) DO NOTHING"
    statements.execute(sql, (run, id, key, capacity))
    _move_up(statements, key)
    return standing(statements.execute, run, id)


def standing(read: Read, run: int, id: str) -> Standing:
    rows = read(f"SELECT is_held, wait FROM places WHERE {_OWN}", (run, id))
    return next((Standing(bool(is_held), wait) for is_held, wait in rows), Standing(False, None))


def set_wait(statements: Statements, run: int, id: str, wait: str) -> None:
    statements.execute(f"UPDATE places SET wait = ? WHERE {_OWN}", (wait, run, id))


def holders(database: Database, key: str) -> list[Holder]:
    sql = "SELECT runs.id, places.id FROM places JOIN runs ON runs.number = run WHERE key = ? AND is_held = 1"
    return [Holder(*row) for row in database.query(sql, (key,))]


def of_run(database: Database, run: int) -> set[str]:
    return {id for (id,) in database.query("SELECT id FROM places WHERE run = ?", (run,))}


def leave(statements: Statements, run: int, id: str | None = None) -> None:
    """Without an id, the run leaves all its places."""
    sql = f"DELETE FROM places WHERE {'run = ?' if id is None else _OWN} RETURNING key"
    for (key,) in sorted(set(statements.execute(sql, (run,) if id is None else (run, id)))):
        _move_up(statements, key)


def _move_up(statements: Statements, key: str) -> None:
    ((held,),) = statements.execute("SELECT COUNT(*) FROM places WHERE key = ? AND is_held = 1", (key,))
    first = "SELECT run, id, wait, capacity FROM places WHERE key = ? AND is_held = 0 ORDER BY number LIMIT 1"
    while (rows := list(statements.execute(first, (key,)))) and held < rows[0][3]:
        run, id, wait, _ = rows[0]
        statements.execute(f"UPDATE places SET is_held = 1 WHERE {_OWN}", (run, id))
        held += 1
        if wait:
            wake(statements, run, wait)
