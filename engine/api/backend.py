"""What stands behind a `Store`. It is not public: the modules of engine.api get it with `backend_of(store)`."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from engine.data.values import Value
from engine.errors import UsageError
from engine.runtime.connections import Connections
from engine.store.database import Database
from engine.store.opening import is_shared, open_database
from engine.store.records import RunRecord, split_key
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
    `environment` narrows lists and "last". It is empty for the runs that have none, and None for all.
    """

    def __init__(self, location: Location | None, project: Location | Home | None, environment: str | None) -> None:
        self.location = location
        self.project = project
        self.environment = environment
        # What `serve --set` has given, for the runs that need a secret again.
        self.given: Mapping[str, Value] = {}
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

            return find_last(self.database, self.project, self.environment, to_change=to_change)
        return self.within(runs.find_run(self.database, run), None if isinstance(self.project, Home) else self.project)

    def given_to(self, run: RunRecord) -> dict[str, Value]:
        """The secrets that the run had from `serve --set`. One that a person gave may be for another account."""
        if not self.given:
            return {}
        from engine.runtime.runs.reload import masked_start

        sources = masked_start(self.database, run).secrets
        return {
            name: value for name, value in self.given.items() if name in sources and "is_from_server" in sources[name]
        }

    def suggest_run(self, run: str, project: Location) -> str:
        """The end of a message about a run that `project` does not have. It names only that project's runs."""
        return runs.suggest_run(self.database, run, self.scope(project))

    def within(self, run: RunRecord, project: Location | None) -> RunRecord:
        """Gives `run`, or raises UsageError if it belongs to another project."""
        if project and (scope := self.scope(project)) and not runs.is_in(self.database, run, scope):
            name, environment = split_key(run.project)
            if self.environment not in (None, environment or ""):
                its = f'the environment "{environment}"' if environment else "no environment"
                raise UsageError(f"the run {run.id} belongs to {its}; add --env {environment or repr('')}")
            other = "another project called" if run.project in scope.projects else "the project"
            raise UsageError(f'the run {run.id} belongs to {other} "{name}", not to "{project}"')
        return run

    def scope(self, project: Location | None) -> Scope | None:
        """Which runs are those of `project`. In a project's own store, its name excludes others of that name."""
        if not project and self.environment is None:
            return None
        from engine.api.last import find_scope

        own = self.project
        return find_scope(
            self.database, own if isinstance(own, Home) and project == own.name else project, self.environment
        )
