"""Runs a stored run again from its journal, without touching anything.

A replay takes no ownership, so it also works on a run that is live. It writes nothing, performs no effect and does
not sleep, and its branches run in sequence. It ends as the stored run did, or where the journal ends. It follows the
path that the journal holds now, so it does not come to the steps that a resume has gone back past.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, NoReturn, TypeVar

from engine.data.values import Value
from engine.limits import Limits
from engine.project.model.steps import Step
from engine.runtime.connections import Connections
from engine.runtime.interpreter.frames import Frame
from engine.runtime.journal.clock import CHECKPOINTS_PAST_THE_END, Clock
from engine.runtime.journal.journal import Journal
from engine.runtime.journal.signals import Signal
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.threads import NoThreads
from engine.runtime.journal.world import Site, World
from engine.runtime.log import Observer
from engine.runtime.runs.assembly import History, assemble
from engine.runtime.runs.damage import refuse_damage
from engine.runtime.runs.execution import Run
from engine.runtime.runs.start import Plan
from engine.store.database import Database, Statements
from engine.store.logs.logs import read_entries
from engine.store.records import EffectRecord, Entry, Held, RunRecord, Wait
from engine.store.tables import runs, waits
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from engine.runtime.journal.amendments import Amendments

T = TypeVar("T")
# Gets the frame, the step, and the id of the step's row in the stored log (None if that has no such row).
Hook = Callable[[Frame, Step, int | None], None]

STOPPED_ANYWHERE = ("running", "interrupted", "cancelled")


class EndOfReplay(Signal):
    """Ends the strand that raises it, and so the replay once the other branches have ended. A hook may raise it."""


class DiscardingWriter(RunWriter):
    """Stands in for the writer of a run that this process does not own."""

    def __init__(self, database: Database, run: RunRecord) -> None:
        super().__init__(database, run, None)
        self._scratch: Database | None = None

    def blob_database(self) -> Database:
        from engine.store.sqlite.scratch import ScratchDatabase

        self._scratch = self._scratch or ScratchDatabase(self.run.id, self.run.project, self.run.operation)
        return self._scratch

    def save_effect(self, effect: EffectRecord) -> None: ...

    def save_entry(self, entry: Entry) -> None: ...

    def save_wait(self, wait: Wait) -> None: ...

    def commit(self, *, synced: bool = False) -> None: ...

    def refresh(self) -> None: ...

    def held_outcome(self, effect: EffectRecord) -> Held:
        return effect.held

    def commit_with(self, change: Callable[[Statements], T], *, synced: bool = False) -> T:
        """Only an effect that the journal does not answer gets here, and the world refuses it before any statement."""
        return change(None)  # type: ignore[arg-type]

    def finish(self, status: str, outcome: bytes | None, waits: Iterable[Wait] = ()) -> str:
        return status


class Follower:
    """Follows a replay through the stored log, and ends each strand where the stored one stopped."""

    # The replay's, once that has begun.
    journal: Journal

    def __init__(self, entries: Sequence[Entry], *, was_stopped: bool = True) -> None:
        self._was_stopped = was_stopped
        self._has_succeeded = {entry.id: entry.status.startswith("success") for entry in entries}
        self._checkpoints = 0

    def is_stored(self, entry: Entry) -> bool:
        return entry.id in self._has_succeeded

    def may_stop(self, strand: str) -> bool:
        """Whether the stored run may have stopped on this strand between two effects."""
        return self._was_stopped

    def is_past_the_log(self, strand: Strand, entry: Entry) -> bool:
        return not self.is_stored(entry)

    def stop(self, strand: Strand, slot: int) -> NoReturn:
        """A real run would go on from this slot."""
        raise EndOfReplay

    def ask(self, strand: Strand, site: Site) -> NoReturn:
        """The strand has taken a slot for an effect that the journal does not answer."""
        self.stop(strand, strand.slot - 1)

    def before_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        strand, self._checkpoints = frame.strand, 0
        # A step's row is committed no later than its effects, so a step that has neither never began.
        if self.is_past_the_log(strand, entry) and self.may_stop(strand.key) and not self.journal.got_further(strand):
            self.stop(strand, strand.slot)

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None: ...

    def pass_unjournaled_checkpoint(self, strand: Strand, entry: Entry) -> None:
        """Nothing records where a run was stopped within a step, and a loop there may never end."""
        if self.may_stop(strand.key) and not self._has_succeeded.get(entry.id):
            self._checkpoints += 1
            if self._checkpoints > CHECKPOINTS_PAST_THE_END:
                self.stop(strand, strand.slot)


class _Hooks(Follower):
    def __init__(self, run: RunRecord, entries: Sequence[Entry], before: Hook | None, after: Hook | None) -> None:
        super().__init__(entries, was_stopped=run.status in STOPPED_ANYWHERE)
        self._before, self._after = before, after

    def before_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        super().before_step(frame, step, entry)
        if self._before:
            self._before(frame, step, entry.id if self.is_stored(entry) else None)

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        if self._after:
            self._after(frame, step, entry.id if self.is_stored(entry) else None)


class _RefusingWorld(World):
    """It is asked only for the effects that the journal does not answer."""

    has_people = False

    def __init__(self, follower: Follower) -> None:
        self._follower = follower

    def perform(self, strand: Strand, site: Site, act: Callable[[], Value]) -> NoReturn:
        self._follower.ask(strand, site)


class _ReplayClock(Clock):
    """Only the journal's time-outs happen, however long the hooks take."""

    def __init__(self, follower: Follower, writer: RunWriter, journal: Journal, limits: Limits) -> None:
        super().__init__(writer, journal, limits)
        self._follower, follower.journal = follower, journal

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        if not self._journal.got_further(strand):
            self._follower.pass_unjournaled_checkpoint(strand, entry)
        super().checkpoint(strand, entry, draws)

    def seconds_left(self, strand: Strand) -> float:
        return super().seconds_left(strand) if self._journal.got_further(strand) else self.limits.operation_seconds


