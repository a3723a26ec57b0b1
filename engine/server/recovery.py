"""Continues runs that nobody else would: interrupted ones, and waiting ones that are due."""

import logging
import time
from concurrent.futures import Future
from typing import NamedTuple

from engine import Execution, Project, Run, RunBusy, StoreError
from engine.api.serving.recovery import Backlog, try_writing
from engine.server.pool import Busy, RunPool
from engine.server.reporting import explain, report_end

log = logging.getLogger(__name__)

# Between two looks for runs whose process has died.
_LOOK_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 30


class _Setback(NamedTuple):
    """A run has stopped on a StoreError, and is tried again after a pause."""

    message: str
    pause_seconds: float
    until: float


class Recovery:
    """`work` does what the pool has room for, and the rest when it is called again."""

    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project = project
        self._pool = pool
        self.backlog = Backlog(project)
        self._at_work: set[str] = set()
        self._set_aside: set[str] = set()
        self._setbacks: dict[str, _Setback] = {}
        self._next_look = 0.0

    def work(self) -> None:
        if also_dead := time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
        # A backlog is worked off first, so that a burst of due runs is not read again and again.
        if also_dead or not self._pool.is_full:
            self._look(also_dead)
        for run in self.backlog.in_order():
            if not self._continue(run):
                return

    def _look(self, also_dead: bool) -> None:
        # In this order, a run that another thread moves from `_at_work` to `_set_aside` is seen in one of them.
        known = set(self._at_work)
        known |= (set_aside := set(self._set_aside))
        found = self.backlog.add_due(but=known, also_dead=also_dead)
        # A run that was set aside and is no longer found has been resumed or cancelled by a person.
        if also_dead:
            self._set_aside -= set_aside - found

    def _continue(self, run: str) -> bool:
        """False if the pool is full."""
        status = self.backlog.runs[run]
        if reason := self.backlog.why_set_aside(run):
            self._put_aside(run, reason)
        elif not (self._may_retry(run) and self.backlog.begin(run)):
            return True
        else:
            self._at_work.add(run)
            try:
                self._pool.submit(lambda: self._project.store.reopen(run, only_if=status), self._watch)
            except Busy:
                self._ended(run)
                return False
            except RunBusy:
                # Another process has it.
                self._ended(run)
            except Exception as error:
                # One damaged run must not hold up the others.
                will_retry = self._failed(run, error)
                self._ended(run)
                if will_retry:
                    return True
        self.backlog.remove(run)
        return True

    def _may_retry(self, run: str) -> bool:
        """False during the pause after a setback. After that, raises StoreError while the store takes no writes."""
        setback = self._setbacks.get(run)
        if setback and time.monotonic() < setback.until:
            return False
        if setback:
            try_writing(self._project.store)
        return True

    def _watch(self, execution: Execution, future: Future[Run]) -> None:
        def ended(future: Future[Run]) -> None:
            error = future.exception()
            if error is None or not self._failed(execution.id, error):
                self._setbacks.pop(execution.id, None)
            self._ended(execution.id)

        report_end(execution, future, with_failure=False)
        future.add_done_callback(ended)

    def _ended(self, run: str) -> None:
        self.backlog.end(run)
        self._at_work.discard(run)

    def _failed(self, run: str, error: BaseException) -> bool:
        """Log the failure, and give whether the run will be tried again."""
        if not isinstance(error, StoreError):
            self._put_aside(run, explain(error))
            return False
        last = self._setbacks.get(run)
        if last is None or last.message != str(error):
            log.error("the run %s has stopped, and will be tried again: %s", run, error)
        pause = min(2 * last.pause_seconds, _LONGEST_PAUSE_SECONDS) if last else 1
        self._setbacks[run] = _Setback(str(error), pause, time.monotonic() + pause)
        return True

    def _put_aside(self, run: str, reason: str) -> None:
        self._set_aside.add(run)
        log.error("the run %s cannot be continued, and is set aside for `studiolo resume` or `cancel`: %s", run, reason)
