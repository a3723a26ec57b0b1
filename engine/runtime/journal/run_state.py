"""What all strands of a run share."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, cast

from engine.project.credentials import credentials_of
from engine.store.blobs.sources import RunBlobs
from engine.store.records import Undo

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    from engine.data.stored import Source
    from engine.data.values import Value
    from engine.errors import StepError
    from engine.project.model.definition import Definition
    from engine.project.model.steps import Step
    from engine.runtime.connections import Connections
    from engine.runtime.guard import Guard
    from engine.runtime.journal.amendments import Amendments
    from engine.runtime.journal.clock import Clock
    from engine.runtime.journal.journal import Journal
    from engine.runtime.journal.strand import Strand
    from engine.runtime.journal.threads import Threads
    from engine.runtime.journal.world import World
    from engine.runtime.log import Observer, RunLog
    from engine.store.secrets.secrets import Secrets
    from engine.store.tables.homes import Home
    from engine.store.tables.writer import RunWriter


@dataclass(eq=False, repr=False)
class RunState:
    definition: Definition
    home: Home
    writer: RunWriter
    secrets: Secrets
    journal: Journal
    log: RunLog
    observer: Observer
    connections: Connections
    world: World
    clock: Clock
    threads: Threads
    # None for most runs, which then pay only for a test of this.
    amendments: Amendments | None
    # Gives the stored start of a detached run, from its operation, its inputs and the amended values.
    start_of: Callable[[str, dict[str, Value], Sequence[Mapping[str, Value]]], bytes] = field(init=False)
    # Gives the variables and globals that the run began with.
    start_values: Callable[[], dict[str, Value]] = field(init=False)

    def __post_init__(self) -> None:
        self.id = self.writer.run.id
        self.limits = self.definition.limits
        # A fork has also had the ids of the runs that it comes from.
        self.ids = [*(self.amendments.run_ids if self.amendments else ()), self.id]
        self.credential_paths = credentials_of(self.definition).paths
        self.marks: set[str] = set()
        self.notes: dict[object, Value] = {}
        # The `Effect.identity` of each write whose outcome is unknown.
        self.unknown_writes: set[bytes] = set()
        # The strands of asynchronous calls, and the error of each that ran past its callers' deadline.
        self.detached: list[Strand] = []
        self.late: dict[Strand, StepError] = {}
        # It has been cancelled, so a replay makes no new effect but those of undos.
        self.is_cancelling = self.writer.run.undo == Undo.CANCELLING
        # The strands of undos, by strand the step and error of each that failed, and the signals that stopped some.
        self.undo_strands: set[str] = set()
        self.failed_undos: dict[str, tuple[Step, StepError]] = {}
        self.undo_stops: list[BaseException] = []
        # The writes that were under way when it was cancelled.
        self.not_undone: list[str] = []
        # The ids of its places whose calls have stopped to wait.
        self.idle_places: set[str] = set()
        self.blobs = RunBlobs(self.writer, self.secrets, self.limits)
        self.journal.source = cast("Source", self.blobs)

    def id_at(self, strand: Strand) -> str:
        """The run's id as steps see it. It reaches requests, so the part that a fork has kept sees the old one."""
        return strand.fork_id or self.ids[0]

    @cached_property
    def places(self) -> set[str]:
        """The ids of its places in queues."""
        from engine.store.tables.places import of_run

        stored = of_run(self.writer.database, self.writer.run.number) if self.world.has_people else set()
        # From Python 3.12 on, two branches can be in here at once, and have to get the same set.
        shared: set[str] = vars(self).setdefault("places", stored)
        return shared

    @cached_property
    def guard(self) -> Guard:
        from engine.runtime.guard import Guard

        return Guard(self.definition, self.writer.database.location)
