"""What stands behind a `Store`. It is not public: the modules of engine.api get it with `backend_of(store)`."""

from __future__ import annotations

import copy
import os
import threading
from typing import TYPE_CHECKING

from engine.api.workers import are_configured, find_workers, require_shared
from engine.errors import UsageError
from engine.runtime.connections import Connections
from engine.store.database import Database
from engine.store.opening import open_database
from engine.store.tables import runs
from engine.store.tables.homes import Home, Scope

if TYPE_CHECKING:
    from engine.api.cluster.handover import Workers
    from engine.store.records import RunRecord

Location = str | os.PathLike[str]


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
        self.has_workers = are_configured()
        self._opened = _Opened()

    def for_project(self, home: Home) -> Backend:
        view = copy.copy(self)
        view.project = home
        return view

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
            require_shared(self.location)
            database = self.database
            with opened.lock:
                opened.workers = opened.workers or find_workers(database)
        return opened.workers

    def close(self) -> None:
        self.connections.close()
        opened = self._opened
        with opened.lock:
            database, workers, opened.database, opened.workers = opened.database, opened.workers, None, None
        if workers:
            workers.close()
        if database:
            database.close()

    def find_run(self, run: str, *, to_change: bool = False) -> RunRecord:
        """By id, unique prefix or "last". With `to_change`, a "last" that could mean several runs is refused."""
        if run == "last":
            from engine.api.last import find_last

            return find_last(self.database, self.project, to_change=to_change)
        return self.within(runs.find_run(self.database, run), None if isinstance(self.project, Home) else self.project)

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
