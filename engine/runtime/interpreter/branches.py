"""Runs tasks side by side, each on a copy of the globals, with the result of running them in order."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from engine.data.values import Value
from engine.errors import StepError
from engine.project.checks.flow import is_per_step
from engine.runtime.interpreter.frames import Activation, Frame
from engine.runtime.journal.attempts import Attempts
from engine.runtime.journal.signals import Cancelled, InDoubt, Interrupted, TimedOut, Waiting
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.undos import LeftUndo
from engine.runtime.journal.world import Gap
from engine.store.records import Entry

_FORK = "fork"
_JOIN = "join"
# When branches end in different ways, the first of these decides. Anything else, such as a store error, comes first.
_PRECEDENCE = (Cancelled, Interrupted, Waiting, TimedOut, StepError)

# Runs the task with this index. A loop may have too many to keep a function for each.
Tasks = Callable[[int, Frame], Value]


class Outcome(NamedTuple):
    """How a branch or a called chain ended."""

    value: Value = None
    error: StepError | None = None
    # Why the value is not known, if it is not.
    gap: Gap | None = None
    # The failure of the chain's last operation, which had no `on_failure`.
    unhandled: StepError | None = None

    @property
    def status(self) -> str:
        return "error" if self.error else "success"


def most_urgent(raised: Sequence[BaseException]) -> BaseException:
    return min(raised, key=lambda one: next((n for n, kind in enumerate(_PRECEDENCE) if isinstance(one, kind)), -1))


def fork(frame: Frame, entry: Entry, count: int, kind: str = _FORK) -> Callable[[int], Strand]:
    """Journal that the strand forks here. Gives the maker of the branches' strands."""
    strand, journal, slot = frame.strand, frame.run.journal, frame.strand.slot
    journal.note(strand, entry, kind, None, count)
    name = strand.name_write(_FORK.encode())

    def make(index: int) -> Strand:
        branch = strand.branch(slot, index, name)
        journal.look_ahead(branch)
        return branch

    return make


def run_branches(
    frame: Frame, entry: Entry, tasks: Tasks, count: int, concurrency: int, *, fail: bool, advice: str
) -> list[Outcome]:
    """With `fail`, a failure keeps further tasks from starting, and is raised once the started ones have ended.

    With a `concurrency` of 1 each task sees the changes of those before it. `advice` says how a user asks for that.
    """
    if count == 1:
        return [_run_alone(frame, tasks, fail)]
    outcomes = _Branches(frame, entry, tasks, count, concurrency, fail).run(advice)
    if frame.run.amendments:
        frame.run.amendments.reach(frame)
    return outcomes


def _run_alone(frame: Frame, tasks: Tasks, fail: bool) -> Outcome:
    branch = frame.branch(frame.strand)
    try:
        value = tasks(0, branch)
    except StepError as error:
        if fail:
            raise
        return _failed(error)
    finally:
        _close(branch)
        frame.variables.note_reads(branch.variables.reads())
        if frame.run.amendments:
            frame.run.amendments.join(frame, frame.strand)
    frame.variables.apply(branch.variables.changes())
    return Outcome(value)


def _close(branch: Frame) -> None:
    """Break the reference cycles, which would keep the frame's values in memory until a garbage collection."""
    branch.variables.system = branch.last_failure = branch.unseen = None


def _failed(error: StepError) -> Outcome:
    # A traceback would keep all of the branch's values in memory.
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return Outcome(error=error)


class _Ended(NamedTuple):
    """What a branch leaves to the strand that it forked from. `changes` is empty if it failed.

    `differing` names the changed globals that a later branch must not have read. A loop may have many branches, so
    `strand` and `operation` are kept only if they have something to pass on.
    """

    strand: Strand | None
    operation: Activation | None
    reads: Collection[str]
    changes: dict[str, Value]
    differing: Sequence[str]
    clock: float
    has_waited: bool

    @property
    def undos(self) -> list[LeftUndo]:
        return self.strand.undos if self.strand else []


