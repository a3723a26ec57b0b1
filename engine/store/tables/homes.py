"""Records where each project's main file is: its home.

Data is kept under a project's name, and a project without `name` is named after its folder. So the store tells unnamed
projects apart by their homes. The homes that one project has had, as it was moved or copied, share a lineage id.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from engine.errors import UsageError
from engine.store.codec import decode, encode, storable
from engine.store.creation_time import creation_time_ns
from engine.store.database import Database, Read, Statements, lock
from engine.store.records import project_key, split_key
from engine.store.secrets.secrets import Secrets

# A main file at a new path counts as a moved project's if at least this share of its lines is unchanged.
_ALIKE = 0.8
_BORN = " born "
# In lower case, the script function that reads earlier runs.
READS_RUNS = "getlastoperationrunstarttime"


class Keeps(IntEnum):
    """What a project needs of its earlier runs."""

    NOTHING = 0
    MEMORY = 1
    # It also looks at the runs themselves, to see which events and due times have had one.
    RUNS = 2


class Home(NamedTuple):
    """A project as it is found today. `text` is that of its main file, at `path`."""

    name: str
    is_named: bool
    path: str
    text: str
    environment: str | None = None

    @property
    def project(self) -> str:
        return project_key(self.name, self.environment)


class Scope(NamedTuple):
    """The runs under some values of `project_key`. Without `lineages`, all of them."""

    projects: tuple[str, ...]
    lineages: tuple[str, ...] | None = None

    def condition(self) -> tuple[str, list[str]]:
        """A WHERE condition for the table `runs`, and its parameters."""
        projects = list(map(storable, self.projects))
        if self.lineages is None:
            return _is_one_of("project", projects), projects
        return f"{_is_one_of('project', projects)} AND {_is_one_of('lineage', self.lineages)}", [
            *projects,
            *self.lineages,
        ]


def _is_one_of(column: str, values: Sequence[str]) -> str:
    return f"{column} IN ({', '.join('?' * len(values)) or 'NULL'})"


class _Row(NamedTuple):
    project: str
    path: str
    lineage: str
    named: int
    keeps: int
    folder: str | None
    seen: float

    @property
    def folder_number(self) -> str | None:
        """The folder's device and inode."""
        return self.folder and self.folder.partition(_BORN)[0]


_ROWS = f"SELECT {', '.join(_Row._fields)} FROM homes"


def scope_of(database: Database, home: Home) -> Scope:
    if home.is_named:
        return Scope((home.project,))
    rows = _namesakes(database.query, home)
    own = [row] if (row := _settled(rows, home)) else _own(database.query, rows, home)
    return Scope((home.project,), tuple({row.lineage for row in own}))


def scopes_in(database: Database, folder: Path) -> list[Scope]:
    """The projects whose main files are directly in this folder, and that have run."""
    start = storable(os.path.join(folder, ""))  # noqa: PTH118
    rows = (_Row(*row) for row in database.query(f"{_ROWS} WHERE SUBSTR(path, 1, ?) = ?", (len(start), start)))
    here = (row for row in rows if Path(row.path).parent == folder and _lives(row))
    return list(dict.fromkeys(Scope((row.project,), None if row.named else (row.lineage,)) for row in here))


def project_keys(database: Database) -> list[str]:
    return [key for (key,) in database.query("SELECT DISTINCT project FROM homes")]


def is_a_namesake(database: Database, scope: Scope, project: str) -> bool:
    """Whether the data under this key of the scope belongs to another project with the same name."""
    keepers = database.query("SELECT lineage FROM homes WHERE project = ? AND keeps > 0", (storable(project),))
    return scope.lineages is not None and bool(keepers) and all(one not in scope.lineages for (one,) in keepers)


def is_settled(read: Read, home: Home, keeps: Keeps) -> bool:
    row = _settled(_namesakes(read, home), home)
    return row is not None and row.keeps >= keeps


