"""Who starts a project's scheduled runs: the workers of a cluster, or else the server, with a `Cursor` for each."""

import sys
from collections.abc import Callable
from datetime import UTC, datetime

from engine.api.project import Project, admit_project, definition_of, key_of
from engine.api.store import backend_of
from engine.api.timetable import Timetable, forget_removed, is_late, owns_schedules
from engine.project.model.project_file import Operation
from engine.project.model.schedule import Schedule
from engine.store.tables.triggers import DUE_TIME, due_time_event


def hand_over_schedules(project: Project) -> bool:
    """Let a cluster's workers start the scheduled runs from now on. False if there is no cluster."""
    backend, definition = backend_of(project.store), definition_of(project)
    admit_project(project, uses_events=any(map(_uses_events, project.operations.values())))
    if workers := backend.workers:
        workers.dispatcher.connect()
        if owns_schedules(backend.database, definition):
            workers.schedule(definition)
    return workers is not None


def _uses_events(operation: Operation) -> bool:
    """A schedule and a signed trigger store an event with each run, to recognise a repeat."""
    auth = operation.api and operation.api.auth
    return bool(operation.schedule or (auth and (auth.hmac or auth.slack)))


class Cursor:
    """This server's place in a schedule. Times are in UTC, because Python compares those of one zone by wall clock."""

    def __init__(self, project: Project, operation: str, schedule: Schedule, now: datetime) -> None:
        self.operation = operation
        self.timetable = Timetable(backend_of(project.store).database, key_of(project), operation, schedule)
        self.catch_up = schedule.catch_up
        # The due time that has passed and has not been dealt with, and the event of its run.
        self.due: datetime | None = None
        self.event = ""
        # Whether it passed while this server was down or asleep.
        self.was_missed = False
        self._project = project
        self._started = now
        self._times = (time.astimezone(UTC) for time in schedule.due_times(self.timetable.register(now).until))
        self._coming = next(self._times, None)

    def advance(self, now: datetime) -> None:
        """Of several due times that have passed, only the latest counts."""
        while self._coming and self._coming <= now:
            self.due, self._coming = self._coming, next(self._times, None)
            self.event = due_time_event(self.due)
            self.was_missed = self.due < self._started or is_late(self.due, now)

    def runs(self, status: str) -> list[dict[str, str]]:
        """The runs that this schedule has started and that have this status, as `Store.runs` lists them."""
        runs = self._project.store.runs(project=self._project.name, status=status, limit=sys.maxsize)
        own = (run for run in runs if run["operation"] == self.operation)
        return [run for run in own if (run["event"] or "").startswith(DUE_TIME)]


def open_cursors(project: Project, clock: Callable[[], datetime]) -> list[Cursor]:
    """Record the project's schedules in the store, in place of those that it had."""
    operations = project.operations.items()
    cursors = [Cursor(project, name, one.schedule, clock()) for name, one in operations if one.schedule]
    forget_removed(backend_of(project.store).database, definition_of(project))
    return cursors
