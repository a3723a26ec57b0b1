"""How far a schedule has got. This outlives its runs, so it tells which slots were missed, even after pruning."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from engine.data.values import from_json, to_json
from engine.runtime.runs.homes import home_of
from engine.store.codec import storable
from engine.store.database import Database, Statements, lock
from engine.store.tables import memory, schedules
from engine.store.tables.homes import Keeps, is_settled

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.project.model.triggers import Schedule

_SPACE = "schedule"
# A slot that nothing has seen to for this long was missed.
_LATE = timedelta(minutes=5)
_NAMED_SLOTS = 10


class Progress(NamedTuple):
    cron: str
    timezone: str
    catch_up: bool
    # Unix seconds: when these times came into force, and the latest slot that was started or left out.
    since: float
    settled: float

    @property
    def until(self) -> datetime:
        return datetime.fromtimestamp(max(self.since, self.settled), UTC)


def is_late(slot: datetime, now: datetime) -> bool:
    return now - slot > _LATE


def forget_removed(database: Database, definition: Definition) -> None:
    """A schedule that was taken out of the project is new if it comes back."""
    # Otherwise the schedules are those of a namesake.
    if not (definition.is_named or is_settled(database.query, home_of(definition), Keeps.RUNS)):
        return
    kept = {storable(name) for name, operation in definition.operations.items() if operation.schedule}
    for key, _, _ in memory.list_keys(database, _SPACE):
        if (key.project, key.space) == (storable(definition.name), _SPACE) and key.key not in kept:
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
        """Times that are new, or have changed, count from now."""
        times, catch_up = (self._schedule.cron, self._schedule.timezone), self._schedule.catch_up
        with self._database.transaction() as statements:
            known, last = self._read(statements), schedules.last_slot(statements, self._key.project, self._key.key)
            # A server may have died between starting a slot and noting that.
            settled = max(known.settled if known else 0, last.timestamp() if last else 0)
            if known is None:
                since = last if last and next(self._slots(last - timedelta(seconds=1), last), None) else now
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
        return next(iter(deque(self._slots(self.progress(now).until, now), maxlen=1)), None)

    def settle(self, slot: datetime, *, left_out: bool = False) -> str | None:
        """Note that nothing up to this slot is to be started any more. Gives a message if that leaves slots out."""
        with self._database.transaction() as statements:
            known = self._read(statements)
            if known is None or known.settled >= slot.timestamp():
                return None
            _write(statements, self._key, known._replace(settled=slot.timestamp()))
        missed = list(self._slots(known.until, slot - timedelta(seconds=1))) + ([slot] if left_out else [])
        if not missed:
            return None
        why = "catch_up is off" if left_out else "only the latest is made up"
        return f'the schedule of "{self._operation}" leaves out {self.name_slots(missed)}, because {why}'

    def name_slots(self, slots: list[datetime]) -> str:
        from zoneinfo import ZoneInfo

        zone = self._schedule.timezone
        shown = slots if len(slots) <= _NAMED_SLOTS else [slots[0], slots[-1]]
        times = [f"{slot.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M}" for slot in shown]
        if len(slots) > _NAMED_SLOTS:
            return f"the {len(slots):,} slots from {times[0]} to {times[1]} ({zone})"
        return f"the slot{'s' if slots[1:] else ''} of {', '.join(times)} ({zone})"

    def _slots(self, after: datetime, until: datetime) -> Iterator[datetime]:
        return takewhile(until.__ge__, (slot.astimezone(UTC) for slot in self._schedule.slots(after)))

    def _read(self, statements: Statements) -> Progress | None:
        lock(statements, f"memory {self._key}")
        stored = memory.read_values(statements, self._key)
        return Progress(**from_json(bytes(stored[-1]).decode())) if stored else None


def _write(statements: Statements, key: memory.Key, progress: Progress) -> None:
    memory.delete_values(statements, key)
    memory.append_value(statements, key, to_json(progress._asdict()).encode())