def settle(statements: Statements, home: Home, keeps: Keeps, operations: set[str]) -> None:
    """Record that the project lives here. Raises UsageError if it would share or lose stored data."""
    read, project = statements.execute, storable(home.project)
    lock(statements, "homes")
    rows = _namesakes(read, home)
    own = _own(read, rows, home)
    kept = max((row.keeps for row in own), default=Keeps.NOTHING)
    if keeps and not home.is_named:
        if not kept:
            _refuse_to_share(read, home, [row for row in rows if row.keeps])
            _refuse_to_start_again(read, home)
            statements.execute("UPDATE homes SET keeps = 0 WHERE project = ?", (project,))
        elif not any(row.folder_number == _folder_number(home.path) for row in own):
            _refuse_a_stranger(read, home, operations)
    lineage = own[0].lineage if own else os.urandom(8).hex()
    for table in ("homes", "runs"):
        merged = [(lineage, project, other) for other in {row.lineage for row in own} - {lineage}]
        statements.executemany(f"UPDATE {table} SET lineage = ? WHERE project = ? AND lineage = ?", merged)
    path = storable(home.path)
    statements.execute("DELETE FROM homes WHERE project = ? AND path = ?", (project, path))
    row = _Row(project, path, lineage, int(home.is_named), 0, _folder_identity(home.path), time.time())
    statements.execute(f"INSERT INTO homes ({', '.join(_Row._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    sql = "UPDATE homes SET keeps = ? WHERE project = ? AND lineage = ?"
    statements.execute(sql, (int(max(kept, keeps)), project, lineage))


def may_use_memory(statements: Statements, run: int) -> bool:
    """Whether the run's project keeps data here. Runs of project tests (no lineage) and of release 1 always may."""
    keeper = "SELECT 1 FROM homes WHERE homes.project = runs.project AND homes.lineage = runs.lineage AND keeps > 0"
    sql = f"SELECT 1 FROM runs WHERE number = ? AND (lineage IS NULL OR release = 1 OR EXISTS ({keeper}))"
    return any(statements.execute(sql, (run,)))


def living_homes(database: Database, run: int) -> list[str]:
    """The main files of the run's project that this machine has, the latest first."""
    sql = "SELECT path FROM homes JOIN runs USING (project, lineage) WHERE number = ? ORDER BY seen DESC"
    return [path for (path,) in database.query(sql, (run,)) if os.path.exists(path)]  # noqa: PTH110


def in_todays_home(database: Database, run: int, start: bytes) -> bytes:
    """The encoded start, with the project's current folder. Otherwise a run would miss `.env` and misplace files."""
    if not (paths := living_homes(database, run)):
        return start
    stored = decode(start)
    if str(Path(stored["folder"], stored["main"])) in paths:
        return start
    # The rest stays byte for byte, since it may refer to secrets.
    old, new = (encode(folder, Secrets({})) for folder in (stored["folder"], str(Path(paths[0]).parent)))
    return bytes(start).replace(b'"folder":' + old, b'"folder":' + new, 1)


def _namesakes(read: Read, home: Home) -> list[_Row]:
    return [_Row(*row) for row in read(f"{_ROWS} WHERE project = ? ORDER BY seen, path", (storable(home.project),))]


def _settled(rows: list[_Row], home: Home) -> _Row | None:
    today = (storable(home.path), home.is_named, _folder_number(home.path))
    return next((row for row in rows if (row.path, row.named, row.folder_number) == today), None)


def _own(read: Read, rows: list[_Row], home: Home) -> list[_Row]:
    """The project's homes, today's and earlier ones."""

    def has_left(row: _Row) -> bool:
        """The folder was moved away and has run there, so the project now at its old path is another one."""
        later = (other for other in rows if other.lineage == row.lineage and other.seen > row.seen)
        return row.folder_number != _folder_number(home.path) and any(map(_lives, later))

    path = storable(home.path)
    return [row for row in rows if (not has_left(row) if row.path == path else _has_moved(read, row, home))]


def _has_moved(read: Read, row: _Row, home: Home) -> bool:
    path = Path(home.path)
    is_its_number = row.folder and (row.folder_number, Path(row.path).name) == (_folder_number(home.path), path.name)
    if is_its_number and row.folder == _folder_identity(home.path):
        return True
    lineage = read(f"{_ROWS} WHERE project = ? AND lineage = ? ORDER BY path", (row.project, row.lineage))
    # A project whose main file still exists in another of its homes has not moved here.
    is_found = any(other.path != storable(home.path) and _lives(other) for other in map(_Row._make, lineage))
    return not _lives(row) and not is_found and _is_alike(read, row, home)


def _is_alike(read: Read, row: _Row, home: Home) -> bool:
    from difflib import SequenceMatcher

    latest = "SELECT snapshot FROM runs WHERE project = ? AND lineage = ? ORDER BY number DESC LIMIT 1"
    for (files,) in read(f"SELECT files FROM snapshots WHERE digest = ({latest})", (row.project, row.lineage)):
        then = decode(files).get(Path(row.path).name, "")
        return SequenceMatcher(None, then.splitlines(), home.text.splitlines(), autojunk=False).ratio() >= _ALIKE
    return False


def _lives(row: _Row) -> bool:
    return os.path.exists(row.path)  # noqa: PTH110


def _folder_number(path: str) -> str | None:
    try:
        found = Path(path).parent.stat()
    except OSError:
        return None
    return f"{found.st_dev} {found.st_ino}"


def _folder_identity(path: str) -> str | None:
    """Adds the creation time, as inode numbers are reused. That costs an import, so most starts go without it."""
    number = _folder_number(path)
    return number and f"{number}{_BORN}{creation_time_ns(Path(path).parent)}"


def _has_data(read: Read, row: _Row) -> bool:
    tests = [f"{table} WHERE project = ? AND (expires IS NULL OR expires > ?)" for table in ("memory", "events")]
    # Its runs that wait for an event or have a place in a queue.
    for table in ("questions", "places"):
        tests += [f"{table} JOIN runs ON runs.number = run WHERE project = ? AND key IS NOT NULL AND started < ?"]
    found = (any(read(f"SELECT 1 FROM {test} LIMIT 1", (row.project, time.time()))) for test in tests)
    return row.keeps == Keeps.RUNS or any(found)


def name_line(name: str) -> str:
    """The line of YAML that gives a project this name."""
    is_plain = name.replace("-", "_").replace(" ", "_").isidentifier() and name == name.strip()
    is_plain = is_plain and name.lower() not in ("true", "false", "null")
    return f"name: {name if is_plain else json.dumps(name, ensure_ascii=False)}"


def _sharing(home: Home, other: str) -> UsageError:
    return UsageError(
        f'this project has no "name", so it goes by its folder\'s, "{home.name}". The store keeps the state,'
        f" sessions and events of {other} under that name. Add a `name` of its own to {home.path},"
        f" or `{name_line(home.name)}` if that data is meant for it"
    )


def _refuse_to_share(read: Read, home: Home, keepers: list[_Row]) -> None:
    for row in reversed(keepers):
        if _has_data(read, row):
            raise _sharing(home, f"the project at {row.path}")


def _refuse_a_stranger(read: Read, home: Home, operations: set[str]) -> None:
    """Another folder at the same path, as on another machine, is the same project if it has one of its operations."""
    sql = "SELECT DISTINCT operation FROM runs WHERE project = ? ORDER BY 1"
    started = [name for (name,) in read(sql, (storable(home.project),))]
    if started and set(map(storable, operations)).isdisjoint(started):
        raise _sharing(home, f'a project with other operations, such as "{started[0]}",')


def _refuse_to_start_again(read: Read, home: Home) -> None:
    sql = f"{_ROWS} WHERE project != ? AND keeps > 0 ORDER BY seen DESC, path"
    for row in [_Row(*row) for row in read(sql, (storable(home.project),))]:
        name, environment = split_key(row.project)
        if environment == home.environment and _has_moved(read, row, home) and _has_data(read, row):
            raise UsageError(
                f'this project was called "{name}" when it ran from {row.path}, and the store keeps its state,'
                f" sessions and events under that name. Add `{name_line(name)}` to {home.path} to go on with"
                f" them, or `{name_line(home.name)}` to start from nothing"
            )


def reserve(database: Database, home: Home) -> bool:
    """Record a new project's name, unless the store knows it from another home."""
    with database.transaction() as statements:
        lock(statements, "homes")
        if any(row.path != storable(home.path) for row in _namesakes(statements.execute, home)):
            return False
        settle(statements, home, Keeps.NOTHING, set())
    return True
