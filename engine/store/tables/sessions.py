"""Sessions are stored under their operation's name, so they have to be moved when it is renamed."""

from __future__ import annotations

from engine.store.codec import storable
from engine.store.database import Database, Read, Statements, lock
from engine.store.tables.memory import Key

# A session is a key in the memory space that is named with this prefix and the operation's name.
SESSION = "session:"


def has_sessions(read: Read, project: str, operation: str) -> bool:
    sql = "SELECT 1 FROM memory WHERE project = ? AND space = ? LIMIT 1"
    return any(read(sql, (storable(project), storable(SESSION + operation))))


def operations_with_sessions(read: Read, project: str) -> list[str]:
    spaces = read("SELECT DISTINCT space FROM memory WHERE project = ? ORDER BY 1", (storable(project),))
    return [space.removeprefix(SESSION) for (space,) in spaces if space.startswith(SESSION)]


def last_homes(read: Read, project: str, operation: str) -> list[str]:
    """The main files of the project in which the operation last ran. Several projects may have been given one name."""
    has_it = "EXISTS (SELECT 1 FROM entries WHERE run = number AND type = 'operation' AND name = ?)"
    lineage = f"SELECT lineage FROM runs WHERE project = ? AND {has_it} ORDER BY number DESC LIMIT 1"
    sql = f"SELECT path FROM homes WHERE project = ? AND lineage = ({lineage})"
    return [path for (path,) in read(sql, (storable(project), storable(project), storable(operation)))]


def move_sessions(database: Database, project: str, old: str, new: str) -> int:
    """Gives the number moved. If both operations have the same key, its exchanges are merged in order of time."""
    names = (storable(SESSION + new), storable(project), storable(SESSION + old))
    with database.transaction() as statements:
        lock(statements, "sessions")
        statements.execute("UPDATE pending SET space = ? WHERE project = ? AND space = ?", names)
        sql = "UPDATE memory SET space = ? WHERE project = ? AND space = ? RETURNING key"
        if moved := set(statements.execute(sql, names)):
            newest = "(SELECT COALESCE(MAX(number), 0) FROM runs)"
            sql = f"INSERT INTO moves (target, project, source, last_run) VALUES (?, ?, ?, {newest})"
            statements.execute(sql, names)
    return len(moved)


def as_moved(statements: Statements, key: Key, run: int) -> Key:
    """The key after any moves. A run that began before a move keeps its files, and so asks for the old name."""
    if key.space.startswith(SESSION):
        lock(statements, "sessions", shared=True)
        sql = "SELECT source, target FROM moves WHERE project = ? AND last_run >= ? ORDER BY number"
        for source, target in statements.execute(sql, (key.project, run)):
            key = key._replace(space=target) if key.space == source else key
    return key
