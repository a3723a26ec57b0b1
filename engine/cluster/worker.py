"""A worker: takes tasks from Temporal, and gives each run that is at work a thread."""

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from engine import Store
from engine.api.cluster.handover import DispatchError
from engine.api.cluster.schedules import NotNow
from engine.api.serving.activity import Activities, UnknownRun
from engine.api.serving.indexing import PAUSE_SECONDS, index_some_runs
from engine.cluster.temporal import Settings
from engine.cluster.workflows import START_SCHEDULED, WORK_ON_RUN, Pause, RunWorkflow, ScheduledWorkflow, wake
from engine.errors import StudioloError

log = logging.getLogger(__name__)
T = TypeVar("T")

_HEARTBEATS_PER_LEASE = 5
_WORKFLOW_TASKS = 4
# An unknown run has been pruned, or is in another store. In that case another worker may know it.
_ATTEMPTS_AT_UNKNOWN_RUN = 20
_GOODBYE_SECONDS = 5
_WAKE_SECONDS = 0.5
# A command that does not reach Temporal may end a waiting run, whose workflow would then sleep for ever.
_LONGEST_PAUSE_SECONDS = 86_400.0


class RunWorker:
    def __init__(self, store: Store, settings: Settings, most_runs: int) -> None:
        self._store = store
        self._settings = settings
        self._at_work = 0
        self._most_runs = most_runs
        self._activities = Activities(store, settings.queue, log)
        self._lease_seconds = self._activities.lease_seconds
        self.store_location = self._activities.store_location
        self._threads = ThreadPoolExecutor(most_runs, thread_name_prefix="run")
        self._stopping = asyncio.Event()
        self._stopped_by = 0

    async def work(self, on_ready: Callable[[], None]) -> int:
        """Works until SIGINT or SIGTERM, and gives the number of that signal."""
        self._client = await self._settings.connect()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
        worker = self._worker()
        polling, stopping = asyncio.create_task(worker.run()), asyncio.create_task(self._stopping.wait())
        restoring = asyncio.create_task(self._restore_workflows())
        indexing = asyncio.create_task(self._keep_index())
        waking = asyncio.create_task(self._wake_due_runs())
        on_ready()
        await asyncio.wait([polling, stopping], return_when=asyncio.FIRST_COMPLETED)
        for job in (restoring, indexing, waking):
            job.cancel()
        if await asyncio.to_thread(self._activities.interrupt):
            log.info("Stopping once the steps under way have ended. A second signal stops at once.")
        leaving = asyncio.create_task(worker.shutdown())
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._activities.close)
        # If Temporal is out of reach now, it learns of the stop from the missing heartbeats.
        await asyncio.wait([leaving], timeout=_GOODBYE_SECONDS)
        if not self._stopped_by:
            async with self._settings.explaining(_GOODBYE_SECONDS):
                await polling
            raise DispatchError(f"Temporal at {self._settings.address} has ended this worker")
        return self._stopped_by

    def _worker(self) -> Worker:
        return Worker(
            self._client,
            task_queue=self._settings.queue,
            workflows=[RunWorkflow, ScheduledWorkflow],
            activities=[self.work_on_run, self.start_scheduled],
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=ThreadPoolExecutor(1, thread_name_prefix="workflow"),
            # No workflow is tied to this worker, so a waiting run costs it nothing, and none waits for it if it dies.
            max_cached_workflows=0,
            max_concurrent_workflow_tasks=_WORKFLOW_TASKS,
            max_concurrent_activities=self._most_runs,
            # A frozen worker gets one task for each open poll, and each is then stuck until its lease ends.
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            disable_eager_activity_execution=True,
            max_heartbeat_throttle_interval=timedelta(seconds=self._lease_seconds / _HEARTBEATS_PER_LEASE),
            graceful_shutdown_timeout=timedelta(days=1),
        )

    def _stop(self, number: int) -> None:
        if self._stopped_by:
            # As safe as a kill: the journal knows what had begun.
            os._exit(128 + signal.SIGINT)
        self._stopped_by = number
        self._stopping.set()

    async def _restore_workflows(self) -> None:
        """Start a workflow for each unfinished run that has none, as after Temporal has lost its data."""
        queue = self._settings.queue
        try:
            for run_id in await asyncio.to_thread(self._activities.unfinished_runs):
                await wake(self._client, queue, run_id, self._lease_seconds, signal=False)
        except (StudioloError, RPCError) as error:
            log.warning("could not check that Temporal knows all unfinished runs (%s)", type(error).__name__)

    async def _wake_due_runs(self) -> None:
        """An event, a place in a queue and a detached run are each one commit, of which Temporal hears only here."""
        told = set[tuple[str, float]]()
        while True:
            await asyncio.sleep(_WAKE_SECONDS)
            # The runs report a store or a Temporal that is out of order, and the next look tries again.
            with suppress(StudioloError, RPCError):
                found = await asyncio.to_thread(self._activities.runs_to_wake)
                told &= found
                for occasion in sorted(found - told, key=lambda one: one[1]):
                    await wake(self._client, self._settings.queue, occasion[0], self._lease_seconds)
                    told.add(occasion)

    async def _keep_index(self) -> None:
        while True:
            await asyncio.sleep(PAUSE_SECONDS)
            # The runs report a store that is out of order, and a search makes up for what is left out here.
            with suppress(StudioloError):
                await asyncio.to_thread(index_some_runs, self._store, is_busy=self._at_work > 0)

    @activity.defn(name=WORK_ON_RUN)
    async def work_on_run(self, run_id: str) -> Pause | None:
        def work() -> float | None:
            try:
                return self._activities.work_on(run_id)
            except UnknownRun:
                if attempt == 1:
                    causes = "it has been pruned, or the command that started it has another STUDIOLO_STORE"
                    log.warning("the store %s has no run %s: %s", self.store_location, run_id, causes)
                if attempt < _ATTEMPTS_AT_UNKNOWN_RUN:
                    raise
                return None

        attempt = activity.info().attempt
        self._at_work += 1
        try:
            seconds = await self._on_thread(work, run_id)
        finally:
            self._at_work -= 1
        return None if seconds is None else Pause(min(seconds, _LONGEST_PAUSE_SECONDS))

    @activity.defn(name=START_SCHEDULED)
    async def start_scheduled(self, schedule_id: str, timestamp: float) -> None:
        due = datetime.fromtimestamp(timestamp, UTC)
        if run_id := await self._on_thread(lambda: self._activities.start_scheduled(schedule_id, due), schedule_id):
            await wake(self._client, self._settings.queue, run_id, self._lease_seconds)

    async def _on_thread(self, work: Callable[[], T], subject: str) -> T:
        """Heartbeats meanwhile. A failure makes Temporal try again, and tells it nothing of the cause."""
        try:
            if self._stopping.is_set():
                raise NotNow
            future = asyncio.get_running_loop().run_in_executor(self._threads, work)
            # The time-out is the lease of whoever started the run, which may be shorter than this worker's.
            timeout = activity.info().heartbeat_timeout
            silence = min(timeout.total_seconds(), self._lease_seconds) if timeout else self._lease_seconds
            while not future.done():
                try:
                    activity.heartbeat()
                    await asyncio.wait([future], timeout=silence / _HEARTBEATS_PER_LEASE / 2)
                except asyncio.CancelledError:
                    # Temporal has given up on this attempt. The lease says who owns the run, so the work goes on.
                    await asyncio.wait([future])
            return future.result()
        except NotNow:
            pass
        except Exception as error:
            reason = error if isinstance(error, StudioloError) else f"internal error ({type(error).__name__})"
            log.warning("%s: %s", subject, reason)
        raise ApplicationError("to be tried again", category=ApplicationErrorCategory.BENIGN)
