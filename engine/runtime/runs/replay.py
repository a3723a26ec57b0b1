"""Runs a stored run again from its journal, without touching anything.

A replay takes no ownership, so it also works on a run that is live. It writes nothing, performs no effect and does
not sleep, and its branches run in sequence. It ends as the stored run did, or where the journal ends. It follows the
path that the journal holds now, so it does not come to the steps that a resume has gone back past.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from typing import NoReturn, TypeVar

from engine.data.values import Value
from engine.limits import Limits
from engine.project.model.steps import Step
from engine.runtime.connections import Connections
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.interpreter import StepHook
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
        """Only an effect on the store that the journal does not answer gets here."""
        raise EndOfReplay

    def finish(self, status: str, outcome: bytes | None, waits: Iterable[Wait] = ()) -> str:
        return status


class _RefusingWorld(World):
    """It is asked only for the effects that the journal does not answer."""

    has_people = False

    def perform(self, strand: Strand, site: Site, act: Callable[[], Value]) -> NoReturn:
        raise EndOfReplay


class _Follower:
    """Follows a replay through the stored log: it calls the hooks, and ends a strand where the stored one stopped."""

    def __init__(
        self, run: RunRecord, entries: Sequence[Entry], before_step: Hook | None, after_step: Hook | None
    ) -> None:
        self._before_step, self._after_step = before_step, after_step
        self._was_stopped = run.status in STOPPED_ANYWHERE
        self._has_succeeded = {entry.id: entry.status.startswith("success") for entry in entries}
        self._checkpoints = 0

    def before_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        row, self._checkpoints = self._row(entry), 0
        # A step's row is committed no later than its effects, so a step that has neither never began.
        if row is None and self._was_stopped and not frame.run.journal.got_further(frame.strand):
            raise EndOfReplay
        if self._before_step:
            self._before_step(frame, step, row)

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        if self._after_step:
            self._after_step(frame, step, self._row(entry))

    def _row(self, entry: Entry) -> int | None:
        return entry.id if entry.id in self._has_succeeded else None

    def pass_unjournaled_checkpoint(self, entry: Entry) -> None:
        if self._was_stopped and not self._has_succeeded.get(entry.id):
            self._checkpoints += 1
            if self._checkpoints > CHECKPOINTS_PAST_THE_END:
                raise EndOfReplay


class _ReplayClock(Clock):
    """Only the journal's time-outs happen, however long the hooks take."""

    def __init__(self, follower: _Follower, writer: RunWriter, journal: Journal, limits: Limits) -> None:
        super().__init__(writer, journal, limits)
        self._follower = follower

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        if not self._journal.got_further(strand):
            self._follower.pass_unjournaled_checkpoint(entry)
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
    history, observer = history or read_history(database, run), observer or Observer()
    follower = _Follower(run, history.entries, before_step, after_step)
    writer, clock = DiscardingWriter(database, run), partial(_ReplayClock, follower)
    ended = run_unowned(writer, _RefusingWorld(), clock, plan, observer, history, hook=follower, previews=previews)
    if ended.status == EndOfReplay.status and run.status in ("waiting", "cancelled"):
        ended.status = run.status
        ended.waiting = ended.waiting if run.status == "waiting" else []
    return ended


def run_unowned(
    writer: DiscardingWriter,
    world: World,
    clock: Callable[[RunWriter, Journal, Limits], Clock],
    plan: Plan,
    observer: Observer,
    history: History,
    *,
    hook: StepHook | None = None,
    previews: bool = True,
) -> Run:
    """What a replay and a simulation share: no owner, no threads, and connections that end with the run."""
    with closing(Connections()) as connections:
        parts = writer, world, clock, NoThreads(), plan, connections, observer
        return assemble(*parts, history=history, hook=hook, previews=previews).run()
