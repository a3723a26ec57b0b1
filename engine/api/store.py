"""`Store`. Its methods are in a module for each job, and share nothing but the `Backend`."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Self

from engine.api.backend import Backend, Location
from engine.api.continuing import ContinuingMethods
from engine.api.reading import ReadingMethods
from engine.api.sessions import SessionMethods
from engine.api.upkeep import UpkeepMethods

if TYPE_CHECKING:
    from engine.store.tables.homes import Home


class Store(ReadingMethods, ContinuingMethods, SessionMethods, UpkeepMethods):
    """`location` is a SQLite path or a PostgreSQL URL: by default STUDIOLO_STORE, or a file in the user's data folder.

    With STUDIOLO_TEMPORAL set, the store `has_workers`, and its runs work there instead of in this process.
    A `run` argument is an id, a unique prefix or "last": the newest of `project` (a name or a path), or else of the
    project whose folder is the working directory. Every method is safe from many threads.
    """

    def __init__(self, location: Location | None = None, *, project: Location | None = None) -> None:
        self._backend = Backend(location, project)
        self.has_workers = self._backend.has_workers

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def backend_of(store: Store) -> Backend:
    return store._backend


def for_project(store: Store, home: Home) -> Store:
    """The same store, in which "last" is this project's newest run."""
    view = copy.copy(store)
    view._backend = store._backend.for_project(home)
    return view
