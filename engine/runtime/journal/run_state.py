"""What all strands of a run share."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, cast

from engine.project.credentials import credentials_of
from engine.store.blobs.sources import RunBlobs

if TYPE_CHECKING:
    from engine.data.stored import Source
    from engine.errors import StepError
    from engine.project.model.definition import Definition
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


class RunState:
    def __init__(
        self,
        definition: Definition,
        home: Home,
        writer: RunWriter,
        secrets: Secrets,
        journal: Journal,
        log: RunLog,
        observer: Observer,
        connections: Connections,
        world: World,
        clock: Clock,
        threads: Threads,
        amendments: Amendments | None,
    ) -> None:
        self.id = writer.run.id
        self.definition = definition
        self.limits = definition.limits
        self.home = home
        self.writer = writer
        self.secrets = secrets
        self.journal = journal
        self.log = log
        self.observer = observer
        self.connections = connections
        self.world = world
        self.clock = clock
        self.threads = threads
        # None for most runs, which then pay only for a test of this.
        self.amendments = amendments
        # A fork has also had the ids of the runs that it comes from.
        self.ids = [*(amendments.run_ids if amendments else ()), self.id]
        self.credential_paths = credentials_of(definition).paths
        self.marks: set[str] = set()
        # The `Effect.identity` of each write whose outcome is unknown.
        self.unknown_writes: set[bytes] = set()
        # The strands of asynchronous calls, and the error of each that ran past its callers' deadline.
        self.detached: list[Strand] = []
        self.late: dict[Strand, StepError] = {}
        self.blobs = blobs = RunBlobs(writer, secrets, self.limits)
        journal.source = cast("Source", blobs)

    def id_at(self, strand: Strand) -> str:
        """The run's id as steps see it. It reaches requests, so the part that a fork has kept sees the old one."""
        return strand.fork_id or self.ids[0]

    @cached_property
    def guard(self) -> Guard:
        from engine.runtime.guard import Guard

        return Guard(self.definition, self.writer.database.location)
