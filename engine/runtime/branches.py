"""Runs tasks side by side, each on a copy of the globals, so that the outcome does not depend on their timing."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from engine.data import Value
from engine.errors import StepError
from engine.runtime.signals import Cancelled, Interrupted, TimedOut, Waiting

if TYPE_CHECKING:
    from engine.runtime.frames import Activation, Frame
    from engine.runtime.strand import Strand
    from engine.store.records import Entry

_FORK = "fork"
_JOIN = "join"
# When branches end in different ways, the first of these decides. Anything else, such as a store error, comes first.
_PRECEDENCE = (Cancelled, Interrupted, Waiting, TimedOut, StepError)

Task = Callable[["Frame"], Value]


class Outcome(NamedTuple):
    """How a branch or a called chain ended."""

    value: Value = None
    error: StepError | None = None

    @property
    def status(self) -> str:
        return "error" if self.error else "success"


def most_urgent(raised: Sequence[BaseException]) -> BaseException:
    return min(raised, key=lambda one: next((n for n, kind in enumerate(_PRECEDENCE) if isinstance(one, kind)), -1))


def fork(frame: Frame, entry: Entry, count: int) -> Callable[[int], Strand]:
    """Journal that the strand forks here. Gives the maker of the branches' strands."""
    strand, journal, slot = frame.strand, frame.run.journal, frame.strand.slot
    journal.note(strand, entry, _FORK, None, count)
    name = strand.name_write(_FORK.encode())

    def make(index: int) -> Strand:
        branch = strand.branch(slot, index, name)
        journal.look_ahead(branch)
        return branch

    return make


def run_branches(frame: Frame, entry: Entry, tasks: Sequence[Task], concurrency: int, *, fail: bool) -> list[Outcome]:
    """With `fail`, a failure keeps further tasks from starting, and is raised once the started ones have ended."""
    if len(tasks) == 1:
        return [_run_alone(frame, tasks[0], fail)]
    return _Branches(frame, entry, tasks, concurrency, fail).run()


def _run_alone(frame: Frame, task: Task, fail: bool) -> Outcome:
    branch = frame.branch(frame.strand)
    try:
        value = task(branch)
    except StepError as error:
        if fail:
            raise
        return Outcome(error=error)
    frame.variables.apply(branch.variables.changes())
    return Outcome(value)


class _Branches:
    def __init__(self, frame: Frame, entry: Entry, tasks: Sequence[Task], concurrency: int, fail: bool) -> None:
        self._frame = frame
        self._entry = entry
        self._tasks = tasks
        self._concurrency = concurrency
        self._fail = fail
        # A task that an earlier owner started may have left an effect in doubt, so it starts again in any case.
        self._due = max(concurrency, frame.run.journal.branches_started(frame.strand))
        self._make_strand = fork(frame, entry, len(tasks))
        self._lock = threading.Lock()
        self._started = 0
        self._stopped = False
        self._clock = 0.0
        self._outcomes: dict[int, Outcome] = {}
        self._changes: dict[int, dict[str, Value]] = {}
        self._raised: dict[int, BaseException] = {}
        self._activations: list[Activation] = []
        # How many tasks start before a failure stops the rest is a matter of timing, so it is journaled.
        joined = frame.run.journal.peek(frame.strand)
        self._recorded: int | None = frame.run.journal.value(joined) if joined and joined.kind == _JOIN else None
        self._has_ended_before = joined is not None or frame.strand.has_ended_before

    def run(self) -> list[Outcome]:
        frame = self._frame
        threads = [frame.run.start_thread(self._work) for _ in range(min(self._concurrency, len(self._tasks)) - 1)]
        self._work()
        for thread in filter(None, threads):
            thread.join()
        frame.strand.set_clock(max(frame.strand.clock(), self._clock))
        for activation in self._activations:
            frame.operation.merge(activation)
        raised = [self._raised[index] for index in sorted(self._raised)]
        decisive = most_urgent(raised) if raised else None
        if decisive is not None and not isinstance(decisive, StepError | TimedOut):
            raise decisive
        for index in sorted(self._changes):
            frame.variables.apply(self._changes[index])
        if decisive is None:
            return [self._outcomes[index] for index in range(len(self._tasks))]
        frame.run.journal.note(frame.strand, self._entry, _JOIN, self._started)
        errors = [one.error if isinstance(one, TimedOut) else one for one in raised]
        first = decisive.error if isinstance(decisive, TimedOut) else decisive
        first.causes = [cause for error in errors if isinstance(error, StepError) for cause in error.causes]
        first.outcome_unknown = any(isinstance(error, StepError) and error.outcome_unknown for error in errors)
        raise decisive

    def _next(self) -> tuple[int, Frame] | None:
        with self._lock:
            index = self._started
            if index >= (len(self._tasks) if self._recorded is None else self._recorded):
                return None
            if self._stopped and self._recorded is None and index >= self._due:
                return None
            self._started += 1
            strand = self._make_strand(index)
            strand.deadlines = list(self._frame.strand.deadlines)
            strand.has_ended_before = self._has_ended_before
            branch = self._frame.branch(strand)
            self._activations.append(branch.operation)
            return index, branch

    def _work(self) -> None:
        while started := self._next():
            index, branch = started
            try:
                self._outcomes[index] = Outcome(self._tasks[index](branch))
                self._changes[index] = branch.variables.changes()
            except BaseException as raised:
                if isinstance(raised, StepError) and not self._fail:
                    self._outcomes[index] = Outcome(error=raised)
                else:
                    self._raised[index], self._stopped = raised, True
                if isinstance(raised, KeyboardInterrupt):
                    raise
            with self._lock:
                self._clock = max(self._clock, branch.strand.clock())
                self._frame.strand.doubts += branch.strand.doubts
