"""What all strands of a run share, and the checkpoint at which they learn that they have to stop."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, NoReturn

from engine.errors import ScriptError, StepError
from engine.project.credentials import credentials_of
from engine.runtime.journal.journal import TIMEOUT, Journal
from engine.runtime.journal.signals import Cancelled, Interrupted, TimedOut
from engine.runtime.journal.stops import Stop
from engine.runtime.journal.strand import Deadline, Strand
from engine.runtime.journal.threads import Background, start_if_spare

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.runtime.connections import Connections
    from engine.runtime.guard import Guard
    from engine.runtime.journal.world import World
    from engine.runtime.log import Observer, RunLog
    from engine.store.records import Entry
    from engine.store.secrets.secrets import Secrets
    from engine.store.tables.writer import RunWriter

# How soon a busy strand notices a request to stop, and how stale the stored log may get.
_CHECK_SECONDS = 0.05
_REFRESH_SECONDS = 0.25


class RunState:
    def __init__(
        self,
        definition: Definition,
        writer: RunWriter,
        secrets: Secrets,
        journal: Journal,
        log: RunLog,
        observer: Observer,
        connections: Connections,
        world: World,
    ) -> None:
        self.id = writer.run.id
        self.definition = definition
        self.limits = definition.limits
        self.writer = writer
        self.secrets = secrets
        self.journal = journal
        self.log = log
        self.observer = observer
        self.connections = connections
        self.world = world
        self.credential_paths = credentials_of(definition).paths
        self.marks: set[str] = set()
        self.background = Background()
        # The identities of the writes whose outcome is unknown.
        self.unknown_writes: set[bytes] = set()
        # The strands of the calls that nobody waits for.
        self.detached: list[Strand] = []
        # Those of them that their callers' deadline has ended.
        self.late: dict[Strand, StepError] = {}
        self.stopping = threading.Event()

    @cached_property
    def guard(self) -> Guard:
        from engine.runtime.guard import Guard

        return Guard(self.definition, self.writer.database.location)

    def operation_guid(self, name: str) -> str:
        from uuid import NAMESPACE_URL, uuid5

        return str(uuid5(NAMESPACE_URL, f"studiolo:{self.definition.name}/{name}"))

    def start_thread(self, work: Callable[[], None]) -> threading.Thread | None:
        """None leaves the work to the caller."""
        return start_if_spare(work)

    def check_stop(self) -> None:
        if self.writer.cancel_requested:
            raise Cancelled
        if self.stopping.is_set():
            raise Interrupted

    def refresh(self) -> None:
        if monotonic() - self.writer.committed_at >= _REFRESH_SECONDS:
            self.writer.refresh()
        self.check_stop()

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        """`draws` says that the latest stretch of work has not come to its end, and how often it has drawn."""
        strand.ticks += 1
        if strand.ticks == strand.timeout_tick:
            raise self._timed_out(strand, entry, None, draws)
        if monotonic() >= strand.next_check:
            self.refresh()
            left = self.seconds_left(strand)
            if left <= 0 and strand.timeout_tick < 0:
                raise self._timed_out(strand, entry, None, draws)
            strand.next_check = monotonic() + min(left, _CHECK_SECONDS)

    def seconds_left(self, strand: Strand) -> float:
        if strand.timeout_tick == strand.ticks + 1 and strand.coming_stop and strand.coming_stop.finished is None:
            return 0.0
        if self.journal.got_further(strand):
            # The journal shows that the strand got further than this, so a slower replay must not run out of time.
            return max(strand.seconds_left(), self.limits.operation_seconds)
        return strand.seconds_left()

    def _timed_out(self, strand: Strand, entry: Entry, level: int | None, draws: int | None = None) -> TimedOut:
        recorded = self._note_stop(strand, entry, draws, level=strand.deadline_at(level)[0])
        _, deadline = strand.deadline_at(recorded.level)
        error = StepError(f"timed out after {deadline}")
        error.causes = [strand.since(strand.slot - 1)]
        return TimedOut(deadline, error)

    def _note_stop(
        self, strand: Strand, entry: Entry, draws: int | None, level: int | None = None, error: str | None = None
    ) -> Stop:
        begun = strand.stretches(strand.ticks - 1)
        stop = Stop(strand.ticks, level, begun - (draws is not None) if begun else None, draws or 0, error)
        return Stop(**self.journal.note(strand, entry, TIMEOUT, stop.stored()))

    def _next_stop(self, strand: Strand, entry: Entry) -> Stop | None:
        """The time-out that is known to come at the next checkpoint, or before it."""
        stop = strand.coming_stop
        return stop if stop and stop.ticks == strand.ticks + 1 else None

    def begin_work(self, strand: Strand, entry: Entry, seconds: float) -> float:
        """See `Host`. A stretch is no checkpoint and takes no slot, unless it is stopped."""
        stop, before = self._next_stop(strand, entry), strand.begin_stretch()
        if stop and stop.finished == before:
            for _ in range(stop.draws):
                strand.random.getrandbits(32)
            self.stop_work(strand, entry, stop.error or "", stop.draws)
        if self.journal.has_every_stop and self.journal.got_further(strand):
            return max(seconds, self.limits.operation_seconds)
        return seconds

    def stop_work(self, strand: Strand, entry: Entry, message: str, draws: int) -> NoReturn:
        is_recorded = self._next_stop(strand, entry) is not None
        strand.next_check = 0.0
        self.checkpoint(strand, entry, draws)
        error = ScriptError(message)
        if is_recorded or self._may_note_stop(strand):
            self._note_stop(strand, entry, draws, error=message)
            error.causes = [strand.since(strand.slot - 1)]
        raise error

    def _may_note_stop(self, strand: Strand) -> bool:
        """Where an older release's journal goes on, it has no slot for one."""
        return not self.journal.got_further(strand)

    def keep_time(self, strand: Strand, entry: Entry) -> None:
        self.begin_work(strand, entry, 0)
        if monotonic() >= strand.next_check:
            self.refresh()
            if not self._next_stop(strand, entry) and self.seconds_left(strand) <= 0:
                self.checkpoint(strand, entry, 0)

    @contextmanager
    def time_limit(self, strand: Strand, seconds: float, limit: str) -> Iterator[None]:
        """Raises StepError when the time is up."""
        deadline = Deadline(strand, seconds, limit)
        strand.deadlines.append(deadline)
        strand.next_check = min(strand.next_check, monotonic() + seconds)
        try:
            yield
        except TimedOut as signal:
            if signal.deadline is not deadline:
                raise
            raise signal.error from None
        finally:
            strand.deadlines.pop()

    def sleep(self, strand: Strand, seconds: float) -> None:
        """Raises StepError if a deadline comes first."""
        left = strand.seconds_left()
        end = monotonic() + min(seconds, left)
        while (remaining := end - monotonic()) > 0:
            self.stopping.wait(min(remaining, _REFRESH_SECONDS))
            self.refresh()
        if left < seconds:
            raise StepError(f"timed out after {strand.nearest_deadline()}")
