"""A run for a project test: a replay whose answers, time and time-outs come from its world instead of a journal.

Its state and sessions are in a store in memory. Branches run in sequence, so the same answers reach the same requests
every time.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Protocol, TypeVar

from engine.data.values import Value
from engine.errors import StepError
from engine.limits import Limits
from engine.runtime.journal.clock import Clock
from engine.runtime.journal.journal import Journal
from engine.runtime.journal.signals import Cancelled, Interrupted, Waiting
from engine.runtime.journal.strand import Stop, Strand
from engine.runtime.journal.world import World
from engine.runtime.log import Observer
from engine.runtime.runs.execution import Run
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.replay import DiscardingWriter, run_unowned
from engine.runtime.runs.start import Plan
from engine.script.values import in_utc
from engine.store.blobs.sources import blobs_in, source_in
from engine.store.codec import decode, encode, storable
from engine.store.database import Database, Statements
from engine.store.records import Entry
from engine.store.sqlite.scratch import ScratchDatabase
from engine.store.tables import memory
from engine.store.tables.writer import RunWriter

T = TypeVar("T")

STOPS = {signal.status: signal for signal in (Waiting, Cancelled, Interrupted)}
_STATE_SPACE = "state"


class TimeLimit(Protocol):
    """The fields of a `Stop`, or else `stop`, the status with which the whole run is stopped there."""

    level: int | None
    finished: int | None
    draws: int
    error: str | None

    @property
    def stop(self) -> str | None: ...


class SimulatedWorld(World, ABC):
    """Also decides what time it is, and where a time limit is reached.

    `at` is a strand's key, its next slot, and the checkpoints that it has passed since its last one.
    """

    has_people = False
    now: datetime

    @abstractmethod
    def time_limit(self, operation: str, at: tuple[str, int, int]) -> TimeLimit | None:
        """The limit that the operation's next checkpoint is to run into."""

    @abstractmethod
    def pass_checkpoint(self, operation: str, at: tuple[str, int, int]) -> None: ...

    @abstractmethod
    def has_time_limits(self) -> bool:
        """Whether a time limit is still to come. Until then, real time must not cause a time-out."""


class LogNotes(Observer):
    """Collects the calls and the messages of a run."""

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Value]]] = []
        self.messages: list[str] = []
        self.sections: list[Entry] = []
        # The operation that each row of the log belongs to, by the row's id.
        self.operations: dict[int | None, str] = {}

    def entry(self, entry: Entry) -> None:
        if entry.id in self.operations:
            return
        self.operations[entry.id] = entry.name if entry.type == "operation" else self.operations[entry.parent]
        if entry.type == "operation":
            self.calls.append((entry.name, entry.detail.get("inputs", {})))
        elif entry.type == "message":
            self.messages.append(entry.text or "")
        elif entry.type == "section":
            self.sections.append(entry)


class _SimulatedClock(Clock):
    def __init__(self, world: SimulatedWorld, notes: LogNotes, writer: RunWriter, journal: Journal, limits: Limits):
        super().__init__(writer, journal, limits)
        self._world = world
        self._operations = notes.operations
        # The operation of the latest checkpoint.
        self._operation = ""

    def wait(self, strand: Strand, length: float | datetime) -> None:
        now = self._world.now
        seconds = length if isinstance(length, int | float) else (in_utc(length) - in_utc(now)).total_seconds()
        self._world.now = now + timedelta(seconds=max(seconds, 0))

    def sleep(self, strand: Strand, seconds: float, *, is_resumed: bool) -> None:
        left = strand.seconds_left()
        slept = max(min(seconds, left), 0)
        strand.set_clock(strand.clock() + slept)
        self._world.now += timedelta(seconds=slept)
        if left < seconds:
            raise StepError(strand.timed_out(), kind="timeout")

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        self._operation = self._operations[entry.id]
        limit = self._world.time_limit(self._operation, _place(strand))
        self._world.pass_checkpoint(self._operation, _place(strand))
        if limit and limit.stop:
            raise STOPS[limit.stop]
        if limit and limit.error is None:
            raise self.timed_out(strand, entry, limit.level, draws)
        if self._world.has_time_limits():
            strand.ticks += 1
        else:
            super().checkpoint(strand, entry, draws)

    def next_stop(self, strand: Strand, entry: Entry) -> Stop | None:
        limit = self._world.time_limit(self._operations[entry.id], _place(strand))
        if limit is None:
            return None
        finished = limit.finished if limit.error is None else limit.finished or 0
        return Stop(strand.ticks + 1, limit.level, finished, limit.draws, limit.error)

    def may_journal_stop(self, strand: Strand) -> bool:
        """A stop that the world did not ask for would take a slot, and a recording finds its answers by slot."""
        return False

    def seconds_left(self, strand: Strand) -> float:
        if not self._world.has_time_limits():
            return super().seconds_left(strand)
        limit = self._world.time_limit(self._operation, _place(strand))
        return 0 if limit and limit.finished is None and limit.error is None else self.limits.operation_seconds


def _place(strand: Strand) -> tuple[str, int, int]:
    return strand.key, strand.slot, strand.ticks


class _ScratchWriter(DiscardingWriter):
    def blob_database(self) -> Database:
        return self.database

    def commit_with(self, change: Callable[[Statements], T], *, synced: bool = False) -> T:
        with self.database.transaction() as statements:
            return change(statements)


def scratch_store(plan: Plan, run_id: str, state: Mapping[str, Value]) -> ScratchDatabase:
    """`state` is the project's state at the start."""
    project = home_of(plan.definition).project
    database = ScratchDatabase(run_id, project, plan.start.operation)
    state = blobs_in(database, plan.secrets, plan.definition.limits).adopted(dict(state)) if state else state
    with database.transaction() as statements:
        for key, value in state.items():
            at = memory.Key(storable(project), _STATE_SPACE, storable(key))
            memory.append_value(statements, at, encode(value, plan.secrets))
    return database


def run_simulated(
    plan: Plan, run_id: str, database: ScratchDatabase, world: SimulatedWorld
) -> tuple[Run, LogNotes, dict[str, Value]]:
    """Gives how the run ended, what it logged, and the state then."""
    notes, record = LogNotes(), database.run._replace(id=run_id, operation=storable(plan.start.operation))
    writer, clock = _ScratchWriter(database, record), partial(_SimulatedClock, world, notes)
    run = run_unowned(writer, world, clock, plan, notes, previews=False)
    kept = [summary.key for summary in memory.list_keys(database, _STATE_SPACE)]
    with database.transaction() as statements:
        stored = {at.key: one for at in kept for one in memory.read_values(statements, at, 1)}
    source = source_in(database, None, plan.definition.limits)
    return run, notes, {key: decode(one, source=source) for key, one in stored.items()}
