"""Continues runs where no server does: those that are due, and the one that an event has woken."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from engine.api.backend import Backend
from engine.api.due import due_now
from engine.data.values import Value, as_text, to_value
from engine.errors import ProjectError, RunBusy, UsageError
from engine.project.model.definition import Definition
from engine.runtime.interpreter.waits import send_event
from engine.runtime.journal.strand import Strand
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.execution import Execution, Run
from engine.runtime.runs.homes import home_of
from engine.store.blobs.sources import blobs_in
from engine.store.codec import keep
from engine.store.database import first_value
from engine.store.tables import events, runs
from engine.store.tables.deaths import standing_of
from engine.store.tables.homes import Scope

# Takes a run's id, and the status that it must still have.
Reopen = Callable[[str, str], Execution]

# One run that holds a timer, or waits for a slow service, must not keep the others from their time.
_AT_ONCE = 16


class Waker:
    def __init__(self, backend: Backend, reopen: Reopen) -> None:
        self._database, self._reopen = backend.database, reopen
        self._executions: set[Execution] = set()

    def wake(self, run_id: str, status: str) -> Run:
        """A run that cannot be continued stays as it is, and comes back with the reason as its error."""
        error = None
        try:
            if (standing := standing_of(self._database, run_id)).is_set_aside:
                raise UsageError(f"it is set aside for `studiolo resume` or `cancel`: {standing.reason}")
            self._executions.add(execution := self._reopen(run_id, status))
            try:
                return execution.run()
            finally:
                self._executions.discard(execution)
        except RunBusy:
            pass
        except (UsageError, ProjectError) as problem:
            error = {"message": str(problem), "kind": "error", "operation": None, "file": None, "line": None}
        return Run(run_id, runs.find_run(self._database, run_id).status, error=error)

    def wake_due(self, scope: Scope | None) -> list[Run]:
        """Also wakes the runs that those make due, as by leaving a queue, but each once and none that is new.

        So it ends even for a process that goes on for ever.
        """
        newest = first_value(self._database, "SELECT MAX(number) FROM runs") or 0
        woken: dict[str, Run] = {}
        with ThreadPoolExecutor(_AT_ONCE) as threads:
            try:
                while found := self._next(scope, newest, woken):
                    woken.update(zip(found, threads.map(self.wake, found, found.values()), strict=True))
            except BaseException:
                threads.shutdown(wait=False, cancel_futures=True)
                for execution in list(self._executions):
                    execution.interrupt()
                raise
        return list(woken.values())

    def _next(self, scope: Scope | None, newest: int, woken: dict[str, Run]) -> dict[str, str]:
        newer = {run_id for (run_id,) in self._database.query("SELECT id FROM runs WHERE number > ?", (newest,))}
        found = due_now(self._database, scope).items()
        return {run_id: status for run_id, status in found if run_id not in woken and run_id not in newer}


def emit(backend: Backend, definition: Definition, event: str, key: object, data: object, id: object) -> events.Sent:
    database, secrets = backend.database, secrets_of(definition, {})
    try:
        key_text, id_text = (as_text(to_value(part)) for part in (key, id))
        if not event.strip() or (key is not None and not key_text.strip()):
            raise ValueError(f"its {'key' if event.strip() else 'name'} is empty")
        blobs = blobs_in(database, secrets, definition.limits)
        value: Value = blobs.adopted(to_value(data, blobs.file_from))
        secrets.receive(value)
        stored = keep(value, secrets, Strand("", "", "", 0.0))
        with database.transaction(synced=True) as statements:
            return send_event(
                statements, home_of(definition).project, event, key_text, id_text, stored, definition.limits
            )
    except ValueError as error:
        raise UsageError(f'the event "{event}" cannot be sent: {error}') from None
