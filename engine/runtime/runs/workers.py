"""Where runs go if they do not work in this process. engine.cluster lies above this, and is loaded by name."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Protocol

from engine.errors import UsageError
from engine.store.opening import is_shared

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.runtime.log import Observer
    from engine.runtime.runs.execution import Execution
    from engine.runtime.runs.start import Start
    from engine.store.database import Database
    from engine.store.records import Question, RunRecord
    from engine.store.secrets.secrets import Secrets
    from engine.store.tables.runs import Snapshot

ADDRESS = "STUDIOLO_TEMPORAL"


class Workers(Protocol):
    """The executions that these give have been handed over already. Their `run` only waits."""

    def connect(self) -> None:
        """Raises StudioloError if they are out of reach."""

    def begin(
        self,
        definition: Definition,
        start: Start,
        secrets: Secrets,
        snapshot: Snapshot,
        *,
        event: str | None,
        observer: Observer | None,
        handed_down: Mapping[str, object] | None,
    ) -> Execution: ...

    def reopen(
        self, found: RunRecord, answers: Sequence[Question], *, latest: bool, force: bool, observer: Observer | None
    ) -> Execution: ...

    def rejoin(self, found: RunRecord, observer: Observer | None) -> Execution | None:
        """Remind the workers of a running run. None if it is not theirs."""

    def tell_cancelled(self, run_id: str) -> None: ...

    def schedule(self, definition: Definition) -> None:
        """Make the project's schedules the ones that the workers have for its name."""

    def close(self) -> None: ...


def are_configured() -> bool:
    return bool(os.environ.get(ADDRESS, "").strip())


def require_shared(location: str | os.PathLike[str] | None) -> None:
    if not is_shared(location):
        advice = f"set STUDIOLO_STORE or --store to a postgresql:// URL, or unset {ADDRESS} to work on this machine"
        raise UsageError(f"workers cannot share a SQLite store; {advice}")


def find_workers(database: Database) -> Workers:
    workers: Workers = import_module("engine.api.workers").find_workers(database)
    return workers
