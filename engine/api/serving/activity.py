"""A worker's activity on a run: replay its journal, and work until it ends or waits.

A task from the dispatcher is only a hint. A run is taken only once its lease has ended, and every write checks the
epoch, so a worker that wakes from a freeze with old tasks finds nothing to do twice.
"""

import socket
import threading
import time
import traceback
from datetime import UTC, datetime
from logging import Logger

from engine.api.cluster.schedules import NotNow, start_scheduled_run
from engine.api.due import due
from engine.api.serving.suspects import Suspects, excuse_runs
from engine.api.store import Store, backend_of
from engine.data.values import Value
from engine.errors import ProjectError, RunBusy, StoreError, UsageError
from engine.runtime.responses import Headers
from engine.runtime.runs import launch, reload
from engine.runtime.runs.damage import refuse_damage
from engine.runtime.runs.local import LocalExecution
from engine.store.codec import decode
from engine.store.database import Database, lease_seconds
from engine.store.logs import logs
from engine.store.records import RunRecord, Wait
from engine.store.tables import handovers, runs, waits
from engine.store.tables.deaths import standing_of
from engine.store.tables.handovers import Handover
from engine.store.tables.restores import notice_restore

# The process that hands a run over releases it a moment after the dispatcher has confirmed.
_OWNER_WAIT_SECONDS = 1

_DRAFT_SECONDS = 0.1


class UnknownRun(NotNow):
    """The store has no run with this id."""


class _RelayedCaller:
    """Stands in for the API caller, who waits at a server on another machine."""

    def __init__(self, database: Database, run: RunRecord, handover: Handover) -> None:
        self._database = database
        self._run = run
        self._note = handover.note
        self._first = threading.Lock()
        self._drafts: dict[int, str] = {}
        self._next_draft = 0.0

    def respond(self, status: int, headers: Headers, body: Value) -> bool:
        if self._note.response or not self._first.acquire(blocking=False):
            return False
        self._write(response=[status, headers, body])
        return True

    def draft(self, reply: int, text: str) -> None:
        """What is left out here comes with the next draft, or with the run's result."""
        self._drafts[reply] = text
        if time.monotonic() >= self._next_draft:
            self._write(drafts=list(self._drafts.items()))
            self._next_draft = time.monotonic() + _DRAFT_SECONDS

    def _write(self, **news: Value) -> None:
        self._note = self._note._replace(**news)
        handovers.write_note(self._database, self._run, self._note)


