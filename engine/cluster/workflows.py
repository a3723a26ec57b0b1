"""The two workflows. Their histories outlive releases, so the names that Temporal sees and the order of calls stay."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy, SearchAttributeKey, WorkflowIDConflictPolicy

RUN, WORK_ON_RUN = "studiolo.run", "studiolo.take_turn"
SCHEDULED, START_SCHEDULED = "studiolo.slot", "studiolo.start_slot"
CONTINUE, CANCEL = "continue", "cancel"

_FOR_EVER = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=5))
# Operations have time limits of their own. Temporal only insists on one.
_LONGEST_ACTIVITY = timedelta(days=365)
# If a worker dies with a workflow's task, this is how long the run stands still.
_TASK_TIMEOUT = timedelta(seconds=5)
_SCHEDULED_FOR = SearchAttributeKey.for_datetime("TemporalScheduledStartTime")


@dataclass
class Pause:
    """A run waits, and a worker looks at it again after this time at the latest."""

    seconds: float


@workflow.defn(name=RUN, sandboxed=False)
class RunWorkflow:
    def __init__(self) -> None:
        # Whether the run has changed in the store since the last activity began.
        self._is_stale = False

    @workflow.signal(name=CONTINUE)
    def continued(self) -> None:
        """The store holds an answer, or some other reason to go on."""
        self._is_stale = True

    @workflow.signal(name=CANCEL)
    def cancelled(self) -> None:
        self._is_stale = True

    @workflow.run
    async def run(self, run_id: str, lease_seconds: float) -> None:
        while True:
            self._is_stale = False
            pause: Pause | None = await workflow.execute_activity(
                WORK_ON_RUN,
                run_id,
                result_type=Pause | None,  # type: ignore[arg-type]
                start_to_close_timeout=_LONGEST_ACTIVITY,
                heartbeat_timeout=timedelta(seconds=lease_seconds),
                retry_policy=_FOR_EVER,
            )
            if pause:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_stale, timeout=pause.seconds)
            elif not self._is_stale:
                return
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(args=[run_id, lease_seconds])


@workflow.defn(name=SCHEDULED, sandboxed=False)
class ScheduledWorkflow:
    @workflow.run
    async def run(self, schedule_id: str) -> None:
        due: datetime = workflow.info().typed_search_attributes.get(_SCHEDULED_FOR) or workflow.now()
        await workflow.execute_activity(
            START_SCHEDULED,
            args=[schedule_id, due.timestamp()],
            start_to_close_timeout=timedelta(seconds=30),
            retry_policy=_FOR_EVER,
        )


def workflow_id(run_id: str) -> str:
    return f"studiolo-{run_id}"


async def wake(client: Client, queue: str, run_id: str, lease_seconds: float, *, signal: bool = True) -> None:
    """Start the run's workflow unless it has one. `signal` makes an existing one ask a worker again."""
    await client.start_workflow(
        RUN,
        args=[run_id, lease_seconds],
        id=workflow_id(run_id),
        task_queue=queue,
        task_timeout=_TASK_TIMEOUT,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        start_signal=CONTINUE if signal else None,
    )
