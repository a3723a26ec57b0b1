"""A bounded number of runs at work, and a bounded queue of journaled runs behind them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from engine import Execution, Run
from engine.errors import StudioloError
from engine.server.reporting import report_end

DEFAULT_WORKERS = 200
DEFAULT_QUEUE = 500

Watcher = Callable[[Execution, Future[Run]], None]


class Busy(StudioloError):
    """The pool has no place, so nothing was journaled. The caller may try again."""


class Submitted(NamedTuple):
    id: str
    # It cannot be cancelled: a run goes on when its caller has gone.
    future: Future[Run]


class RunPool:
    def __init__(self, workers: int = DEFAULT_WORKERS, queue: int = DEFAULT_QUEUE) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="run")
        self._places = workers + queue
        self._changed = threading.Condition()
        # The runs at work or in the queue.
        self.unfinished = 0
        self._executions: set[Execution] = set()
        self.is_stopping = False
        # The ids of the runs that this pool has interrupted.
        self.interrupted: frozenset[str] = frozenset()

    @property
    def is_full(self) -> bool:
        return self.unfinished >= self._places

    def submit(self, begin: Callable[[], Execution], watch: Watcher = report_end) -> Submitted:
        """Reserve a place, journal the run with `begin`, and queue it. Raises Busy, or what `begin` raises.

        `watch` is called before the run begins to work.
        """
        with self._changed:
            if self.is_stopping or self.is_full:
                raise Busy("the server is stopping" if self.is_stopping else "the server is busy; try again shortly")
            self.unfinished += 1
        try:
            execution = begin()
        except BaseException:
            self._free(None)
            raise
        with self._changed:
            self._executions.add(execution)
            if self.is_stopping:
                self.interrupted |= {execution.id}
                execution.interrupt()
        submitted = Submitted(execution.id, Future())
        submitted.future.set_running_or_notify_cancel()
        watch(execution, submitted.future)
        self._threads.submit(self._work, execution, submitted.future)
        return submitted

    def interrupt(self) -> None:
        """Take no more runs, and stop each at its next checkpoint. All of them stay in the journal."""
        with self._changed:
            self.is_stopping = True
            self.interrupted |= {execution.id for execution in self._executions}
            for execution in self._executions:
                execution.interrupt()

    def close(self) -> None:
        """Interrupt, and wait for the steps that are under way."""
        self.interrupt()
        with self._changed:
            self._changed.wait_for(lambda: not self.unfinished)
        self._threads.shutdown()

    def _work(self, execution: Execution, future: Future[Run]) -> None:
        # The place is free before anyone hears of the end, so a caller's next request finds it.
        try:
            run = execution.run()
        except BaseException as error:
            self._free(execution)
            future.set_exception(error)
        else:
            self._free(execution)
            future.set_result(run)

    def _free(self, execution: Execution | None) -> None:
        with self._changed:
            self._executions.discard(execution)
            self.unfinished -= 1
            self._changed.notify_all()
