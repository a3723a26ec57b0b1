"""The check behind /healthz: whether the store takes a write."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future

from engine import Store
from engine.api.serving.recovery import try_writing
from engine.errors import StoreError

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 5
# /healthz needs no key, so this bounds the writing that a stranger can cause.
_PAUSE_SECONDS = 0.25


class Health:
    """For one event loop. Requests that arrive at the same time share one write."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._probe: Future[bool] | None = None
        self._next_at = 0.0
        self._failure: str | None = None

    async def takes_writes(self) -> bool:
        if self._probe is None or self._probe.done():
            self._probe = Future()
            self._probe.set_running_or_notify_cancel()
            # A lost PostgreSQL server is awaited for minutes, which must not hold up the end of the process.
            threading.Thread(target=self._write, args=(self._probe,), name="health", daemon=True).start()
        try:
            return await asyncio.wait_for(asyncio.wrap_future(self._probe), _PATIENCE_SECONDS)
        except TimeoutError:
            return False

    def _write(self, probe: Future[bool]) -> None:
        time.sleep(max(self._next_at - time.monotonic(), 0))
        is_written = False
        try:
            try_writing(self._store)
            is_written, self._failure = True, None
        except StoreError as error:
            if str(error) != self._failure:
                log.error("%s", error)
            self._failure = str(error)
        finally:
            self._next_at = time.monotonic() + _PAUSE_SECONDS
            probe.set_result(is_written)
