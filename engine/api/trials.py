"""Keeps apart the runs that may be killing their process, so that the next death shows which one it is."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Collection
from typing import TYPE_CHECKING

from engine.store.tables.deaths import SUSPECT_DEATHS, Standing, excuse
from engine.store.tables.writer import write_before_exit

if TYPE_CHECKING:
    from engine.store.database import Database

# How long a suspect has the process to itself, by its deaths. A long, harmless step must not hold up the others.
_SECONDS_APART = {SUSPECT_DEATHS: 5.0, SUSPECT_DEATHS + 1: 60.0}


class Trials:
    """Safe from many threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._at_work: dict[str, tuple[int, float]] = {}

    def begin(self, run_id: str, standing: Standing) -> bool:
        """False if the run has to wait for another."""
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


def excuse_in_time(database: Database, run_ids: Collection[str]) -> None:
    """At worst, one death too many is counted."""
    write_before_exit(lambda: excuse(database, run_ids))
