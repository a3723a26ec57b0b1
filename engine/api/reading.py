"""The methods of `Store` that find and read runs, and change none."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from typing import Any

from engine.api.backend import Backend, Location
from engine.errors import UsageError, suggest
from engine.store.logs import logs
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
        search: str | None = None,
        text: str | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        tool: str | None = None,
        session: str | None = None,
        failures: bool = False,
        before: str | None = None,
        limit: int = 100,
        progress: Callable[[int, int], None] | None = None,
    ) -> list[dict[str, Any]]:
        """Newest first. `operation` matches any operation of a run, `text` any message or error, `before` is a run.

        `search` looks at all of a run's data, and adds a `match`. `failures` also counts those that were handled.
        `progress` hears how many runs have been added to the search index, and of how many.
        """
        from engine.api.listing import describe_listed

        if status is not None and status not in RUN_STATUSES:
            raise UsageError(f'a run has no status "{status}"{suggest(status, RUN_STATUSES)}')
        filters: dict[str, Any] = {"status": status, "operation": operation, "text": text}
        if since or until:
            from engine.api.times import read_span

            filters["since"], filters["until"] = read_span(since, until)
        filters["before"] = self._backend.find_run(before).number if before else None
        filters["project"], database = self._backend.scope(project), self._backend.database
        if not (search or tool or session or failures):
            return [describe_listed(database, run) for run in runs.list_runs(database, limit=limit, **filters)]
        from engine.api.searching import find

        wanted: dict[str, Any] = {"search": search, "tool": tool, "session": session, "failures": failures}
        hits = find(database, runs.choose(**filters), limit, progress=progress, **wanted) if limit > 0 else []
        return [describe_listed(database, run) | ({"match": match} if match else {}) for run, match in hits]

    def matches(self, run: str, text: str) -> list[dict[str, Any]]:
        """Each row of the run's log in which `search` finds the text, as `{row, text}`."""
        from engine.store.search.finding import find_rows

        found = self._backend.find_run(run)
        return [dict(match) for match in find_rows(self._backend.database, found, text)] if text else []

    def update_index(self, seconds: float | None = None) -> int:
        """Add runs to the search index, for about `seconds` at most, and give their number. A search does this too."""
        from engine.store.search.index import update

        return update(self._backend.database, seconds)

    def describe(self, run: str, *, project: Location | None = None) -> dict[str, Any]:
        """One run, as `runs` lists it, without `inputs` and `summary`. With `project`, another's is refused."""
        return logs.describe_run(self._backend.within(self._backend.find_run(run), project))

    def questions(self, *, project: Location | None = None) -> list[dict[str, Any]]:
        """The open questions of all waiting runs, oldest first, each with its run, project and operation."""
        return logs.read_inbox(self._backend.database, self._backend.scope(project), ["waiting"], logs.describe_wait)
