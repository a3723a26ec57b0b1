"""A run that touches nothing: its store is thrown away, its sleeps only move the clock, and its world is answers.

Branches run one after another, in item order, so the same answers reach the same requests every time.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from engine.data.values import Value
from engine.errors import StepError
from engine.runtime.connections import Connections
from engine.runtime.interpreter.approvals import ANSWER, QUESTION
from engine.runtime.interpreter.branches import Outcome
from engine.runtime.interpreter.context import CLOCK
from engine.runtime.journal.clock import Clock
from engine.runtime.journal.journal import Journal
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Cancelled, Interrupted, Waiting
from engine.runtime.journal.strand import Stop
from engine.runtime.journal.threads import NoThreads
from engine.runtime.journal.world import AlreadyDone, Effect, Site, World
from engine.runtime.log import Observer, RunLog
from engine.runtime.runs.execution import Execution, Run
from engine.runtime.runs.homes import home_of
from engine.store.codec import decode, encode, storable
from engine.store.opening import open_database
from engine.store.tables import memory, runs
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from engine.project.model.steps import Step
    from engine.runtime.journal.strand import Strand
    from engine.store.records import Entry
    from engine.testing.cases import Setting
    from engine.testing.shapes import AnswerKeys, TimeLimit

_STATE_SPACE = "state"
_STOPS = {signal.status: signal for signal in (Waiting, Cancelled, Interrupted)}


class Request(NamedTuple):
    effect: Effect
    strand: Strand
    operation: str
    step: Step


class AnsweringWorld(World):
    """Gives the outcome of each effect. A subclass says where the answers come from."""

    has_people = False

    def __init__(self, now: datetime | list[datetime]) -> None:
        self._coming = now[::-1] if isinstance(now, list) else []
        self.now = now[0] if isinstance(now, list) else now

    def answer(self, request: Request) -> Value:
        """For an effect that must not happen."""
        raise NotImplementedError

    def amend(self, request: Request, own: Outcome) -> Value:
        """For an effect that is harmless, and has had this outcome."""
        raise NotImplementedError

    def time_limit(self, strand: Strand, operation: str) -> TimeLimit | None:
        """The limit that the operation's next checkpoint is to run into."""
        raise NotImplementedError

    def pass_checkpoint(self, strand: Strand, operation: str) -> None:
        raise NotImplementedError

    def keeps_time(self) -> bool:
        """Whether a time-out is still to come from the answers, which real time must not forestall."""
        raise NotImplementedError

    def look_at_clock(self, request: Request) -> datetime:
        if self._coming:
            self.now = self._coming.pop()
        return self.now

    def perform(self, strand: Strand, site: Site, act: Callable[[], Value]) -> Value:
        request, kind = Request(site.effect, strand, site.operation, site.step), site.effect.kind
        if kind is QUESTION:
            return act()
        if kind is CLOCK:
            return self.look_at_clock(request)
        if kind is ANSWER or (kind.reach == "world" and kind.needs_answer):
            return self.answer(request)
        try:
            own = Outcome(act())
        except StepError as error:
            own = Outcome(error=error)
        return self.amend(request, own)


def play(keys: AnswerKeys, request: Request) -> Value:
    """The outcome that an answer stands for. Raises ValueError if it has the wrong shape for the effect."""
    effect, strand = request.effect, request.strand
    if keys.stop:
        raise _STOPS[keys.stop]
    if keys.already_done:
        done = AlreadyDone()
        done.is_unknown = keys.already_done == "unknown"
        raise done
    if keys.error:
        raise StepError(**dict(keys.error))
    if keys.timeout:
        strand.set_clock(strand.clock() + strand.seconds_left())
        unknown = "" if effect.repeatable else ", so its outcome is unknown"
        message = f"{effect.kind.summary(effect.request)} timed out after {strand.nearest_deadline()}{unknown}"
        raise StepError(message, outcome_unknown=not effect.repeatable)
    return effect.kind.from_answer(effect.request, keys.answer)


