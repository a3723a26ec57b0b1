"""Replays a journal without touching anything, to find the points from which an amendment is to apply.

Branches run in sequence here, so "before" has one meaning: a branch comes before its later siblings, and a call that
does not wait comes before what its caller does next.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from copy import copy, deepcopy
from typing import Any, NoReturn

from engine.errors import Cause
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.interpreter import step_label
from engine.runtime.journal.amendments import Amendments, Point, fork_key
from engine.runtime.journal.strand import Amendment, Strand, fork_of, forks_to
from engine.runtime.journal.world import Site
from engine.runtime.log import Observer
from engine.runtime.runs.assembly import History
from engine.runtime.runs.execution import Run
from engine.runtime.runs.replay import EndOfReplay, Follower, follow
from engine.runtime.runs.start import Plan
from engine.store.database import Database
from engine.store.records import Entry, RunRecord, Undo


class Rehearsal(Follower, Amendments, Observer):
    """Follows every event, and stops each strand where its journal and its log end.

    It has to come to the strands in `wanted`, whatever happens to their siblings. `causes` are those of a failure
    that a resume goes back to. A write at one of the `pinned` places must be asked for as it was the first time.
    """

    def __init__(
        self,
        plan: Plan,
        history: History,
        wanted: Collection[str] = (),
        causes: Collection[Cause] = (),
        pinned: Collection[tuple[str, int]] = (),
    ) -> None:
        Follower.__init__(self, history.entries)
        Amendments.__init__(self, plan.start.amendments)
        # For each strand that has not come to its end: where it goes on, and the amendments that it has by then.
        self.frontier: dict[str, tuple[Point, tuple[int, ...]]] = {}
        # The stored rows that it has come to, in order, each as the replay has left it.
        self.rows: dict[int, Entry] = {}
        self.applied: set[int] = set()
        self.is_over = False
        self._plan, self._history = plan, history
        self._pinned = {*pinned, *((one.strand, one.slot) for one in history.effects if one.state == "started")}
        self._failures = {(cause.strand, cause.slot) for cause in causes if cause.until == cause.slot}
        self._failed: set[str] = set()
        self._due: Counter[str] = Counter()
        for parent, slot, index in (fork for strand in wanted for fork in forks_to(strand)):
            self._due[fork_key(parent, slot)] = max(self._due[fork_key(parent, slot)], index + 1)
        self._begun: Counter[str] = Counter()
        self._latest: dict[str, tuple[Point, tuple[int, ...]]] = {}
        # The same without sections, which a step may open to log a failure that it has already decided on.
        self._deciding: dict[str, tuple[Point, tuple[int, ...]]] = {}
        self._labels: dict[str, Counter[str]] = {}
        self._last_rows = {entry.strand: entry.id for entry in history.entries if entry.type == "step"}

    def run(self, database: Database, run: RunRecord) -> Run:
        """Raises ReplayMismatch. It works on copies, so the plan and the history can still be used for real."""
        plan, history = self._plan.for_another_replay(), self._history
        effects = [copy(effect) for effect in history.effects]
        for effect in effects:
            effect.clock, effect.state = 0.0, "discarded" if effect.state == "set_aside" else effect.state
        history = History(effects, history.waits, [copy(entry) for entry in history.entries])
        # A fork of a cancelled run goes on, and is not undone.
        run = run._replace(undo=min(run.undo, Undo.POSSIBLE))
        return follow(database, run, plan, history, self, self, amendments=self)

    def anchored(self, amendment: Amendment, index: int) -> Amendment:
        """The amendment with a point on each strand that would go on without it."""
        amendment = deepcopy(amendment)
        for strand, (point, applied) in self.frontier.items():
            if index not in applied:
                self.add_point(amendment, strand, point)
        return amendment

    def add_point(self, amendment: Amendment, strand: str, point: Point) -> None:
        """The branches that have not begun beside this strand get the amendment from their start."""
        amendment["points"][strand] = list(point)
        for key in (fork_key(parent, slot) for parent, slot, _ in forks_to(strand)):
            if begun := self._begun[key]:
                amendment["branches"][key] = min(begun, amendment["branches"].get(key, begun))

    def latest(self, strand: str) -> Point:
        return self._latest[strand][0]

    def stop(self, strand: Strand, slot: int) -> NoReturn:
        point, applied = self._latest[strand.key]
        if (strand.key, slot) in self._pinned and slot < strand.slot:
            point = Point(slot + 1)
        elif point.slot < slot:
            point = Point(slot)
        self.frontier.setdefault(strand.key, (point, applied))
        raise EndOfReplay

    def reach(self, frame: Any, label: str = "") -> None:
        if self.is_over:
            raise EndOfReplay
        super().reach(frame, label)
        strand = frame.strand
        self.applied.update(strand.amended)
        is_first = strand.key not in self._latest or self.latest(strand.key).slot != strand.slot
        if is_first:
            self._labels[strand.key] = Counter()
        elif not label:
            return
        self._labels[strand.key][label] += 1
        self._latest[strand.key] = Point(strand.slot, label, self._labels[strand.key][label]), strand.amended
        if is_first or not label.startswith("section "):
            self._deciding[strand.key] = self._latest[strand.key]

    def note_failure(self, strand: Strand) -> None:
        if (strand.key, strand.slot) in self._failures and strand.key not in self.frontier:
            self.frontier[strand.key] = self._deciding[strand.key]
            self._failed.add(strand.key)

    def branches_due(self, strand: Strand) -> int:
        return max(super().branches_due(strand), self._due[fork_key(strand.key, strand.slot)])

    def begin_branch(self, frame: Any) -> None:
        super().begin_branch(frame)
        parent, slot, index = fork_of(frame.strand.key)
        self._begun[fork_key(parent, slot)] = index + 1

    def is_past_the_log(self, strand: Strand, entry: Entry) -> bool:
        last = self._last_rows.get(strand.key)
        # Edited files may have a new step before the last that the log has.
        return not self.is_stored(entry) and (last is None or last in self.rows)

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        # The failure was handled, so it is not the one that ended the run.
        if entry.status == "success_with_warning" and frame.strand.key in self._failed:
            self._failed.remove(frame.strand.key)
            del self.frontier[frame.strand.key]

    def entry(self, entry: Entry) -> None:
        if self.is_stored(entry) and not self.is_over:
            self.rows.setdefault(entry.id, entry)

    def known(self, entry: Entry) -> None:
        self.entry(entry)


class ToRow(Rehearsal):
    """Ends just before a row of the log, or with `after` just after the first effect in it. `point` is that place."""

    def __init__(self, plan: Plan, history: History, row: Entry, *, after: bool, has_stopped: bool) -> None:
        super().__init__(plan, history, [row.strand])
        self.point: Point | None = None
        # The outermost step around the row that has a `retry`, or the model call if the row is one of its attempts.
        self.retried: int | None = row.parent if after else None
        self._row, self._after, self._has_stopped = row, after, has_stopped
        self._way = {row.strand, *(parent for parent, _, _ in forks_to(row.strand))}
        self._retries: list[Entry] = []
        # By label, the latest point with it on the row's strand, and how many rows came before that.
        self._points_before: dict[str, tuple[Point, int]] = {}

    def may_stop(self, strand: str) -> bool:
        return self._has_stopped and strand not in self._way

    def reach(self, frame: Any, label: str = "") -> None:
        super().reach(frame, label)
        if frame.strand.key == self._row.strand:
            self._points_before[label] = self.latest(self._row.strand), len(self.rows)
            if self._after and self._row.id in self.rows:
                self._end(self.latest(self._row.strand), len(self.rows))

    def before_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        if entry.id == self._row.id:
            # The point lies before the step's `if`, which new values may decide otherwise.
            self._end(*self._points_before[step_label(frame, step)])
        if step.options.retry:
            self._retries.append(entry)
        super().before_step(frame, step, entry)

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        if entry in self._retries:
            self._retries.remove(entry)

    def entry(self, entry: Entry) -> None:
        if entry.id == self._row.id and entry.type != "step" and not (self._after or self.is_over):
            self._end(self.latest(entry.strand), len(self.rows))
        super().entry(entry)

    def _end(self, point: Point, rows: int) -> NoReturn:
        self.point, self.is_over = point, True
        self.rows = dict(list(self.rows.items())[:rows])
        self.retried = next((one.id for one in self._retries if one.strand in self._way), self.retried)
        raise EndOfReplay


class ToPoint(Rehearsal):
    """Ends at a point, if it comes to it. Only the `unfinished` strands are expected to stop before that."""

    def __init__(self, plan: Plan, history: History, strand: str, point: Point, unfinished: Collection[str]) -> None:
        super().__init__(plan, history, [strand])
        # The first step that asks for an effect which the kept journal does not have.
        self.stray: Site | None = None
        self._goal, self._unfinished = (strand, point), unfinished

    def may_stop(self, strand: str) -> bool:
        return strand in self._unfinished

    def reach(self, frame: Any, label: str = "") -> None:
        super().reach(frame, label)
        if (frame.strand.key, self.latest(frame.strand.key)) == self._goal and not self.stray:
            self.is_over = True
            raise EndOfReplay

    def ask(self, strand: Strand, site: Site) -> NoReturn:
        self.stray = self.stray or (None if self.may_stop(strand.key) else site)
        super().ask(strand, site)
