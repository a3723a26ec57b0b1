"""`Store`. Its methods for runs and sessions are in modules of their own, and share nothing but the `Backend`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from engine.api.backend import Backend, Location
from engine.api.continuing import ContinuingMethods
from engine.api.forking import ForkingMethods
from engine.api.logs import LogMethods
from engine.api.reading import ReadingMethods
from engine.api.sessions import SessionMethods
from engine.data.values import Value
from engine.project.source.files import chosen_environment
from engine.store.tables.homes import Home

DEFAULT_AGE_DAYS = 30


class Store(LogMethods, ReadingMethods, ContinuingMethods, ForkingMethods, SessionMethods):
    """`location` is a SQLite path or a PostgreSQL URL: by default STUDIOLO_STORE, or a file in the user's data folder.

    With STUDIOLO_TEMPORAL set, the store `has_workers`, and its runs work there instead of in this process.
    A `run` argument is an id, a unique prefix or "last": the newest of `project` (a name or a path), or else of the
    project whose folder is the working directory. With an `environment` (by default STUDIOLO_ENV, and "" for
    none), "last" and all lists are that environment's. Every method is safe from many threads.
    """

    def __init__(
        self, location: Location | None = None, *, project: Location | None = None, environment: str | None = None
    ) -> None:
        self._backend = Backend(location, project, chosen_environment(environment))
        self.has_workers = self._backend.has_workers

    def inspect(
        self,
        run: str,
        row: int | None = None,
        *,
        script: str | None = None,
        watch: str | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """The shape of `inspect --json`: the variables before a step, a `script`'s value there, or a `watch`'s changes.

        `secrets` are values for those that the run computed with. A script that fails raises StepError.
        """
        from engine.api.inspection.answers import inspect
        from engine.data.stored import shown

        database = self._backend.open(create=False)
        answer: dict[str, Any] = shown(
            inspect(database, self._backend.find_run(run), row, script, watch, secrets or {})
        )
        return answer

    def prune(self, *, keep: int | None = None, days: float | None = None, project: Location | None = None) -> int:
        """Remove finished runs, and give their number: those beyond the `keep` newest, and older than `days`.

        With neither, `days` is 30. Unfinished runs, state and sessions always stay.
        """
        from engine.store import retention

        if keep is None and days is None:
            days = DEFAULT_AGE_DAYS
        age_seconds = None if days is None else days * 86_400
        database, scope = self._backend.database, self._backend.scope(project)
        return retention.prune(database, keep=keep, age_seconds=age_seconds, project=scope)

    def usage(
        self, *, by: str = "model", days: float | None = None, project: Location | None = None
    ) -> list[dict[str, Any]]:
        """The rows of `usage --json`. `by` is model, operation or day."""
        from engine.api.usage import usage

        return usage(self._backend, by, days, project)

    def backup(self, file: Location) -> None:
        """Write a consistent copy to a new, private file: a store for SQLite, and an archive for pg_restore."""
        from engine.store.backup import write_backup

        write_backup(self._backend.open(create=False), Path(file).expanduser())

    def add_user(self, name: str, role: str, *, project: Location | None = None) -> dict[str, Any]:
        """Give the `name`, `role` and `token` of a new user of the viewer. The store keeps only the token's hash.

        `role` is viewer, approver or admin. Without `project`, the token opens every project in the store.
        """
        from engine.api.users import add_user

        return add_user(self._backend, name, role, project)

    def users(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """Each user's name, role, project and the time it was added. With `project`, those who may use its viewer."""
        from engine.api.users import list_users

        return list_users(self._backend, project)

    def remove_user(self, name: str) -> None:
        """End the user's token and sign-ins at once, on every server of this store."""
        from engine.api.users import remove_user

        remove_user(self._backend, name)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def backend_of(store: Store) -> Backend:
    return store._backend


def for_project(store: Store, home: Home, given: Mapping[str, Value]) -> Store:
    """The same store, in which "last" is this project's newest run."""
    view = copy.copy(store)
    view._backend = copy.copy(store._backend)
    view._backend.project, view._backend.environment, view._backend.given = home, home.environment or "", given
    return view
