"""A project as a service: the web application, the pool and the recurring jobs, from start to a graceful stop."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import uvicorn

from engine import Project
from engine.api.serving.indexing import PAUSE_SECONDS, index_some_runs
from engine.api.serving.schedules import hand_over_schedules
from engine.api.serving.suspects import excuse_runs
from engine.errors import StoreError, StudioloError
from engine.server.app import create_app
from engine.server.pool import RunPool
from engine.server.recovery import Recovery
from engine.server.schedules import Scheduler

log = logging.getLogger(__name__)

_PRUNE_SECONDS = 3600
_LAST_RESPONSES_SECONDS = 3


class Service(uvicorn.Server):
    """The constructor raises for what would stop it: a missing key, a broken store, or a cluster that is out of reach.

    It starts nothing in this process yet, but it gives a cluster the project's schedules.
    """

    def __init__(
        self,
        project: Project,
        pool: RunPool,
        token: str,
        *,
        max_body_bytes: int,
        retention_days: float | None,
        max_upload_bytes: int | None = None,
    ) -> None:
        app = create_app(project, pool, token, max_body_bytes, max_upload_bytes)
        config = uvicorn.Config(app, log_config=None, access_log=False, server_header=False, lifespan="off", ws="none")
        super().__init__(config)
        self.stopped_by: int | None = None
        self._project = project
        self._pool = pool
        self._retention_days = retention_days
        self._recovery = Recovery(project, pool)
        self._stopping = threading.Event()
        self._jobs: list[threading.Thread] = []
        will_resume = self._recovery.backlog.runs.__contains__
        self._scheduler = None if hand_over_schedules(project) else Scheduler(project, pool, will_resume)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._recovery.backlog.runs:
            log.info("Interrupted runs: %d", len(self._recovery.backlog.runs))
        self._repeat(self._recovery.work, 0.2)
        self._repeat(self._index, PAUSE_SECONDS)
        if self._scheduler:
            self._repeat(self._scheduler.start_due, 0.5)
        if self._retention_days is not None:
            self._repeat(self._prune, _PRUNE_SECONDS)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.stopped_by is not None:
            # As safe as a kill: the journal knows what had begun.
            os._exit(128 + signal.SIGINT)
        self.stopped_by, self.should_exit = sig, True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        self._pool.interrupt()
        for server in self.servers:
            server.close()
        # This comes first, because a kill may follow before the steps have ended.
        await asyncio.to_thread(self._excuse, excused := self._pool.interrupted)
        if self._pool.unfinished:
            log.info("Stopping once the steps under way have ended. A second signal stops at once.")
        # Callers wait for their runs, so connections are closed only after those have stopped.
        await asyncio.to_thread(self._wait_for_work)
        await asyncio.to_thread(self._excuse, self._pool.interrupted - excused)
        # Uvicorn's own time limit would cancel the requests, and print a traceback for each.
        asyncio.get_running_loop().call_later(_LAST_RESPONSES_SECONDS, self._hang_up)
        await super().shutdown(sockets)

    def _excuse(self, run_ids: frozenset[str]) -> None:
        store = self._project.store
        if run_ids and not store.has_workers:
            excuse_runs(store, run_ids)

    def _hang_up(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()

    def _wait_for_work(self) -> None:
        self._pool.close()
        for job in self._jobs:
            job.join()

    def _index(self) -> None:
        # The runs report a store that is out of order, and a search makes up for what is left out here.
        with suppress(StoreError):
            index_some_runs(self._project.store, is_busy=self._pool.unfinished > 0)

    def _prune(self) -> None:
        if removed := self._project.store.prune(days=self._retention_days, project=self._project.name):
            log.info("Runs removed for being older than %g days: %d", self._retention_days, removed)

    def _repeat(self, job: Callable[[], None], pause_seconds: float) -> None:
        def repeat() -> None:
            last_failure = None
            while not self._stopping.is_set():
                try:
                    job()
                    last_failure = None
                except Exception as error:
                    # A lasting failure, such as a full disk, is logged once, and the job keeps trying.
                    if repr(error) != last_failure:
                        log.error("%s", error, exc_info=not isinstance(error, StudioloError))
                    last_failure = repr(error)
                self._stopping.wait(pause_seconds)

        self._jobs.append(threading.Thread(target=repeat, name=job.__name__, daemon=True))
        self._jobs[-1].start()
