"""Hands runs to the workers. It needs neither their secrets nor, after a run's start, the project's folder."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from temporalio.service import RPCError, RPCStatusCode

from engine.cluster import schedules
from engine.cluster.remote import RemoteExecution
from engine.cluster.temporal import Settings, TemporalError
from engine.cluster.workflows import CANCEL, wake, workflow_id
from engine.errors import UsageError
from engine.runtime.runs import reload
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.homes import home_of
from engine.store.database import lease_seconds
from engine.store.tables import runs
from engine.store.tables.handovers import Note, hand_over, journal_mark, read_handover, take_back

if TYPE_CHECKING:
    from temporalio.client import Client

    from engine.project.model.definition import Definition
    from engine.runtime.log import Observer
    from engine.runtime.runs.start import Start
    from engine.store.database import Database, Ownership
    from engine.store.records import Question, RunRecord
    from engine.store.secrets.secrets import Secrets

# Long enough for a restart of Temporal.
_PATIENCE_SECONDS = 30
_CANCEL_SECONDS = 3
_PASSING = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)


class Cluster:
    """The runtime's `Workers`. Temporal's client is asynchronous, so it lives on a thread of its own."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="temporal", daemon=True)
        self._thread.start()

    def connect(self) -> None:
        self._connected()

    def begin(
        self,
        definition: Definition,
        start: Start,
        secrets: Secrets,
        snapshot: runs.Snapshot,
        *,
        event: str | None,
        observer: Observer | None,
        handed_down: Mapping[str, object] | None,
    ) -> RemoteExecution:
        for name, _ in secrets.values.items() - secrets_of(definition, {}).values.items():
            raise reload.cannot_travel(name)
        self._connected()
        stored, caller = start.stored(secrets), (handed_down or {}).get("caller")
        home = home_of(definition).path
        run, ownership = runs.create_run(
            self._database, definition.name, start.operation, snapshot, stored, event, home=home
        )
        self._hand_over(run, ownership, self._settings.queue, Note(has_caller=caller is not None))
        return RemoteExecution(self._database, run, start.folder, observer, caller=caller)

    def reopen(
        self, found: RunRecord, answers: Sequence[Question], *, latest: bool, force: bool, observer: Observer | None
    ) -> RemoteExecution:
        database = self._database
        start = reload.masked_start(database, found)
        files = reload.todays_snapshot(start, runs.read_start(database, found)[1]).files if latest else None
        note = Note(files=files)
        if found.status == "error":
            effects = runs.read_effects(database, found)
            note = note._replace(retry=journal_mark(effects))
            # Only so that it is refused here if it needs --force. The worker goes back in the journal itself.
            reload.rewind_failure(database, found, effects, force)
        secrets = reload.secrets_at_hand(start)
        answers = [runs.without_secrets(answer, secrets) for answer in answers]
        self._connected()
        execution = RemoteExecution(database, found, start.folder, observer, is_new=False)
        # The workers of another queue may have other secrets or code, so a run stays with its own.
        handover = read_handover(database, found.id)
        queue = (handover and handover.queue) or self._settings.queue
        self._hand_over(*runs.claim_run(database, found, answers), queue, note)
        return execution

    def rejoin(self, found: RunRecord, observer: Observer | None) -> RemoteExecution | None:
        handover = read_handover(self._database, found.id)
        if handover is None or handover.queue is None:
            return None
        self._wake(found.id, handover.queue)
        folder = reload.masked_start(self._database, found).folder
        return RemoteExecution(self._database, found, folder, observer, is_new=False)

    def _hand_over(self, run: RunRecord, ownership: Ownership, queue: str, note: Note) -> None:
        """The run stays owned until Temporal has confirmed, so it shows as interrupted if this process dies first."""
        try:
            self._wake(run.id, queue)
            hand_over(self._database, run, queue, note)
        except (TemporalError, KeyboardInterrupt) as error:
            take_back(self._database, run, "error" if note.retry else "interrupted")
            if isinstance(error, TemporalError):
                error.during_run = True
                error.add_note(f"The run is saved, but no worker has it. To hand it over: studiolo resume {run.id}")
            raise
        finally:
            ownership.release()

    def _wake(self, run_id: str, queue: str) -> None:
        self._call(lambda client: wake(client, queue, run_id, lease_seconds()))

    def tell_cancelled(self, run_id: str) -> None:
        """The store has the last word, so a failure here leaves no more than an idle workflow."""
        with suppress(TemporalError):
            self._call(lambda client: client.get_workflow_handle(workflow_id(run_id)).signal(CANCEL), _CANCEL_SECONDS)

    def schedule(self, definition: Definition) -> None:
        records = schedules.plan(definition, self._settings.queue)
        self._call(lambda client: schedules.register(client, self._settings.queue, self._database, definition, records))

    def _connected(self) -> Client:
        with self._lock:
            if self._loop.is_closed():
                raise UsageError("the store has been closed")
            if self._client is None:
                self._client = asyncio.run_coroutine_threadsafe(self._settings.connect(), self._loop).result()
            return self._client

    def _call(self, request: Callable[[Client], Awaitable[None]], seconds: float | None = None) -> None:
        """The request must be safe to repeat."""
        client = self._connected()

        async def persist() -> None:
            async with self._settings.explaining(seconds or _PATIENCE_SECONDS):
                while True:
                    try:
                        return await request(client)
                    except RPCError as error:
                        if error.status not in _PASSING:
                            raise
                    await asyncio.sleep(0.2)

        asyncio.run_coroutine_threadsafe(persist(), self._loop).result()

    def close(self) -> None:
        async def end_requests() -> None:
            requests = asyncio.all_tasks() - {asyncio.current_task()}
            for request in requests:
                request.cancel()
            await asyncio.gather(*requests, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(end_requests(), self._loop).result()
        with self._lock:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
