"""A project as a service: the web application, the pool and the recurring jobs, from start to a graceful stop."""

import asyncio
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import Receive, Scope, Send

from engine import Project
from engine.api.serving.indexing import PAUSE_SECONDS, index_some_runs
from engine.api.serving.reloading import Loader
from engine.api.serving.schedules import hand_over_schedules
from engine.api.serving.suspects import excuse_runs
from engine.errors import StoreError, StudioloError, UsageError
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
    With a `loader`, it takes changed files for new runs.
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
        loader: Loader | None = None,
    ) -> None:
        self._loader = loader
        self._create_app = partial(
            create_app, pool=pool, token=token, max_body_bytes=max_body_bytes, max_upload_bytes=max_upload_bytes
        )
        self._reloads = {"count": 0, "has_failed": False}
        self._app = self._create_app(project, reloads=self._reloads if loader else None)
        options: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "lifespan": "off"}
        super().__init__(uvicorn.Config(self._answer, interface="asgi3", ws="none", **options))
        self.stopped_by: int | None = None
        self._project = project
        self._pool = pool
        self._retention_days = retention_days
        self._recovery = Recovery(project, pool)
        self._stopping = threading.Event()
        self._jobs: list[threading.Thread] = []
        self._scheduling = threading.Lock()
        self._scheduler = self._schedule(project)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A request stays with the files that it arrived at."""
        await self._app(scope, receive, send)

    def _schedule(self, project: Project) -> Scheduler | None:
        will_resume = self._recovery.backlog.runs.__contains__
        return None if hand_over_schedules(project) else Scheduler(project, self._pool, will_resume)

    def _start_due(self) -> None:
        with self._scheduling:
            if self._scheduler:
                self._scheduler.start_due()

    def _reload(self) -> None:
        if not (self._loader and self._loader.has_news()):
            return
        try:
            project, reloads = self._loader.load(), {"count": self._reloads["count"] + 1, "has_failed": False}
            if project.name != self._project.name:
                raise UsageError(f'a new "name" needs a restart, as the runs so far belong to "{self._project.name}"')
            app = self._create_app(project, reloads=reloads)
            # A time that is due just now would count as missed for the new scheduler.
            self._start_due()
            with self._scheduling:
                self._scheduler, self._app, self._reloads = self._schedule(project), app, reloads
            log.info("New runs use the changed files.")
        except StudioloError as error:
            self._reloads["has_failed"] = True
            log.error("the changed files cannot be used, so the last good ones stay:\n%s", error)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self._recovery.backlog.runs:
            log.info("Interrupted runs: %d", len(self._recovery.backlog.runs))
        self._repeat(self._recovery.work, 0.2)
        self._repeat(self._index, PAUSE_SECONDS)
        if self._scheduler:
            self._repeat(self._start_due, 0.5)
        if self._loader:
            self._repeat(self._reload, 0.3)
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
