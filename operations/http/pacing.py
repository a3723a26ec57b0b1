"""A connection's `rate_limit`, which holds for all runs of the process."""

from __future__ import annotations

import re
import threading
from collections import deque
from time import monotonic
from typing import Any, ClassVar, Self

from engine import FieldType, Loading, StepContext, StepError

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600}
_LOOK_SECONDS = 0.25


class Pace:
    """Lets requests leave evenly spaced, in the order in which they have asked."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._next = 0.0
        self._queue: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def wait(self, step: StepContext) -> None:
        """Raises StepError if the step's time runs out first. Nothing has been sent then."""
        is_first, deadline = threading.Event(), monotonic() + step.seconds_left()
        with self._lock:
            self._queue.append(is_first)
            self._queue[0].set()
        try:
            while (pause := self._take() if is_first.is_set() else _LOOK_SECONDS) > 0:
                if monotonic() >= deadline:
                    raise StepError(f"{step.waits.timed_out()} while it waited for its rate_limit", kind="timeout")
                (threading.Event() if is_first.is_set() else is_first).wait(min(pause, _LOOK_SECONDS))
                step.check_stop()
        finally:
            with self._lock:
                self._queue.remove(is_first)
                if self._queue:
                    self._queue[0].set()

    def _take(self) -> float:
        """Gives how long it is too early for the next request."""
        with self._lock:
            if (early := self._next - monotonic()) <= 0:
                self._next = monotonic() + self._interval
            return early

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._next = max(self._next, monotonic() + seconds)


_PACES: dict[tuple[object, ...], Pace] = {}


class RateLimit(FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": "string", "pattern": "/[smh]$"}

    def __init__(self, pace: Pace) -> None:
        self.pace = pace

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        written = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?/ ?([smh])", raw.strip()) if isinstance(raw, str) else None
        if not written or not float(written[1]):
            raise ValueError('should be requests for each second, minute or hour, such as "10/s", "100/m" or "500/h"')
        interval = _UNIT_SECONDS[written[2]] / float(written[1])
        # A resumed run loads its project anew, and shares the pace all the same.
        return cls(_PACES.setdefault((loading.files.folder, loading.facts.owner, interval), Pace(interval)))
