"""Starts operations when their schedules are due. The store, not this process, knows which due times have run."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

from engine import DuplicateEvent, Execution, Project, UsageError
from engine.api.serving.schedules import Cursor, open_cursors
from engine.server.pool import Busy, RunPool

log = logging.getLogger(__name__)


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
        self._cursors = open_cursors(project, clock)

    def start_due(self) -> None:
        for cursor in self._cursors:
            cursor.advance(self._clock())
            if cursor.due and self._settle(cursor, cursor.due):
                cursor.due = None

    def _settle(self, cursor: Cursor, due: datetime) -> bool:
        """Start the run for a due time, or leave it out. False if that has to be tried again."""
        if due.timestamp() <= cursor.timetable.progress(self._clock()).settled:
            return True
        left_out = cursor.was_missed and not cursor.catch_up
        try:
            if not left_out and not self._start(cursor, due):
                return False
        except Busy:
            return False
        except DuplicateEvent:
            pass
        except UsageError as error:
            log.error('the schedule of "%s" could not start it: %s', cursor.operation, error)
            # The store does not hear of this, so the run is made up if the server is restarted with the fault mended.
            return True
        if message := cursor.timetable.settle(due, left_out=left_out):
            log.warning("%s", message)
        return True

    def _start(self, cursor: Cursor, due: datetime) -> bool:
        """False for a missed due time that has to wait for the run of an earlier one."""
        operation, named = cursor.operation, cursor.timetable.name_times([due])

        def begin() -> Execution:
            execution = self._project.start(operation, event=cursor.event)
            if cursor.was_missed:
                log.info('The schedule of "%s" makes up %s.', operation, named)
            return execution

        # In this order, a run that is resumed between the two queries is seen by the second.
        unfinished = [run for run in cursor.runs("interrupted") if self._will_resume(run["run"])]
        unfinished += cursor.runs("running")
        if not unfinished:
            self._pool.submit(begin)
        elif all(run["event"] != cursor.event for run in unfinished):
            if cursor.was_missed:
                return False
            log.warning('the schedule of "%s" skips %s: its run %s still runs', operation, named, unfinished[0]["run"])
        return True
