"""Blocking work under the step's time limit, for libraries and code that cannot be given a deadline."""

from __future__ import annotations

import threading
from collections.abc import Callable
from time import monotonic
from typing import Generic, TypeVar

from engine import StepContext

T = TypeVar("T")

_POLL_SECONDS = 0.1


class Worker(Generic[T]):
    """Does the work on a thread of its own, which can be left behind and does not keep the process alive."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._work = work
        self._raised: BaseException | None = None
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def _run(self) -> None:
        try:
            self._value = self._work()
        except BaseException as raised:
            self._raised = raised

    def ends_in_time(self, step: StepContext, *, repeatable: bool) -> bool:
        """Waits for the work. If the run stops, only repeatable work is left: other work would be in doubt."""
        end = monotonic() + step.seconds_left()
        while (left := end - monotonic()) > 0:
            self.thread.join(min(left, _POLL_SECONDS))
            if not self.thread.is_alive():
                return True
            if repeatable:
                step.check_stop()
        return not self.thread.is_alive()

    def result(self) -> T:
        if self._raised:
            raise self._raised
        return self._value
