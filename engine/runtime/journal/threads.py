"""The threads that branches and asynchronous calls run on. Their number is bounded for the whole process."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

# About 200 threads a process were measured to be safe.
_SPARE_THREADS = threading.BoundedSemaphore(200)
_BACKGROUND_THREADS = 16


class Threads:
    """Those of one run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[Callable[[], object]] = deque()
        self._threads: deque[threading.Thread] = deque()
        self._working = 0
        self._raised: list[BaseException] = []
        self.has_background = False

    def start(self, work: Callable[[], None]) -> threading.Thread | None:
        """None if the process has no thread to spare. The caller then does the work itself, so nothing starves."""
        if not _SPARE_THREADS.acquire(blocking=False):
            return None

        def run() -> None:
            try:
                work()
            finally:
                _SPARE_THREADS.release()

        # A thread that waits for a slow service must not keep the process from ending after Ctrl-C.
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def submit(self, work: Callable[[], object]) -> None:
        """Queue background work, which only `finish` waits for."""
        with self._lock:
            self.has_background = True
            self._queue.append(work)
            if self._working < _BACKGROUND_THREADS and (thread := self.start(self._work)):
                self._working += 1
                self._threads.append(thread)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._working -= 1
                    return
                work = self._queue.popleft()
            try:
                work()
            except BaseException as raised:
                self._raised.append(raised)

    def finish(self) -> list[BaseException]:
        """Wait for all background work. Gives what it raised."""
        while self._threads or self._queue:
            if self._threads:
                self._threads.popleft().join()
            else:
                self._working += 1
                self._work()
        raised, self._raised = self._raised, []
        return raised


class NoThreads(Threads):
    """Branches run in sequence and background work at once, so effects come in the same order every time."""

    def start(self, work: Callable[[], None]) -> None:
        return None

    def submit(self, work: Callable[[], object]) -> None:
        try:
            work()
        except KeyboardInterrupt:
            raise
        except BaseException as raised:
            self._raised.append(raised)
