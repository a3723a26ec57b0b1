"""The methods of `Store` that read the log of one run."""

from __future__ import annotations

from typing import Any

from engine.api.backend import Backend
from engine.store.logs import logs


class LogMethods:
    _backend: Backend

    def log(self, run: str, *, full: bool = False, lazy: bool = False) -> dict[str, Any]:
        """The shape of `logs RUN --json`. `full` adds each request and response.

        With `lazy`, those stay in the store: each of a row's "effects" has a `kind`, and its `read()` gives all of it.
        """
        return logs.read_log(self._backend.database, self._backend.find_run(run), full=full, lazy=lazy)

    def effects(self, run: str, row: int, *, lazy: bool = False) -> list[Any]:
        """The requests and responses of the operation, step or attempt with this id in the run's log."""
        found = logs.read_effects(self._backend.database, self._backend.find_run(run), row)
        return [effect if lazy else effect.read() for effect in found]
