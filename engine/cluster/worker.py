"""A worker: takes tasks from Temporal, and gives each run that is at work a thread."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, TypeVar

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from engine.cluster.activities import NotNow, Turns, UnknownRun
from engine.cluster.schedules import start_slot
from engine.cluster.temporal import Settings, TemporalError
from engine.cluster.workflows import START_SLOT, TAKE_TURN, Pause, RunWorkflow, SlotWorkflow, wake
from engine.errors import StudioloError
from engine.store.database import Database, lease_seconds
from engine.store.tables.handovers import runs_needing_workers

if TYPE_CHECKING:
    from temporalio.client import Client

log = logging.getLogger(__name__)
T = TypeVar("T")

_HEARTBEATS_PER_LEASE = 5
_WORKFLOW_TASKS = 4
# An unknown run has been pruned, or is in another store. In that case another worker may know it.
_ATTEMPTS_AT_UNKNOWN_RUN = 20
_GOODBYE_SECONDS = 5


class RunWorker:
    def __init__(self, database: Database, settings: Settings, slots: int) -> None:
        self._database = database
        self._settings = settings
        self._slots = slots
        self._lease_seconds = lease_seconds()
        self._turns = Turns(database, settings.queue)
        self._threads = ThreadPoolExecutor(slots, thread_name_prefix="run")
        self._stopping = asyncio.Event()
        self._stopped_by = 0

    async def work(self, on_ready: Callable[[], None]) -> int:
        """Until SIGINT or SIGTERM, which it gives."""
        self._client: Client = await self._settings.connect()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
        worker = self._worker()
        polling, stopping = asyncio.create_task(worker.run()), asyncio.create_task(self._stopping.wait())
        restoring = asyncio.create_task(self._restore_workflows())
        on_ready()
        await asyncio.wait([polling, stopping], return_when=asyncio.FIRST_COMPLETED)
        restoring.cancel()
        if await asyncio.to_thread(self._turns.interrupt):
            log.info("Stopping once the steps under way have ended. A second signal stops at once.")
        leaving = asyncio.create_task(worker.shutdown())
        await asyncio.to_thread(self._threads.shutdown)
        await asyncio.to_thread(self._turns.close)
        # If Temporal is away, it learns from the missing heartbeats.
        await asyncio.wait([leaving], timeout=_GOODBYE_SECONDS)
        if not self._stopped_by:
            async with self._settings.explaining(_GOODBYE_SECONDS):
                await polling
            raise TemporalError(f"Temporal at {self._settings.address} has ended this worker")
        return self._stopped_by

    def _worker(self) -> Worker:
        return Worker(
            self._client,
            task_queue=self._settings.queue,
            workflows=[RunWorkflow, SlotWorkflow],
            activities=[self.take_turn, self.start_slot],
            workflow_runner=UnsandboxedWorkflowRunner(),
            workflow_task_executor=ThreadPoolExecutor(1, thread_name_prefix="workflow"),
            # No workflow is tied to this worker, so a waiting run costs it nothing, and none waits for it if it dies.
            max_cached_workflows=0,
            max_concurrent_workflow_tasks=_WORKFLOW_TASKS,
            max_concurrent_activities=self._slots,
            # Each open poll of a frozen worker swallows a task for the length of a lease.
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
        """A Temporal server that has lost its data has lost nothing that the store does not know."""
        queue = self._settings.queue
        try:
            for run_id in await asyncio.to_thread(runs_needing_workers, self._database, queue):
                await wake(self._client, queue, run_id, self._lease_seconds, signal=False)
        except (StudioloError, RPCError) as error:
            log.warning("could not check that Temporal knows all unfinished runs (%s)", type(error).__name__)

    @activity.defn(name=TAKE_TURN)
    async def take_turn(self, run_id: str) -> Pause | None:
        def take() -> Pause | None:
            try:
                return self._turns.take(run_id)
            except UnknownRun:
                if attempt == 1:
                    causes = "it has been pruned, or the command that started it has another STUDIOLO_STORE"
                    log.warning("the store %s has no run %s: %s", self._database.location, run_id, causes)
                if attempt < _ATTEMPTS_AT_UNKNOWN_RUN:
                    raise
                return None

        attempt = activity.info().attempt
        return await self._on_thread(take, run_id)

    @activity.defn(name=START_SLOT)
    async def start_slot(self, schedule_id: str, slot: float) -> None:
        queue, due = self._settings.queue, datetime.fromtimestamp(slot, UTC)
        run_id = await self._on_thread(
            lambda: start_slot(self._database, queue, schedule_id, due, datetime.now(UTC)), schedule_id
        )
        if run_id:
            await wake(self._client, queue, run_id, self._lease_seconds)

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
