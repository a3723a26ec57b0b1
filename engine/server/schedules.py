"""Starts operations when their schedules are due. The store, not this process, knows which slots have run."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from engine.api.timetable import Timetable, forget_removed, is_late
from engine.errors import UsageError
from engine.server.pool import Busy
from engine.store.tables.runs import DuplicateEvent
from engine.store.tables.schedules import EVENT_PREFIX, slot_event

if TYPE_CHECKING:
    from engine import Execution, Project
    from engine.project.model.triggers import Schedule
    from engine.server.pool import RunPool

log = logging.getLogger(__name__)


class _Cursor:
    """This server's place in a schedule. Slots are in UTC, because two times of one zone compare by wall clock."""

    def __init__(self, timetable: Timetable, schedule: Schedule, now: datetime) -> None:
        self.timetable = timetable
        self.catch_up = schedule.catch_up
        self.due: datetime | None = None
        # Whether the due slot came while this server was down or asleep.
        self.was_missed = False
        self._started = now
        self._slots = (slot.astimezone(UTC) for slot in schedule.slots(timetable.register(now).until))
        self._coming = next(self._slots, None)

    def advance(self, now: datetime) -> None:
        """Of several slots that have passed, the latest is due."""
        while self._coming and self._coming <= now:
            self.due, self._coming = self._coming, next(self._slots, None)
            self.was_missed = self.due < self._started or is_late(self.due, now)

    def settle(self, slot: datetime, *, left_out: bool = False) -> None:
        if message := self.timetable.settle(slot, left_out=left_out):
            log.warning("%s", message)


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
        database = project.store._database
        self._cursors = {
            name: _Cursor(Timetable(database, project.name, name, schedule), schedule, clock())
            for name, operation in project.operations.items()
            if (schedule := operation.schedule)
        }
        forget_removed(database, project._definition)

    def start_due(self) -> None:
        for operation, cursor in self._cursors.items():
            cursor.advance(self._clock())
            if cursor.due and self._see_to(operation, cursor, cursor.due):
                cursor.due = None

    def _see_to(self, operation: str, cursor: _Cursor, slot: datetime) -> bool:
        """False if the slot stays due."""
        if slot.timestamp() <= cursor.timetable.progress(self._clock()).settled:
            return True
        left_out = cursor.was_missed and not cursor.catch_up
        try:
            if not left_out and not self._start(operation, cursor, slot):
                return False
        except Busy:
            return False
        except DuplicateEvent:
            pass
        except UsageError as error:
            log.error('the schedule of "%s" could not start it: %s', operation, error)
            # It is not settled, so a server that is started with the fault mended makes it up.
            return True
        cursor.settle(slot, left_out=left_out)
        return True

    def _start(self, operation: str, cursor: _Cursor, slot: datetime) -> bool:
        """False for a missed slot that waits for the run of an earlier one."""
        event, named = slot_event(slot), cursor.timetable.name_slots([slot])

        def begin() -> Execution:
            execution = self._project.start(operation, event=event)
            if cursor.was_missed:
                log.info('The schedule of "%s" makes up %s.', operation, named)
            return execution

        # In this order, a run that is resumed between the two looks is seen by the second.
        unfinished = [run for run in self._scheduled(operation, "interrupted") if self._will_resume(run["run"])]
        unfinished += self._scheduled(operation, "running")
        if not unfinished:
            self._pool.submit(begin)
        elif all(run["event"] != event for run in unfinished):
            if cursor.was_missed:
                return False
            log.warning('the schedule of "%s" skips %s: its run %s still runs', operation, named, unfinished[0]["run"])
        return True

    def _scheduled(self, operation: str, status: str) -> list[dict[str, str]]:
        runs = self._project.store.runs(project=self._project.name, status=status, limit=sys.maxsize)
        return [run for run in runs if run["operation"] == operation and (run["event"] or "").startswith(EVENT_PREFIX)]
