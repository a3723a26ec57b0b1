"""The `Dispatcher` that talks to Temporal."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from engine.api.cluster.handover import DispatchError
from engine.cluster.schedules import delete_schedule, put_schedule
from engine.cluster.temporal import Settings
from engine.cluster.workflows import CANCEL, wake, workflow_id
from engine.errors import UsageError

# Long enough for a restart of Temporal.
_PATIENCE_SECONDS = 30
_CANCEL_SECONDS = 3
_RETRIED = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED, RPCStatusCode.UNKNOWN)


class TemporalDispatcher:
    """Temporal's client is asynchronous, so it lives on a thread of its own."""

    def __init__(self) -> None:
        self._settings = Settings.read()
        self.queue = self._settings.queue
        self._lock = threading.Lock()
        self._client: Client | None = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="temporal", daemon=True)
        self._thread.start()

    def wake(self, run_id: str, queue: str, lease_seconds: float) -> None:
        self._call(lambda client: wake(client, queue, run_id, lease_seconds))

    def tell_cancelled(self, run_id: str) -> None:
        """The run is already cancelled in the store, so a failure here only leaves an idle workflow."""
        with suppress(DispatchError):
            self._call(lambda client: client.get_workflow_handle(workflow_id(run_id)).signal(CANCEL), _CANCEL_SECONDS)

    def put_schedule(
        self, queue: str, schedule_id: str, lines: list[str], timezone: str, missed: datetime | None
    ) -> None:
        self._call(lambda client: put_schedule(client, queue, schedule_id, lines, timezone, missed))

    def delete_schedule(self, schedule_id: str) -> None:
        self._call(lambda client: delete_schedule(client, schedule_id))

    def connect(self) -> Client:
        with self._lock:
            if self._loop.is_closed():
                raise UsageError("the store has been closed")
            if self._client is None:
                self._client = asyncio.run_coroutine_threadsafe(self._settings.connect(), self._loop).result()
            return self._client

    def _call(self, request: Callable[[Client], Awaitable[None]], seconds: float | None = None) -> None:
        """Sends the request again while Temporal is out of reach, so it must be safe to repeat."""
        client = self.connect()

        async def persist() -> None:
            async with self._settings.explaining(seconds or _PATIENCE_SECONDS):
                while True:
                    try:
                        return await request(client)
                    except RPCError as error:
                        if error.status not in _RETRIED:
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
