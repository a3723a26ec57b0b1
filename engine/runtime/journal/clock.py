"""Sleeps, timers, deadlines, and the checkpoints at which a strand learns that it has to stop.

A replay is faster or slower than the first execution, so a time-out is journaled as a count of checkpoints (`Stop`),
and a replay raises it at that count. A *computation* is work with no checkpoint inside, such as a regular expression.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic, time
from typing import TYPE_CHECKING, NoReturn

from engine.errors import ScriptError, StepError
from engine.limits import Limits
from engine.runtime.journal.journal import TIMEOUT, Journal
from engine.runtime.journal.signals import Cancelled, Interrupted, TimedOut, Waiting
from engine.runtime.journal.strand import Deadline, Stop, Strand
from engine.store.records import Cancel, Entry
from engine.store.tables.writer import RunWriter

if TYPE_CHECKING:
    from datetime import datetime

# Nothing records where a run was stopped between two effects, and a loop there may never end. It gets this many.
CHECKPOINTS_PAST_THE_END = 1000
# How soon a busy strand notices a request to stop, and how stale the stored log may get.
_CHECK_SECONDS = 0.05
_REFRESH_SECONDS = 0.25


class Clock:
    """Real time. A project test gives its run a subclass, in which sleeps and time-outs take no time."""

    def __init__(self, writer: RunWriter, journal: Journal, limits: Limits) -> None:
        self._writer = writer
        self._journal = journal
        self.limits = limits
        # Any thread may set this to interrupt the run.
        self.stopping = threading.Event()

    def is_cancelled(self, strand: Strand) -> bool:
        asked = self._writer.cancel_requested
        return asked == Cancel.WITHOUT_UNDO or (asked == Cancel.WITH_UNDO and not strand.is_undoing)

    def check_stop(self, strand: Strand) -> None:
        if self._writer.cancel_requested and self.is_cancelled(strand):
            raise Cancelled
        if self.stopping.is_set():
            raise Interrupted

    def refresh(self, strand: Strand) -> None:
        """`check_stop`, after a look in the store for a request to cancel, if the last look is not recent."""
        if monotonic() - self._writer.committed_at >= _REFRESH_SECONDS:
            self._writer.refresh()
        self.check_stop(strand)

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        """If a computation was cut short just before, `draws` is how many random numbers it had drawn."""
        strand.ticks += 1
        if strand.ticks == strand.timeout_tick:
            raise self.timed_out(strand, entry, None, draws)
        if monotonic() >= strand.next_check:
            self.refresh(strand)
            left = self.seconds_left(strand)
            if left <= 0 and strand.timeout_tick < 0:
                raise self.timed_out(strand, entry, None, draws)
            strand.next_check = monotonic() + min(left, _CHECK_SECONDS)

    def seconds_left(self, strand: Strand) -> float:
        if strand.timeout_tick == strand.ticks + 1 and strand.coming_stop and strand.coming_stop.finished is None:
            return 0.0
        if self._journal.got_further(strand):
            # The journal shows that the strand got further than this, so a slower replay must not run out of time.
            return max(strand.seconds_left(), self.limits.operation_seconds)
        return strand.seconds_left()

    def timed_out(self, strand: Strand, entry: Entry, level: int | None, draws: int | None = None) -> TimedOut:
        """Journal that the deadline at `level` has passed, or else the nearest. Gives the signal to raise."""
        recorded = self._journal_stop(strand, entry, draws, level=strand.deadline_at(level)[0])
        _, deadline = strand.deadline_at(recorded.level)
        error = StepError(f"timed out after {deadline}", kind="timeout")
        error.causes = [strand.since(strand.slot - 1)]
        return TimedOut(deadline, error)

    def _journal_stop(
        self, strand: Strand, entry: Entry, draws: int | None, level: int | None = None, error: str | None = None
    ) -> Stop:
        begun = strand.computations(strand.ticks - 1)
        stop = Stop(strand.ticks, level, begun - (draws is not None) if begun else None, draws or 0, error)
        return Stop(**self._journal.note(strand, entry, TIMEOUT, stop.stored()))

    def next_stop(self, strand: Strand, entry: Entry) -> Stop | None:
        """The time-out that is known to come at the next checkpoint, or in a computation before it."""
        stop = strand.coming_stop
        return stop if stop and stop.ticks == strand.ticks + 1 else None

    def begin_work(self, strand: Strand, entry: Entry, seconds: float) -> float:
        """See `Host`. A computation counts as a checkpoint, and takes a slot, only if it is stopped."""
        stop, before = self.next_stop(strand, entry), strand.begin_computation()
        if stop and stop.finished == before:
            for _ in range(stop.draws):
                strand.random.getrandbits(32)
            self.stop_work(strand, entry, stop.error or "", stop.draws)
        if self._journal.has_every_stop and self._journal.got_further(strand):
            return max(seconds, self.limits.operation_seconds)
        return seconds

    def stop_work(self, strand: Strand, entry: Entry, message: str, draws: int) -> NoReturn:
        is_recorded = self.next_stop(strand, entry) is not None
        strand.next_check = 0.0
        self.checkpoint(strand, entry, draws)
        error = ScriptError(message, kind="timeout")
        if is_recorded or self.may_journal_stop(strand):
            self._journal_stop(strand, entry, draws, error=message)
            error.causes = [strand.since(strand.slot - 1)]
        raise error

    def may_journal_stop(self, strand: Strand) -> bool:
        """An older release did not journal a stopped computation. If its journal goes on, the next slot is taken."""
        return not self._journal.got_further(strand)

    def keep_time(self, strand: Strand, entry: Entry) -> None:
        self.begin_work(strand, entry, 0)
        if monotonic() >= strand.next_check:
            self.refresh(strand)
            if not self.next_stop(strand, entry) and self.seconds_left(strand) <= 0:
                self.checkpoint(strand, entry, 0)

    def sleep(self, strand: Strand, seconds: float, *, is_resumed: bool) -> None:
        """Its time counts, so it raises StepError if a deadline comes first. Only a resumed one lets its process go."""
        began, left = strand.performing.started, strand.seconds_left()
        strand.set_clock(strand.clock() + min(max(time() - began, 0), seconds, max(left, 0)))
        self._hold(strand, began + min(seconds, left), may_leave=is_resumed)
        if left < seconds:
            raise StepError(strand.timed_out(), kind="timeout")

    def wait(self, strand: Strand, length: float | datetime) -> None:
        """A timer, for some seconds or until a time. It does not count against time-outs."""
        wake = strand.performing.started + length if isinstance(length, int | float) else length.timestamp()
        with standing_still(strand):
            self._hold(strand, wake, may_leave=True)

    def _hold(self, strand: Strand, wake: float, *, may_leave: bool) -> None:
        """Raises Waiting if the time is too far off to stay for."""
        record, journal = strand.performing, self._journal
        # The clock of the machine that found the run due may be ahead of this one's.
        remaining = 0 if record.question and journal.waits[record.question].answer else wake - time()
        if may_leave and remaining > self.limits.hold_seconds:
            if not record.question:
                record.question = journal.add_wait("timer", "A timer", strand, wake)
                self._writer.save_effect(record)
            raise Waiting
        end = monotonic() + remaining
        if remaining > 0 and record.request is not None:
            self._writer.commit()
        while (remaining := end - monotonic()) > 0:
            self.stopping.wait(min(remaining, _REFRESH_SECONDS))
            self.refresh(strand)
        journal.end_wait(record.question)


class CancellingClock(Clock):
    """For the replay that finds a cancelled run's undos. It goes only as far as the run had got."""

    def checkpoint(self, strand: Strand, entry: Entry, draws: int | None = None) -> None:
        has_got_past = strand.is_undoing or entry.status.startswith("success") or self._journal.got_further(strand)
        if strand.ticks > CHECKPOINTS_PAST_THE_END and not has_got_past:
            raise Cancelled
        super().checkpoint(strand, entry, draws)


@contextmanager
def standing_still(strand: Strand) -> Iterator[None]:
    """The block takes none of the time that the strand's deadlines allow."""
    before = strand.clock()
    try:
        yield
    finally:
        strand.held_seconds += strand.clock() - before
        strand.set_clock(before)


@contextmanager
def time_limit(strand: Strand, seconds: float, limit: str) -> Iterator[None]:
    """Sets a deadline for the block, which raises StepError when that passes. The error calls it `limit`."""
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
