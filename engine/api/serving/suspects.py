"""A suspect is a run whose process has died more than once, so it may be the cause, as by using up the memory."""

import math
import threading
import time
from collections.abc import Collection

from engine.api.store import Store, backend_of
from engine.store.tables.deaths import SUSPECT_DEATHS, Standing, excuse
from engine.store.tables.writer import write_before_exit

# How long other suspects wait for one, by the number of deaths. A long but harmless step must not block them for ever.
_SECONDS_APART = {SUSPECT_DEATHS: 5.0, SUSPECT_DEATHS + 1: 60.0}


class Suspects:
    """Runs a process's suspects one at a time, so that its next death shows which is the cause. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._at_work: dict[str, tuple[int, float]] = {}

    def begin(self, run_id: str, standing: Standing) -> bool:
        """False if the run is a suspect and has to wait for another."""
        if not standing.is_suspect:
            return True
        with self._lock:
            now = time.monotonic()
            for deaths, began in self._at_work.values():
                if now - began < _SECONDS_APART.get(max(deaths, standing.deaths), math.inf):
                    return False
            self._at_work[run_id] = standing.deaths, now
            return True

    def end(self, run_id: str) -> None:
        with self._lock:
            self._at_work.pop(run_id, None)


def excuse_runs(store: Store, run_ids: Collection[str]) -> None:
    """Record that this process was told to stop, so that its end does not count as a death of these runs.

    It does not wait long for the store: at worst, one death too many is counted.
    """
    database = backend_of(store).database
    write_before_exit(lambda: excuse(database, run_ids))
