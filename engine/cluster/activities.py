"""What a worker does when Temporal names a run: replay its journal, and work until it ends or waits.

Temporal's word is only a hint. A run is taken only once its lease has ended, and every write checks the epoch, so a
worker that wakes from a freeze with old tasks finds nothing to do twice.
"""

from __future__ import annotations

import logging
import socket
import threading
import time
import traceback
from typing import TYPE_CHECKING

from engine.api.trials import Trials, excuse_in_time
from engine.cluster.workflows import Pause
from engine.errors import ProjectError, StoreError, UsageError
from engine.runtime.connections import Connections
from engine.runtime.runs import launch, reload
from engine.store.logs import logs
from engine.store.tables import runs
from engine.store.tables.deaths import standing_of
from engine.store.tables.handovers import Handover, journal_mark, read_handover, requeue, take_back, write_note

if TYPE_CHECKING:
    from engine.data.values import Value
    from engine.runtime.responses import Headers
    from engine.runtime.runs.execution import Execution
    from engine.store.database import Database
    from engine.store.records import Question, RunRecord

log = logging.getLogger(__name__)

# A caller lets go of a run a moment after Temporal has heard of it.
_OWNER_WAIT_SECONDS = 1
# A command that does not reach Temporal may end a waiting run, whose workflow would then sleep for ever.
_LONGEST_PAUSE_SECONDS = 86_400.0


class NotNow(Exception):
    """The run is not done with, and some worker should look at it again."""


class UnknownRun(NotNow):
    pass


class _RelayedCaller:
    """Stands in for the API caller, who waits at a server on another machine."""

    def __init__(self, database: Database, run: RunRecord, handover: Handover) -> None:
        self._database = database
        self._run = run
        self._note = handover.note
        self._first = threading.Lock()

    def respond(self, status: int, headers: Headers, body: Value) -> bool:
        if self._note.response or not self._first.acquire(blocking=False):
            return False
        write_note(self._database, self._run, self._note._replace(response=[status, headers, body]))
        return True


class Turns:
    """Safe from many threads."""

    def __init__(self, database: Database, queue: str) -> None:
        self._database = database
        self._queue = queue
        self._connections = Connections()
        self._lock = threading.Lock()
        self._executions: set[Execution] = set()
        self._trials = Trials()
        self._stopping = False

    def take(self, run_id: str) -> Pause | None:
        """None if the workers have no more to do with the run. Raises NotNow and StoreError."""
        give_up = time.monotonic() + _OWNER_WAIT_SECONDS
        while not self._stopping:
            handover = read_handover(self._database, run_id)
            if handover is None:
                raise UnknownRun
            run = handover.run
            if run.status not in ("running", "waiting") and not (run.status == "interrupted" and handover.queue):
                return None
            questions = logs.open_questions(self._database, run)
            expired = runs.expired(questions)
            if run.status == "waiting" and not expired:
                left = [question.expires - time.time() for question in questions if question.expires]
                return Pause(max(min([*left, _LONGEST_PAUSE_SECONDS]), 0.01))
            if not self._database.is_owned(run_id):
                self._try(handover, expired)
            elif time.monotonic() < give_up:
                time.sleep(0.01)
            else:
                break
        raise NotNow

    def _try(self, handover: Handover, expired: list[Question]) -> None:
        run = handover.run
        standing = standing_of(self._database, run.id)
        if standing.is_set_aside:
            problem = f"it is set aside for `studiolo resume` or `cancel`: {standing.reason}"
            log.error("%s  %s: %s", run.id, run.operation, problem)
            self._give_back(run, "interrupted", problem)
            return
        if not self._trials.begin(run.id, standing):
            raise NotNow
        try:
            self._work(handover, expired)
        finally:
            self._trials.end(run.id)

    def _work(self, handover: Handover, expired: list[Question]) -> None:
        database, (run, _, note), began = self._database, handover, time.monotonic()
        try:
            owned = run._replace(epoch=run.epoch + 1)
            handed_down = {"caller": _RelayedCaller(database, owned, handover)} if note.has_caller else {}
            loaded = reload.reload_on_worker(database, run, note.files)
            execution = launch.take_over(
                database,
                self._connections,
                run,
                loaded,
                expired,
                retry=self._is_retry_due(handover),
                force=True,
                handed_down=handed_down,
                queue=self._queue,
            )
            run = owned
            status = self._run(execution)
        except runs.RunBusy:
            return
        except (UsageError, ProjectError) as error:
            # Trying again would not help, and the run's people have to hear of it.
            problem = str(error)
            if isinstance(error, ProjectError):
                folder = reload.masked_start(database, run).folder
                problem += f"\nEach worker needs the project's Python files in {folder}, and its packages installed."
            log.error("%s  %s: %s", run.id, run.operation, problem)
            self._give_back(run, "error" if self._is_retry_due(handover) else "interrupted", problem)
            return
        except StoreError:
            raise
        except Exception as bug:
            # Its text may hold a secret. If the run had begun, it has failed, and its log has the text, masked.
            problem = f"internal error ({type(bug).__name__})"
            log.error("%s: %s\n%s", run.id, problem, "".join(traceback.format_tb(bug.__traceback__)))
            self._give_back(run, "interrupted", problem)
            return
        if status == "interrupted":
            requeue(database, run)
        outcome = "left to another worker" if status == "interrupted" else status
        log.info("%s  %s  %s  %.2f s", run.id, run.operation, outcome, time.monotonic() - began)

    def _give_back(self, run: RunRecord, status: str, problem: str) -> None:
        take_back(self._database, run, status, f"a worker on {socket.gethostname()} gave the run back: {problem}")

    def _is_retry_due(self, handover: Handover) -> bool:
        mark = handover.note.retry
        return mark is not None and mark == journal_mark(runs.read_effects(self._database, handover.run))

    def _run(self, execution: Execution) -> str:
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
        excuse_in_time(self._database, run_ids)
        return len(run_ids)

    def close(self) -> None:
        self._connections.close()