class Activities:
    """The tasks of one worker. Thread-safe."""

    def __init__(self, store: Store, queue: str, log: Logger) -> None:
        self._store = store
        self._database = backend_of(store).database
        notice_restore(self._database)
        self.store_location = self._database.location
        self.lease_seconds = lease_seconds()
        self._queue = queue
        self._log = log
        self._lock = threading.Lock()
        self._executions: set[LocalExecution] = set()
        self._suspects = Suspects()
        self._stopping = False

    def unfinished_runs(self) -> list[str]:
        """The ids of the queue's runs that will move without a person."""
        return handovers.runs_needing_workers(self._database, self._queue)

    def runs_to_wake(self) -> set[tuple[str, float]]:
        return handovers.runs_to_wake(self._database, self._queue)

    def start_scheduled(self, schedule_id: str, due_time: datetime) -> str | None:
        return start_scheduled_run(self._database, self._queue, schedule_id, due_time, datetime.now(UTC), self._log)

    def work_on(self, run_id: str) -> float | None:
        """Gives the seconds until the run is next due, or None if the workers are done with it.

        Raises NotNow and StoreError.
        """
        give_up = time.monotonic() + _OWNER_WAIT_SECONDS
        while not self._stopping:
            handover = handovers.read_handover(self._database, run_id)
            if handover is None:
                raise UnknownRun
            run = handover.run
            open_waits = logs.open_waits(self._database, run)
            # An interrupted run without a queue has been given back, and waits for a person.
            if (at := due(run.status, open_waits)) is None or (run.status == "interrupted" and not handover.queue):
                return None
            if (seconds := at - time.time()) >= 0:
                return max(seconds, 0.01)
            if not self._database.is_owned(run_id):
                self._try(handover, waits.expired(open_waits))
            elif time.monotonic() < give_up:
                time.sleep(0.01)
            else:
                break
        raise NotNow

    def _try(self, handover: Handover, expired: list[Wait]) -> None:
        run = handover.run
        standing = standing_of(self._database, run.id)
        if standing.is_set_aside:
            problem = f"it is set aside for `studiolo resume` or `cancel`: {standing.reason}"
            self._log.error("%s  %s: %s", run.id, run.operation, problem)
            self._give_back(run, "interrupted", problem)
            return
        if not self._suspects.begin(run.id, standing):
            raise NotNow
        try:
            self._work(handover, expired)
        finally:
            self._suspects.end(run.id)

    def _work(self, handover: Handover, expired: list[Wait]) -> None:
        database, (run, _, note), began = self._database, handover, time.monotonic()
        try:
            owned = run._replace(epoch=run.epoch + 1)
            handed_down = {"caller": _RelayedCaller(database, owned, handover)} if note.has_caller else {}
            refuse_damage(database, run)
            sent = runs.Snapshot.of(note.files, note.version) if note.files else None
            loaded = reload.reload(database, run, on_worker=True, sent=sent)
            amendment = decode(note.amendment, loaded.secrets) if note.amendment else None
            # The note outlasts the worker that has stored its amendment with the run.
            is_new = amendment and all(one["id"] != amendment["id"] for one in loaded.start.amendments)
            execution = launch.take_over(
                database,
                backend_of(self._store).connections,
                run,
                loaded,
                expired,
                retry=self._is_retry_due(handover),
                force=True,
                amendment=amendment if is_new else None,
                handed_down=handed_down,
                queue=self._queue,
            )
            run = owned
            status = self._run(execution)
        except RunBusy:
            return
        except (UsageError, ProjectError) as error:
            # Trying again would not help, so the run goes back to its caller with the reason.
            problem = str(error)
            if isinstance(error, ProjectError):
                folder = reload.masked_start(database, run).folder
                problem += f"\nEach worker needs the project's Python files in {folder}, and its packages installed."
            self._log.error("%s  %s: %s", run.id, run.operation, problem)
            self._give_back(run, "error" if self._is_retry_due(handover) else "interrupted", problem)
            return
        except StoreError:
            raise
        except Exception as bug:
            # The exception's text may hold a secret. A run that had begun has failed, and its log has that, masked.
            problem = f"internal error ({type(bug).__name__})"
            self._log.error("%s: %s\n%s", run.id, problem, "".join(traceback.format_tb(bug.__traceback__)))
            self._give_back(run, "interrupted", problem)
            return
        if status == "interrupted":
            handovers.requeue(database, run)
        outcome = "left to another worker" if status == "interrupted" else status
        self._log.info("%s  %s  %s  %.2f s", run.id, run.operation, outcome, time.monotonic() - began)

    def _give_back(self, run: RunRecord, status: str, problem: str) -> None:
        problem = f"a worker on {socket.gethostname()} gave the run back: {problem}"
        handovers.take_back(self._database, run, status, problem)

    def _is_retry_due(self, handover: Handover) -> bool:
        """Whether the caller has asked to retry a failed run, and no worker has begun that yet."""
        mark = handover.note.retry
        return mark is not None and mark == handovers.journal_mark(runs.read_effects(self._database, handover.run))

    def _run(self, execution: LocalExecution) -> str:
        execution.stores_globals = True
        with self._lock:
            self._executions.add(execution)
            if self._stopping:
                execution.interrupt()
        try:
            return execution.run().status
        finally:
            with self._lock:
                self._executions.remove(execution)

    def interrupt(self) -> int:
        """Take no more runs, and stop each at its next checkpoint. Gives their number."""
        with self._lock:
            self._stopping = True
            for execution in self._executions:
                execution.interrupt()
            run_ids = [execution.id for execution in self._executions]
        excuse_runs(self._store, run_ids)
        return len(run_ids)

    def close(self) -> None:
        backend_of(self._store).connections.close()
