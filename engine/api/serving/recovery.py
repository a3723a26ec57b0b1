"""The store's side of a server's recovery: which runs to continue, in which order, and whether the store works."""

import os
from collections.abc import Container

from engine.api.due import due_now
from engine.api.project import Project
from engine.api.serving.suspects import Suspects
from engine.api.store import Store, backend_of
from engine.store.tables.deaths import Standing, left_behind, standing_of
from engine.store.tables.homes import Scope

# About what the start of a run writes. A disk that is too full for that often still has room for a single page.
_PROBE_BYTES = 1 << 16
_PROBE = "health"


def try_writing(store: Store) -> None:
    """Raises StoreError if the store takes no writes. No run uses the row that this writes, so `prune` removes it."""
    database = backend_of(store).database
    if ownership := database.own(_PROBE):
        ownership.release()
    with database.transaction() as statements:
        sql = "INSERT INTO snapshots VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET files = excluded.files"
        statements.execute(sql, (_PROBE, os.urandom(_PROBE_BYTES)))


class Backlog:
    """The runs of a project that its server has yet to continue. At first these are all its interrupted runs."""

    def __init__(self, project: Project) -> None:
        self._name = project.name
        self._backend = backend_of(project.store)
        self._database = self._backend.database
        self._suspects = Suspects()
        self._standings: dict[str, Standing] = {}
        self._own = self._scope()
        # Each run's id, and the status that it was found in.
        self.runs = dict.fromkeys(left_behind(self._database, self._own, also_stopped=True), "interrupted")

    def add_due(self, but: Container[str], *, also_dead: bool) -> set[str]:
        """Add the waiting runs that are due, and with `also_dead` those whose process has died. Gives all found."""
        if also_dead:
            self._own = self._scope()
        found = due_now(self._database, self._own, also_dead=also_dead)
        self.runs.update((run, status) for run, status in found.items() if run not in but)
        return set(found)

    def in_order(self) -> list[str]:
        return sorted(self.runs, key=self._rank)

    def why_set_aside(self, run: str) -> str | None:
        """The reason, if the run's process has died so often that only a person may continue it."""
        standing = self._standings[run]
        return standing.reason if standing.is_set_aside else None

    def begin(self, run: str) -> bool:
        """False if the run is a suspect and has to wait for another. Otherwise `end` must follow."""
        return self._suspects.begin(run, self._standings[run])

    def end(self, run: str) -> None:
        self._suspects.end(run)

    def remove(self, run: str) -> None:
        del self.runs[run], self._standings[run]

    def _rank(self, run: str) -> tuple[int, int]:
        """Suspects go first, and of those the newest, as the likeliest cause. Each further death reverses that."""
        if run not in self._standings:
            self._standings[run] = standing_of(self._database, run)
        number, deaths, _ = standing = self._standings[run]
        return (-deaths, number if deaths % 2 else -number) if standing.is_suspect else (0, number)

    def _scope(self) -> Scope:
        scope = self._backend.scope(self._name)
        assert scope
        return scope
