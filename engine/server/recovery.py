"""Continues runs that nobody else would: interrupted ones, and those whose questions have expired."""

from __future__ import annotations

import logging
import time
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from engine.api.trials import Trials
from engine.errors import StoreError
from engine.server.health import try_writing
from engine.server.pool import Busy
from engine.server.reporting import explain, report_end
from engine.store.tables.deaths import Standing, left_behind, standing_of
from engine.store.tables.runs import RunBusy

if TYPE_CHECKING:
    from engine import Execution, Project, Run
    from engine.server.pool import RunPool

log = logging.getLogger(__name__)

_LOOK_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 30


class _Setback(NamedTuple):
    """The store has failed a run, which is tried again later."""

    message: str
    pause_seconds: float
    until: float


class Recovery:
    """`work` does what the pool has room for, and the rest when it is called again."""

    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project = project
        self._pool = pool
        self._database = project.store._database
        self._trials = Trials()
        # The runs to continue, oldest first, each with the status that it was found in.
        self.backlog = dict.fromkeys(self._left_behind(also_stopped=True), "interrupted")
        self._standings: dict[str, Standing] = {}
        self._at_work: set[str] = set()
        self._set_aside: set[str] = set()
        self._setbacks: dict[str, _Setback] = {}
        self._next_look = 0.0

    def work(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_SECONDS
            self._look()
        for run in sorted(self.backlog, key=self._turn):
            if not self._continue(run):
                return

    def _left_behind(self, *, also_stopped: bool = False) -> list[str]:
        scope = self._project.store._scope(self._project.name)
        assert scope
        return left_behind(self._database, scope, also_stopped=also_stopped)

    def _look(self) -> None:
        # In this order, a run that is set aside meanwhile is in one of the two.
        known = set(self._at_work)
        known |= (set_aside := set(self._set_aside))
        found = dict.fromkeys(self._left_behind(), "interrupted") | dict.fromkeys(self._expired(), "waiting")
        # Somebody has seen to the others.
        self._set_aside -= set_aside - found.keys()
        self.backlog.update((run, status) for run, status in found.items() if run not in known)

    def _expired(self) -> list[str]:
        now, questions = datetime.now(UTC), self._project.store.questions(project=self._project.name)
        return [one["run"] for one in questions if one["expires"] and datetime.fromisoformat(one["expires"]) < now]

    def _turn(self, run: str) -> tuple[int, int]:
        """Suspects go first. The newest is the likeliest cause, and after a further death the order is reversed."""
        if run not in self._standings:
            self._standings[run] = standing_of(self._database, run)
        number, deaths, _ = standing = self._standings[run]
        return (-deaths, number if deaths % 2 else -number) if standing.is_suspect else (0, number)

    def _continue(self, run: str) -> bool:
        """False if the pool is full."""
        standing, status = self._standings[run], self.backlog[run]
        if standing.is_set_aside:
            self._put_aside(run, standing.reason)
        elif not (self._is_due(run) and self._trials.begin(run, standing)):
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
                will_pass = self._failed(run, error)
                self._ended(run)
                if will_pass:
                    return True
        del self.backlog[run], self._standings[run]
        return True

    def _is_due(self, run: str) -> bool:
        """Raises StoreError while the store that failed the run takes no writes."""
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
        self._trials.end(run)
        self._at_work.discard(run)

    def _failed(self, run: str, error: BaseException) -> bool:
        """Gives whether the cause may pass."""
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
