"""The methods of `Store` that read runs and change nothing."""

from __future__ import annotations

from typing import Any

from engine.api.backend import Backend, Location
from engine.errors import UsageError, suggest
from engine.store.logs import logs
from engine.store.logs.exchanges import Exchanges
from engine.store.records import RUN_STATUSES as RUN_STATUSES
from engine.store.tables import runs


class ReadingMethods:
    _backend: Backend

    def runs(
        self,
        *,
        status: str | None = None,
        project: Location | None = None,
        operation: str | None = None,
        text: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> list[dict[str, Any]]:
        """Newest first. `operation` matches any operation of a run, `text` any message or error, `before` is a run."""
        if status is not None and status not in RUN_STATUSES:
            raise UsageError(f'a run has no status "{status}"{suggest(status, RUN_STATUSES)}')
        number = self._backend.find_run(before).number if before else None
        scope, database = self._backend.scope(project), self._backend.database
        found = runs.list_runs(
            database, limit=limit, status=status, project=scope, operation=operation, text=text, before=number
        )
        return [logs.describe_run(run) for run in found]

    def log(self, run: str, *, full: bool = False, lazy: bool = False) -> dict[str, Any]:
        """The shape of `logs RUN --json`. `full` adds each request and response.

        With `lazy`, those stay in the store: each of a row's "effects" has a `kind`, and its `read()` gives all of it.
        """
        return logs.read_log(self._backend.database, self._backend.find_run(run), full=full, lazy=lazy)

    def describe(self, run: str, *, project: Location | None = None) -> dict[str, Any]:
        """One run, as `runs` lists it. With `project`, another's is refused."""
        return logs.describe_run(self._backend.within(self._backend.find_run(run), project))

    def effects(self, run: str, row: int, *, lazy: bool = False) -> list[Any]:
        """The requests and responses of the operation or step with this id in the run's log."""
        found = Exchanges(self._backend.database, self._backend.find_run(run)).find(row)
        return [effect if lazy else effect.read() for _, effect in found]

    def questions(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """The open questions of all waiting runs, oldest first, each with its run, project and operation."""
        scope = self._backend.scope(project)
        questions = logs.read_inbox(self._backend.database, scope.project if scope else None)
        if not (questions and scope):
            return questions
        waiting = runs.waiting_ids(self._backend.database, scope)
        return [question for question in questions if question["run"] in waiting]