class _Branches:
    def __init__(self, frame: Frame, entry: Entry, tasks: Tasks, count: int, concurrency: int, fail: bool) -> None:
        self._frame = frame
        self._entry = entry
        self._tasks, self._count = tasks, count
        self._concurrency = concurrency
        self._fail = fail
        # A task that an earlier owner started may have left an effect in doubt, so it starts again in any case.
        self._due = frame.run.journal.branches_started(frame.strand)
        self._amendments = frame.run.amendments
        if self._amendments:
            self._due = max(self._due, self._amendments.branches_due(frame.strand))
        if frame.run.is_cancelling:
            # Each task that had begun may have left an undo. The others stop at their first step.
            self._due = count
        self._make_strand = fork(frame, entry, count)
        self._lock = threading.Lock()
        self._started = 0
        self._stopped = False
        self._outcomes: dict[int, Outcome] = {}
        self._ended: dict[int, _Ended] = {}
        self._raised: dict[int, BaseException] = {}
        # For each global, the last in order of the ended tasks that changed it, and its spelling there.
        self._last_change: dict[str, tuple[int, str]] = {}
        # Most tasks of a loop read and change the same names, so one copy serves them all.
        self._names: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._blanks: dict[tuple[str, ...], dict[str, Value]] = {}
        # How many tasks start before a failure stops the rest is a matter of timing, so it is journaled.
        joined = frame.run.journal.peek(frame.strand)
        self._recorded: int | None = frame.run.journal.value(joined) if joined and joined.kind == _JOIN else None
        self._has_ended_before = joined is not None or frame.strand.has_ended_before

    def run(self, advice: str) -> list[Outcome]:
        frame = self._frame
        if self._run_in_sequence():
            self._run_at_once()
        raised = [self._raised[index] for index in sorted(self._raised)]
        decisive = most_urgent(raised) if raised else None
        if decisive is not None and not isinstance(decisive, StepError | TimedOut):
            frame.strand.undos += [undo for _, ended in sorted(self._ended.items()) for undo in ended.undos]
            raise decisive
        clash = self._merge()
        if decisive is None:
            if clash:
                reason = "so running them at once would lose a change or miss one"
                message = f'one branch changes the global "{clash}" and a later one reads it, {reason}; {advice}'
                raise StepError(message, retryable=False)
            return [self._outcomes[index] for index in range(self._count)]
        frame.run.journal.note(frame.strand, self._entry, _JOIN, self._started)
        errors = [one.error if isinstance(one, TimedOut) else one for one in raised]
        first = decisive.error if isinstance(decisive, TimedOut) else decisive
        first.causes = [cause for error in errors if isinstance(error, StepError) for cause in error.causes]
        first.outcome_unknown = any(isinstance(error, StepError) and error.outcome_unknown for error in errors)
        raise decisive

    def _run_in_sequence(self) -> bool:
        """Gives whether the remaining tasks may start.

        Tasks also run in sequence while an earlier attempt's writes are unmatched, because those match in order.
        """
        attempts = self._frame.strand.attempts
        while self._concurrency == 1 or attempts.has_leftovers:
            if not (started := self._next(attempts)):
                return False
            self._run_task(*started, in_sequence=True)
            if not isinstance(self._raised.get(started[0]), StepError | TimedOut | None):
                return False
            self._merge()
        return True

    def _run_at_once(self) -> None:
        if not self._stopped:
            self._due = max(self._due, self._started + self._concurrency)
        count = min(self._concurrency, self._count - self._started)
        threads = [self._frame.run.threads.start(self._work) for _ in range(count - 1)]
        self._work()
        for thread in filter(None, threads):
            thread.join()

    def _merge(self) -> str | None:
        """Take in what the ended tasks have left, in order. Gives a global that one of them read too early."""
        frame, strand, changed, clash = self._frame, self._frame.strand, dict[str, str](), None
        failed_calls, state_read = dict(strand.attempts.failed_calls), dict[object, Value]()
        if any(ended.has_waited for ended in self._ended.values()):
            self._leave_out_waiting()
        for _, (branch, operation, reads, changes, differing, clock, _) in sorted(self._ended.items()):
            strand.set_clock(max(strand.clock(), clock))
            if branch:
                self._join(branch, failed_calls)
                for key, read in branch.state_read.maps[0].items():
                    # Which of two branches saw a key last is a matter of timing.
                    state_read[key] = None if key in state_read else read
            if operation:
                frame.operation.merge(operation)
            frame.variables.note_reads(reads)
            clash = clash or next((changed[key] for key in sorted(changed.keys() & reads)), None)
            changed |= {name.lower(): name for name in differing}
            frame.variables.apply(changes)
        strand.state_read.update(state_read)
        self._ended.clear()
        self._last_change.clear()
        return clash

    def _join(self, branch: Strand, failed_calls: dict[bytes, Any]) -> None:
        strand = self._frame.strand
        if self._amendments:
            self._amendments.join(self._frame, branch)
        strand.unseen |= branch.unseen
        strand.undos += branch.undos
        if branch.undone is not strand.undone:
            strand.undone = strand.undone | branch.undone
        if branch.attempts is not strand.attempts:
            strand.attempts.join(branch.attempts, failed_calls)

    def _leave_out_waiting(self) -> None:
        """The strand's clock has gone on while those of its branches stood still."""
        strand, worked = self._frame.strand, max(ended.clock for ended in self._ended.values())
        strand.held_seconds += max(strand.clock() - worked, 0)
        strand.set_clock(worked)

    def _next(self, attempts: Attempts | None = None) -> tuple[int, Frame] | None:
        """A task that runs in sequence shares the `attempts` of the strand that it forks from."""
        with self._lock:
            index, outer = self._started, self._frame.strand
            if index >= (self._count if self._recorded is None else self._recorded):
                return None
            if self._stopped and self._recorded is None and index >= self._due:
                return None
            self._started += 1
            strand = self._make_strand(index)
            strand.deadlines = list(outer.deadlines)
            strand.has_ended_before = self._has_ended_before
            strand.was_followed |= attempts is not None and index + 1 < self._due
            strand.attempts = attempts or Attempts(outer.attempts)
            return index, self._frame.branch(strand, notes_reads=attempts is None)

    def _work(self) -> None:
        held_seconds = 0.0
        while started := self._next():
            strand = started[1].strand
            if held_seconds:
                strand.set_clock(strand.clock() - held_seconds)
            self._run_task(*started, in_sequence=False)
            held_seconds += strand.held_seconds

    def _run_task(self, index: int, branch: Frame, *, in_sequence: bool) -> None:
        changes = {}
        try:
            if self._amendments:
                self._amendments.begin_branch(branch)
            self._outcomes[index] = Outcome(self._tasks(index, branch))
            changes = branch.variables.changes()
        except BaseException as raised:
            if isinstance(raised, StepError) and not self._fail:
                self._outcomes[index] = _failed(raised)
            else:
                lets_next_start = isinstance(raised, Waiting) and not (in_sequence or isinstance(raised, InDoubt))
                # A traceback would keep all of the branch's values in memory.
                self._raised[index] = raised.with_traceback(None) if lets_next_start else raised
                self._stopped |= not lets_next_start
            if isinstance(raised, KeyboardInterrupt):
                raise
        _close(branch)
        carried = {} if in_sequence else {name: value for name, value in changes.items() if not is_per_step(name)}
        differing, strand, reads = self._frame.variables.differing(carried), branch.strand, branch.variables.reads()
        left = (strand if strand.leaves_something else None, None if branch.operation.is_blank else branch.operation)
        with self._lock:
            read, unequal = self._shared(tuple(reads)), self._shared(tuple(differing))
            self._ended[index] = _Ended(*left, read, changes, unequal, strand.clock(), strand.held_seconds > 0)
            self._drop_overwritten(index)

    def _drop_overwritten(self, index: int) -> None:
        """Saves memory: only each global's last value is kept. The names stay, as they fix the globals' order."""
        for name in self._ended[index].changes:
            this = (index, name)
            other = self._last_change.setdefault(name.lower(), this)
            if other != this:
                (earlier, spelling), self._last_change[name.lower()] = sorted((this, other))
                changes = self._ended[earlier].changes
                if not isinstance(changes[spelling], Gap):
                    changes[spelling] = None
                if all(value is None for value in changes.values()):
                    blank = self._blanks.setdefault(tuple(changes), changes)
                    self._ended[earlier] = self._ended[earlier]._replace(changes=blank)

    def _shared(self, names: tuple[str, ...]) -> tuple[str, ...]:
        return self._names.setdefault(names, names)