def refuse_if_damaged(database: Database, run: RunRecord) -> None:
    """Raises DamagedRun."""
    # A live run's tables change between two reads, which would look like damage.
    if run.status != "running":
        refuse_damage(database, run)


def read_history(database: Database, run: RunRecord) -> History:
    """For one replay, which brings the rows of the log up to date as it passes them."""
    # The effects are read first, so that every question and log row that they name is there.
    effects = runs.read_effects(database, run)
    stored, entries = waits.read_waits(database, run), read_entries(database, run)
    for effect in effects:
        # These matter only to new effects, and a replay makes none.
        if effect.state == "set_aside":
            effect.state = "discarded"
    return History(effects, stored, entries)


def replay(
    database: Database,
    run: RunRecord,
    plan: Plan,
    before_step: Hook | None = None,
    after_step: Hook | None = None,
    *,
    history: History | None = None,
    observer: Observer | None = None,
    previews: bool = True,
) -> Run:
    """`plan` is the run as `reload` gives it. Raises ReplayMismatch if it goes another way than its journal.

    A replay that ends early has the stored run's status if that is waiting or cancelled, and is else interrupted.
    A caller that brings the `history` looks for damage itself.
    """
    if history is None:
        refuse_if_damaged(database, run)
    history = history or read_history(database, run)
    hooks = _Hooks(run, history.entries, before_step, after_step)
    ended = follow(database, run, plan, history, hooks, observer or Observer(), previews=previews)
    if ended.status == EndOfReplay.status and run.status in ("waiting", "cancelled"):
        ended.status = run.status
        ended.waiting = ended.waiting if run.status == "waiting" else []
    return ended


def follow(
    database: Database,
    run: RunRecord,
    plan: Plan,
    history: History,
    follower: Follower,
    observer: Observer,
    *,
    previews: bool = True,
    amendments: Amendments | None = None,
) -> Run:
    """`replay` for a caller that has to know where each strand ends."""
    parts = DiscardingWriter(database, run), _RefusingWorld(follower), partial(_ReplayClock, follower), plan, observer
    return run_unowned(*parts, history=history, hook=follower, previews=previews, amendments=amendments)


def run_unowned(
    writer: DiscardingWriter,
    world: World,
    clock: Callable[[RunWriter, Journal, Limits], Clock],
    plan: Plan,
    observer: Observer,
    *,
    history: History = History(),  # noqa: B008
    hook: Follower | None = None,
    previews: bool = True,
    amendments: Amendments | None = None,
) -> Run:
    """What a replay and a simulation share: no owner, no threads, and connections that end with the run."""
    with closing(Connections()) as connections:
        parts = writer, world, clock, NoThreads(), plan, connections, observer
        return assemble(*parts, history=history, hook=hook, previews=previews, amendments=amendments).run()
