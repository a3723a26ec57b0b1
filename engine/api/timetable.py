"""How far a schedule has got. It is stored apart from the runs, so missed due times are known even after pruning."""

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple
from zoneinfo import ZoneInfo

from engine.data.values import from_json, to_json
from engine.project.model.definition import Definition
from engine.project.model.schedule import Schedule
from engine.runtime.runs.homes import home_of
from engine.store.codec import storable
from engine.store.database import Database, Statements, lock
from engine.store.tables import memory, schedules
from engine.store.tables.homes import Keeps, is_settled

_SPACE = "schedule"
# A due time counts as missed if no run was started within this long.
_LATE = timedelta(minutes=5)
_MOST_NAMED = 10


class Progress(NamedTuple):
    cron: str
    timezone: str
    catch_up: bool
    # Unix seconds: when these times came into force, and the latest due time that was started or left out.
    since: float
    settled: float

    @property
    def until(self) -> datetime:
        return datetime.fromtimestamp(max(self.since, self.settled), UTC)


def is_late(due: datetime, now: datetime) -> bool:
    return now - due > _LATE


def owns_schedules(database: Database, definition: Definition) -> bool:
    """False if the schedules under the project's name may be those of another project with that name."""
    return definition.is_named or is_settled(database.query, home_of(definition), Keeps.RUNS)


def forget_removed(database: Database, definition: Definition) -> None:
    """Reset the schedules that the project no longer has, so that one that comes back makes nothing up."""
    if not owns_schedules(database, definition):
        return
    kept = {storable(name) for name, operation in definition.operations.items() if operation.schedule}
    for key, _, _ in memory.list_keys(database, _SPACE):
        if (key.project, key.space) == (storable(home_of(definition).project), _SPACE) and key.key not in kept:
            with database.transaction() as statements:
                _write(statements, key, Progress("", "", False, 0, 0))


class Timetable:
    """One operation's schedule, as all servers and workers of a store see it."""

    def __init__(self, database: Database, project: str, operation: str, schedule: Schedule) -> None:
        self._database = database
        self._key = memory.Key(storable(project), _SPACE, storable(operation))
        self._operation = operation
        self._schedule = schedule

    def register(self, now: datetime) -> Progress:
        """Store the schedule. If it is new or its times have changed, earlier due times do not count as missed."""
        times, catch_up = (self._schedule.cron, self._schedule.timezone), self._schedule.catch_up
        with self._database.transaction() as statements:
            known, last = self._read(statements), schedules.last_due_time(statements, self._key.project, self._key.key)
            # A server may have died between starting a run and recording that.
            settled = max(known.settled if known else 0, last.timestamp() if last else 0)
            if known is None:
                since = last if last and next(self._times(last - timedelta(seconds=1), last), None) else now
                progress = Progress(*times, catch_up, since.timestamp(), settled)
            elif (known.cron, known.timezone) == times:
                progress = known._replace(catch_up=catch_up, settled=settled)
            else:
                progress = Progress(*times, catch_up, now.timestamp(), max(settled, now.timestamp()))
            _write(statements, self._key, progress)
        return progress

    def progress(self, now: datetime) -> Progress:
        with self._database.transaction() as statements:
            known = self._read(statements)
        return known or self.register(now)

    def latest_missed(self, now: datetime) -> datetime | None:
        return next(iter(deque(self._times(self.progress(now).until, now), maxlen=1)), None)

    def settle(self, due: datetime, *, left_out: bool = False) -> str | None:
        """Record that no run is to be started for this due time or earlier ones. Gives a message if any are missed."""
        with self._database.transaction() as statements:
            known = self._read(statements)
            if known is None or known.settled >= due.timestamp():
                return None
            _write(statements, self._key, known._replace(settled=due.timestamp()))
        missed = list(self._times(known.until, due - timedelta(seconds=1))) + ([due] if left_out else [])
        if not missed:
            return None
        why = "catch_up is off" if left_out else "only the latest is made up"
        return f'the schedule of "{self._operation}" leaves out {self.name_times(missed)}, because {why}'

    def name_times(self, times: list[datetime]) -> str:
        zone = self._schedule.timezone
        shown = times if len(times) <= _MOST_NAMED else [times[0], times[-1]]
        texts = [f"{time.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}" for time in shown]
        if len(times) > _MOST_NAMED:
            return f"the {len(times):,} slots from {texts[0]} to {texts[1]} ({zone})"
        return f"the slot{'s' if times[1:] else ''} of {', '.join(texts)} ({zone})"

    def _times(self, after: datetime, until: datetime) -> Iterator[datetime]:
        return takewhile(until.__ge__, (due.astimezone(UTC) for due in self._schedule.due_times(after)))

    def _read(self, statements: Statements) -> Progress | None:
        lock(statements, f"memory {self._key}")
        stored = memory.read_values(statements, self._key)
        return Progress(**from_json(bytes(stored[-1]).decode())) if stored else None


def _write(statements: Statements, key: memory.Key, progress: Progress) -> None:
    memory.delete_values(statements, key)
    memory.append_value(statements, key, to_json(progress._asdict()).encode())
