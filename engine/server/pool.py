"""A bounded number of runs at work, and a bounded queue of journaled runs behind them."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import StudioloError

if TYPE_CHECKING:
    from engine import Execution, Run

DEFAULT_WORKERS = 200
DEFAULT_QUEUE = 500


class Busy(StudioloError):
    """The pool has no place, so nothing was journaled. The caller may try again."""


class Submitted(NamedTuple):
    id: str
    # It cannot be cancelled: a run goes on when its caller has gone.
    future: Future[Run]


Watcher = Callable[["Execution", "Future[Run]"], None]


class RunPool:
    """`on_submit` sees every run that gets a place, before the run begins to work."""

    def __init__(
        self,
        workers: int = DEFAULT_WORKERS,
        queue: int = DEFAULT_QUEUE,
        on_submit: Watcher = lambda execution, future: None,
    ) -> None:
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="run")
        self._places = workers + queue
        self._on_submit = on_submit
        self._changed = threading.Condition()
        self._taken = 0
        self._executions: set[Execution] = set()
        self._stopping = False
        # The ids of the runs that this pool has interrupted.
        self.interrupted: frozenset[str] = frozenset()

    @property
    def unfinished(self) -> int:
        """The runs at work or in the queue."""
        return self._taken

    @property
    def is_stopping(self) -> bool:
        return self._stopping

    def submit(self, begin: Callable[[], Execution], on_submit: Watcher | None = None) -> Submitted:
        """Reserve a place, journal the run with `begin`, and queue it. Raises Busy, or what `begin` raises.

        If `on_submit` is given, it is called instead of the pool's own.
        """
        with self._changed:
            if self._stopping or self._taken >= self._places:
                raise Busy("the server is stopping" if self._stopping else "the server is busy; try again shortly")
            self._taken += 1
        try:
            execution = begin()
        except BaseException:
            self._free(None)
            raise
        with self._changed:
            self._executions.add(execution)
            if self._stopping:
                self.interrupted |= {execution.id}
                execution.interrupt()
        submitted = Submitted(execution.id, Future())
        submitted.future.set_running_or_notify_cancel()
        (on_submit or self._on_submit)(execution, submitted.future)
        self._threads.submit(self._work, execution, submitted.future)
        return submitted

    def interrupt(self) -> None:
        """Take no more runs, and stop each at its next checkpoint. All of them stay in the journal."""
        with self._changed:
            self._stopping = True
            self.interrupted |= {execution.id for execution in self._executions}
            for execution in self._executions:
                execution.interrupt()

    def close(self) -> None:
        """Interrupt, and wait for the steps that are under way."""
        self.interrupt()
        with self._changed:
            self._changed.wait_for(lambda: not self._taken)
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
            self._taken -= 1
            self._changed.notify_all()
