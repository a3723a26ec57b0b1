"""The methods of `Store` that look after the store as a whole."""

from __future__ import annotations

from pathlib import Path

from engine.api.backend import Backend, Location

DEFAULT_AGE_DAYS = 30


class UpkeepMethods:
    _backend: Backend

    def prune(self, *, keep: int | None = None, days: float | None = None, project: Location | None = None) -> int:
        """Remove finished runs, and give their number: those beyond the `keep` newest, and older than `days`.

        With neither, `days` is 30. Unfinished runs, state and sessions always stay.
        """
        from engine.store.tables import retention

        if keep is None and days is None:
            days = DEFAULT_AGE_DAYS
        age_seconds = None if days is None else days * 86_400
        return retention.prune(
            self._backend.database, keep=keep, age_seconds=age_seconds, project=self._backend.scope(project)
        )

    def backup(self, file: Location) -> None:
        """Write a consistent copy to a new, private file: a store for SQLite, and an archive for pg_restore."""
        from engine.store.backup import write_backup

        write_backup(self._backend.open(create=False), Path(file).expanduser())
