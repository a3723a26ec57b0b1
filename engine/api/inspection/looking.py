"""Replays a stored run for a reader, with stand-ins for as many of its secrets as that can do without."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from engine.api.inspection.following import FollowedVariables, Wrapper
from engine.api.inspection.rows import Rows
from engine.api.inspection.secrecy import Tracker
from engine.collector import collector_paused
from engine.data.values import Value
from engine.errors import ProjectError, UsageError
from engine.project.model.definition import Definition
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.variables import Variables
from engine.runtime.journal.signals import DamagedRun, ReplayMismatch
from engine.runtime.log import Observer
from engine.runtime.runs.reload import how_to_give, masked_start, owner_of, real_secrets, reload_to_look
from engine.runtime.runs.replay import STOPPED_ANYWHERE, EndOfReplay, read_history, refuse_if_damaged, replay
from engine.runtime.runs.start import Plan, Start
from engine.store.codec import SecretChanged
from engine.store.database import Database
from engine.store.logs.exchanges import Exchanges
from engine.store.records import RELEASE, UNFINISHED, Entry, RunRecord
from engine.store.secrets.secrets import MASK, Secrets


class Visitor(Observer):
    """Follows one replay. All that it shows goes through `tracker.mask`. A hook raises EndOfReplay to stop all strands.

    `row` is the id of the step's row, or None if the log has none.
    """

    _reads_previews = False

    def __init__(self, look: Look) -> None:
        self.look = look
        self.tracker = look.tracker

    @property
    def has_enough(self) -> bool:
        """Whether what it has seen stands, also if the replay cannot go on from here."""
        return False

    def before_step(self, frame: Frame, step: Step, row: int | None) -> None: ...

    def after_step(self, frame: Frame, step: Step, row: int | None) -> None: ...


V = TypeVar("V", bound=Visitor)


class SecretNeeded(UsageError):
    """The replay would be wrong without the value that a secret had."""


@contextmanager
def looking(
    database: Database,
    run: RunRecord,
    new_visitor: Callable[[Look], V],
    given: Mapping[str, Value] | None = None,
    *,
    previews: bool = True,
) -> Iterator[V]:
    """Gives the visitor after its replay. A replay that needs a real secret begins again, with a new visitor.

    `given` are values for secrets. Raises SecretNeeded and DamagedRun.
    """
    # A look changes nothing, so the rows are searched for damage only when the replay has not gone as the log says.
    try:
        with _replayed(database, run, new_visitor, given, previews=previews) as visitor:
            if not visitor.look.has_followed_log:
                refuse_if_damaged(database, run)
            yield visitor
    except DamagedRun:
        raise
    except Exception:
        refuse_if_damaged(database, run)
        raise


@contextmanager
def _replayed(
    database: Database,
    run: RunRecord,
    new_visitor: Callable[[Look], V],
    given: Mapping[str, Value] | None,
    *,
    previews: bool,
) -> Iterator[V]:
    real: dict[str, str] = {}
    at_hand = real_secrets(database, run, given) if given else None
    reworded: int | None = None
    while True:
        with collector_paused():
            look = Look(database, run, real, reworded)
        try:
            visitor = new_visitor(look)
            look.replay(visitor, previews=previews)
            if reworded is None and (reworded := look.first_reworded()):
                continue
            if look.wanted:
                at_hand = real_secrets(database, run, {}) if at_hand is None else at_hand
                if more := {name: at_hand[name] for name in look.wanted if name in at_hand}:
                    real |= more
                    continue
                if not visitor.has_enough:
                    raise look.refusal()
            yield visitor
            return
        finally:
            look.tracker.close()


class Look:
    """One replay. Afterwards, `wanted` has the secrets that it lacked, and `departure` says why it ended early."""

    plan: Plan
    # The run's own variables, as opposed to those of a branch.
    variables: FollowedVariables

    def __init__(self, database: Database, run: RunRecord, real: Mapping[str, str], reworded: int | None) -> None:
        """`real` has the secrets that get no stand-in. `reworded` is what an earlier look's `first_reworded` gave."""
        self.run = run
        self._database = database
        self._real = real
        self._history = read_history(database, run)
        self._replayed = {entry.id: entry for entry in self._history.entries}
        self.rows = Rows(run, self._history.entries)
        self._reworded = reworded
        self._older = [one for one in self._history.effects if one.release < RELEASE and one.state == "finished"]
        for effect in self._older if reworded else ():
            # A read of an older release answers a request that is worded otherwise today, and so must these.
            effect.writes = 0
        self.tracker = Tracker(Exchanges(database, run).tokens)
        self.wanted: set[str] = set()
        self.departure: str | None = None
        # The first step that gave another value or request than it did, although no secret can be the reason.
        self.difference: int | None = None
        # The latest step that began, and the frame in which the run's own chain last was.
        self.last_row: int | None = None
        self.last_frame: Frame | None = None
        self._is_over = self._has_changed_secret = False
        self._begun: set[int] = set()

    def replay(self, visitor: Visitor, *, previews: bool) -> None:
        self._visitor, database, run = visitor, self._database, self.run
        try:
            plan = reload_to_look(database, run, self._real, Wrapper(self.tracker))
        except SecretChanged as changed:
            raise self._changed([changed.variable]) from None
        except ProjectError as error:
            # The text of a secret may also have been that of a setting, in which a stand-in does not fit.
            self.wanted = masked_start(database, run).secrets.keys() - self._real.keys()
            if not self.wanted:
                raise UsageError(f"the run {run.id} has a copy of its project that does not load: {error}") from None
            return
        self.plan, look = plan, self

        class FollowedStart(Start):
            def variables(self, definition: Definition, secrets: Secrets) -> Variables:
                look.variables = FollowedVariables(super().variables(definition, secrets), look.tracker)
                look.tracker.begin(secrets, look.variables)
                return look.variables

        followed, hooks = plan._replace(start=FollowedStart(*plan.start)), (self._before_step, self._after_step)
        try:
            ended = replay(database, run, followed, *hooks, history=self._history, observer=visitor, previews=previews)
        except DamagedRun:
            raise
        except ReplayMismatch as mismatch:
            self._depart(mismatch.reason)
        else:
            if ended.status != run.status and run.status not in STOPPED_ANYWHERE:
                self._depart("today's Studiolo does not take the path that the journal holds")
            elif self._needs_same_steps and not self._is_over and run.status not in STOPPED_ANYWHERE:
                self._has_changed_secret = len(self._begun) < len(self.rows.steps)
        self.wanted = self._owners(self.tracker.needed) or self.wanted
        if self._has_changed_secret and not self.wanted:
            raise self._changed(self._owners(self.tracker.computed))

    @property
    def has_followed_log(self) -> bool:
        is_complete = self._is_over or len(self._begun) == len(self.rows.steps)
        return is_complete and self.departure is None and self.difference is None

    def first_reworded(self) -> int | None:
        """The step at which the replay ended, because today's code words its write otherwise than an older release.

        A resume would ask about that write. A look takes the answer that the run got, and says so.
        """
        return next((self.rows.step_for(one.entry) for one in self._older if one.state == "discarded"), None)

    def may_set(self, name: str) -> bool:
        """Whether the project declares this global, or sets it anywhere."""
        definition = self.plan.definition
        return any(name.lower() in one.facts.times_written for one in definition.with_includes())

    def _owners(self, secrets: Iterable[str]) -> set[str]:
        return {owner_of(name, self.plan.start) for name in secrets}

    def _depart(self, reason: str) -> None:
        if self._is_over or self.tracker.needed:
            return
        self.departure, stand_ins = reason, self.plan.secrets.stand_ins
        # A step may read a secret in other ways than a script does, such as for the dialect of a database.
        suspects = self.tracker.in_connections.intersection(stand_ins) or self.tracker.used.intersection(stand_ins)
        if suspects or not any(effect.release < RELEASE for effect in self._history.effects):
            self.wanted = self._owners(suspects or stand_ins)
        if not self.wanted and self._real:
            raise self._changed(self._real)

    def _before_step(self, frame: Frame, step: Step, row: int | None) -> None:
        self._stop_if_over()
        if row is not None:
            self.tracker.return_to(self.rows.step_around(row))
        if row is None or self._has_strayed(step, row):
            self._note_difference(row or self.last_row)
        self.last_row = row or self.last_row
        if frame.depth == 0 and frame.variables is self.variables:
            self.last_frame = frame
        self._visit(self._visitor.before_step, frame, step, row)
        self.tracker.begin_step(frame, row)

    def _has_strayed(self, step: Step, row: int) -> bool:
        """Whether the log has another step in this place, or one just before it that the replay has left out."""
        self._begun.add(row)
        before, line = self.rows.step_before[row], self.rows.by_id[row].detail.get("line")
        return self._needs_same_steps and (line != step.position.line or not (before is None or before in self._begun))

    @property
    def _needs_same_steps(self) -> bool:
        """A resume may have taken other files or another way, and left rows behind."""
        return bool(self.tracker.computed) and self.run.epoch == 1

    def _after_step(self, frame: Frame, step: Step, row: int | None) -> None:
        self._stop_if_over()
        self.tracker.return_to(row)
        if row is not None and _differ(self.rows.by_id[row], self._replayed[row]):
            self._note_difference(row)
        if row == self._reworded:
            self.difference = self.difference or row
        self.tracker.end_step(frame)
        self._visit(self._visitor.after_step, frame, step, row)

    def _visit(self, hook: Callable[..., None], *arguments: object) -> None:
        try:
            hook(*arguments)
        except EndOfReplay:
            self._is_over = True
            raise

    def _stop_if_over(self) -> None:
        if self._is_over or (self.tracker.computed and self.tracker.needed):
            raise EndOfReplay

    def _note_difference(self, row: int | None) -> None:
        """The log is the second line of defence, and the only one against a secret that has changed."""
        if self.difference is not None or row is None:
            return
        tracker = self.tracker
        self.wanted = self._owners(tracker.used.intersection(self.plan.secrets.stand_ins))
        if self.wanted or tracker.computed:
            self._is_over, self._has_changed_secret = True, not self.wanted
            raise EndOfReplay
        self.difference = row

    def refusal(self) -> SecretNeeded:
        names, sources = sorted(self.wanted), masked_start(self._database, self.run).secrets
        is_certain = bool(self.tracker.needed)
        reason = "computed with" if is_certain else "cannot be replayed without"
        listed = (" and " if is_certain else " or ").join(f'"{name}"' for name in names)
        advice = "; ".join(how_to_give(name, sources[name]) for name in names)
        return SecretNeeded(f"the run {self.run.id} {reason} the secret {listed}, which has no value here; {advice}")

    def _changed(self, names: Iterable[str]) -> SecretNeeded:
        first, *_ = ordered = sorted(names)
        listed = " or ".join(f'"{name}"' for name in ordered)
        problem = f"the run {self.run.id} goes another way than it did, so the secret {listed} may have changed"
        return SecretNeeded(f"{problem}; give the old value with --set {first}=...")


def _differ(stored: Entry, replayed: Entry) -> bool:
    """Only short, plain values are compared: where a preview is cut depends on the length of a secret in it."""
    if stored.status in (*UNFINISHED, "cancelled"):
        return False
    was, now = stored.detail.get("output"), replayed.detail.get("output")
    return stored.status != replayed.status or (_is_plain(now) and _is_plain(was) and was != now)


def _is_plain(output: Value) -> bool:
    return isinstance(output, int) or (isinstance(output, str) and "…" not in output and MASK not in output)