class Trace(Observer):
    """What a run did, for its test to look at."""

    run: Run

    def __init__(self) -> None:
        self.calls: list[tuple[str, dict[str, Value]]] = []
        self.messages: list[str] = []
        self.state: dict[str, Value] = {}
        # By the id of each row of the log.
        self.operations: dict[int | None, str] = {}

    def entry(self, entry: Entry) -> None:
        if entry.id in self.operations:
            return
        self.operations[entry.id] = entry.name if entry.type == "operation" else self.operations[entry.parent]
        if entry.type == "operation":
            self.calls.append((entry.name, entry.detail.get("inputs", {})))
        elif entry.type == "message":
            self.messages.append(entry.text or "")


class _SimulatedClock(Clock):
    world: AnsweringWorld
    observer: Trace
    _operation = ""

    def sleep(self, strand: Strand, seconds: float) -> None:
        left = strand.seconds_left()
        slept = max(min(seconds, left), 0)
        strand.set_clock(strand.clock() + slept)
        self.world.now += timedelta(seconds=slept)
        if left < seconds:
            raise StepError(f"timed out after {strand.nearest_deadline()}")

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        self._operation = self.observer.operations[entry.id]
        limit = self.world.time_limit(strand, self._operation)
        self.world.pass_checkpoint(strand, self._operation)
        if limit and limit.stop:
            raise _STOPS[limit.stop]
        if limit and limit.error is None:
            raise self.timed_out(strand, entry, limit.level, draws)
        if self.world.keeps_time():
            strand.ticks += 1
        else:
            super().checkpoint(strand, entry, draws)

    def next_stop(self, strand: Strand, entry: Entry) -> Stop | None:
        limit = self.world.time_limit(strand, self.observer.operations[entry.id])
        if limit is None:
            return None
        finished = limit.finished if limit.error is None else limit.finished or 0
        return Stop(strand.ticks + 1, limit.level, finished, limit.draws, limit.error)

    def may_journal_stop(self, strand: Strand) -> bool:
        """A stop that the answers do not name would move the slots by which a stored run is recorded."""
        return False

    def seconds_left(self, strand: Strand) -> float:
        if not self.world.keeps_time():
            return super().seconds_left(strand)
        limit = self.world.time_limit(strand, self._operation)
        return 0 if limit and limit.finished is None and limit.error is None else self.limits.operation_seconds


def simulate(setting: Setting, world: AnsweringWorld) -> Trace:
    definition, secrets, trace = setting.definition, setting.secrets, Trace()
    with (
        TemporaryDirectory(prefix="studiolo-test-") as folder,
        closing(open_database(Path(folder, "runs.db"))) as database,
        closing(Connections()) as connections,
    ):
        with database.transaction() as statements:
            for key, value in setting.state.items():
                at = memory.Key(storable(definition.name), _STATE_SPACE, storable(key))
                memory.append_value(statements, at, encode(value, secrets))
        record, ownership = runs.create_run(
            database, definition.name, setting.start.operation, runs.Snapshot.of(b"{}"), b"{}", None, setting.run_id
        )
        writer = RunWriter(database, record, ownership)
        journal, log = Journal(writer, secrets, (), ()), RunLog(writer, secrets, trace, (), previews=False)
        clock = _SimulatedClock(writer, journal, definition.limits)
        clock.world, clock.observer = world, trace
        state = RunState(
            definition,
            home_of(definition),
            writer,
            secrets,
            journal,
            log,
            trace,
            connections,
            world,
            clock,
            NoThreads(),
        )
        trace.run = Execution(state, setting.start, {}, None).run()
        kept = [summary.key for summary in memory.list_keys(database, _STATE_SPACE)]
        with database.transaction() as statements:
            trace.state = {at.key: decode(value) for at in kept for value in memory.read_values(statements, at, 1)}
    return trace
