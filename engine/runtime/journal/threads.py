"""The threads that branches run on. Their number is bounded for the whole process."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

# About 200 threads a process were measured to be safe.
_SPARE_THREADS = threading.BoundedSemaphore(200)
_BACKGROUND_THREADS = 16


def start_if_spare(work: Callable[[], None]) -> threading.Thread | None:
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


class Background:
    """Work that nobody waits for until the run ends."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: deque[Callable[[], object]] = deque()
        self._threads: deque[threading.Thread] = deque()
        self._working = 0
        self.was_used = False
        self._raised: list[BaseException] = []

    def submit(self, work: Callable[[], object]) -> None:
        with self._lock:
            self.was_used = True
            self._queue.append(work)
            if self._working < _BACKGROUND_THREADS and (thread := start_if_spare(self._work)):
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
        """Wait for all of it. Gives what it raised."""
        while self._threads or self._queue:
            if self._threads:
                self._threads.popleft().join()
            else:
                self._working += 1
                self._work()
        return self._raised
