"""What stands behind a `Store`. It is not public: the modules of engine.api get it with `backend_of(store)`."""

from __future__ import annotations

import os
import threading
from typing import TYPE_CHECKING

from engine.errors import UsageError
from engine.runtime.connections import Connections
from engine.store.database import Database
from engine.store.opening import is_shared, open_database
from engine.store.records import RunRecord
from engine.store.tables import runs
from engine.store.tables.homes import Home, Scope

if TYPE_CHECKING:
    from engine.api.cluster.handover import Workers

Location = str | os.PathLike[str]

ADDRESS = "STUDIOLO_TEMPORAL"


def require_shared(location: Location | None) -> None:
    if not is_shared(location):
        advice = f"set STUDIOLO_STORE or --store to a postgresql:// URL, or unset {ADDRESS} to work on this machine"
        raise UsageError(f"workers cannot share a SQLite store; {advice}")


class _Opened:
    """Shared by a backend and the copies that `for_project` makes, so that all use one database."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.database: Database | None = None
        self.workers: Workers | None = None


class Backend:
    """The database and the workers of a store, each opened on first use, and the connections of its runs' steps.

    `project` decides which run is "last". It is a `Home` in a project's own store, and else a name or a path.
    """

    def __init__(self, location: Location | None, project: Location | Home | None) -> None:
        self.location = location
        self.project = project
        self.connections = Connections()
        self.has_workers = bool(os.environ.get(ADDRESS, "").strip())
        self._opened = _Opened()

    @property
    def database(self) -> Database:
        return self._opened.database or self.open(create=True)

    def open(self, *, create: bool) -> Database:
        opened = self._opened
        with opened.lock:
            opened.database = opened.database or open_database(self.location, create=create)
            return opened.database

    @property
    def workers(self) -> Workers | None:
        """None without a cluster. A store that workers cannot share is refused before it is opened."""
        opened = self._opened
        if self.has_workers and opened.workers is None:
            from importlib.metadata import entry_points

            from engine.api.cluster.handover import Workers

            require_shared(self.location)
            database = self.database
            with opened.lock:
                connect = entry_points(group="studiolo.dispatchers")["temporal"].load()
                opened.workers = opened.workers or Workers(database, connect())
        return opened.workers

    def close(self) -> None:
        self.connections.close()
        opened = self._opened
        with opened.lock:
            database, workers, opened.database, opened.workers = opened.database, opened.workers, None, None
        if workers:
            workers.dispatcher.close()
        if database:
            database.close()

    def find_run(self, run: str, *, to_change: bool = False) -> RunRecord:
        """By id, unique prefix or "last". With `to_change`, a "last" that could mean several runs is refused."""
        if run == "last":
            from engine.api.last import find_last

            return find_last(self.database, self.project, to_change=to_change)
        return self.within(runs.find_run(self.database, run), None if isinstance(self.project, Home) else self.project)

    def suggest_run(self, run: str, project: Location) -> str:
        """The end of a message about a run that `project` does not have. It names only that project's runs."""
        return runs.suggest_run(self.database, run, self.scope(project))

    def within(self, run: RunRecord, project: Location | None) -> RunRecord:
        """Gives `run`, or raises UsageError if it belongs to another project."""
        if (scope := self.scope(project)) and not runs.is_in(self.database, run, scope):
            other = "another project called" if run.project == scope.project else "the project"
            raise UsageError(f'the run {run.id} belongs to {other} "{run.project}", not to "{project}"')
        return run

    def scope(self, project: Location | None) -> Scope | None:
        """Which runs are those of `project`. In a project's own store, its name excludes others of that name."""
        if not project:
            return None
        from engine.api.last import find_scope

        own = self.project
        return find_scope(self.database, own if isinstance(own, Home) and project == own.project else project)
