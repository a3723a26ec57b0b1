"""Starts operations when their schedules are due. The store, not this process, knows which slots have run."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from engine.errors import UsageError
from engine.server.pool import Busy
from engine.store.runs import DuplicateEvent
from engine.store.schedules import CATCH_UP, EVENT_PREFIX, slot_event

if TYPE_CHECKING:
    from engine import Project
    from engine.server.pool import RunPool

log = logging.getLogger(__name__)


class _Timetable:
    """Slots are kept in UTC, because two times of one zone compare by their wall clocks."""

    def __init__(self, slots: Iterator[datetime]) -> None:
        self._slots = (slot.astimezone(UTC) for slot in slots)
        self._coming = next(self._slots, None)
        self.due: datetime | None = None

    def advance(self, now: datetime) -> None:
        """Of several slots that have passed, as after the machine has slept, the latest is due."""
        while self._coming and self._coming <= now:
            self.due, self._coming = self._coming, next(self._slots, None)


class Scheduler:
    """`will_resume` tells whether this server has yet to continue an interrupted run."""

    def __init__(
        self,
        project: Project,
        pool: RunPool,
        will_resume: Callable[[str], bool],
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._project = project
        self._pool = pool
        self._will_resume = will_resume
        self._clock = clock
        self._timetables = {
            name: _Timetable(schedule.slots(clock() - CATCH_UP if self._has_run(name) else clock()))
            for name, operation in project.operations.items()
            if (schedule := operation.schedule)
        }

    def start_due(self) -> None:
        for operation, timetable in self._timetables.items():
            timetable.advance(self._clock())
            if timetable.due is None:
                continue
            try:
                self._start(operation, slot_event(timetable.due))
            except Busy:
                # The slot stays due until there is a place.
                continue
            except DuplicateEvent:
                pass
            except UsageError as error:
                log.error('the schedule of "%s" could not start it: %s', operation, error)
            timetable.due = None

    def _has_run(self, operation: str) -> bool:
        return bool(self._project.store.runs(project=self._project.name, operation=operation, limit=1))

    def _start(self, operation: str, event: str) -> None:
        # In this order, a run that is resumed between the two looks is seen by the second.
        unfinished = [run for run in self._scheduled(operation, "interrupted") if self._will_resume(run["run"])]
        unfinished += self._scheduled(operation, "running")
        if not unfinished:
            self._pool.submit(lambda: self._project.start(operation, event=event))
        elif all(run["event"] != event for run in unfinished):
            log.warning('the schedule of "%s" skips a slot: its run %s still runs', operation, unfinished[0]["run"])

    def _scheduled(self, operation: str, status: str) -> list[dict[str, str]]:
        runs = self._project.store.runs(project=self._project.name, status=status, limit=sys.maxsize)
        return [run for run in runs if run["operation"] == operation and (run["event"] or "").startswith(EVENT_PREFIX)]
