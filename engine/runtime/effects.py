"""The effect function: the one way in which a run touches the world, or learns anything that varies.

An effect recorded as finished never runs again. One that began and has no recorded end runs again only if that is
harmless, or a person says so.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from engine.data import Value
from engine.errors import StepError
from engine.runtime.signals import ReplayMismatch, Waiting
from engine.store.codec import encode

if TYPE_CHECKING:
    from engine.project.steps import Step
    from engine.runtime.frames import Frame
    from engine.store.database import Statements
    from engine.store.records import EffectRecord, Entry, Question


class EffectKind:
    """A kind of effect, and how its requests and outcomes read in messages and in project tests.

    `reach` is "world" for what is committed before and after it runs, "store" for a change made in the journal's
    own commit, and "process" for a look at something at hand, such as the clock.
    """

    # An answer for a project test, shown when one is missing.
    example: Value = {}  # noqa: RUF012
    # False if `perform` is harmless in a project test, which then calls it.
    needs_answer = True

    def __init__(self, name: str, reach: Literal["world", "store", "process"] = "world") -> None:
        self.name = name
        self.reach = reach

    def summary(self, request: Value) -> str:
        """One line for a person, such as the method and address."""
        return self.name

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The part of a request that a project test records and compares. `prompts` asks for their wording too."""
        return request

    def to_answer(self, request: Value, outcome: Value) -> Value:
        """An outcome as a project test writes it."""
        return outcome

    def from_answer(self, request: Value, answer: Value) -> Value:
        """The outcome for an answer in a project test. Raises ValueError if the answer has the wrong shape."""
        return answer


class Effect(NamedTuple):
    kind: EffectKind
    request: Value
    # Takes the open transaction if the kind's reach is "store", and nothing otherwise.
    perform: Callable[..., Value]
    repeatable: bool
    writes: bool
    read: Callable[[Value], Value] | None


class AlreadyDone(Exception):
    """A World raises this for a write that a person says has happened. Its value is null, without `read`."""


class World:
    """Where effects happen. A project test puts its answers here instead."""

    def perform(self, effect: Effect, frame: Frame, step: Step, act: Callable[[], Value]) -> Value:
        return act()


def run_effect(effect: Effect, frame: Frame, step: Step, entry: Entry) -> Value:
    run, strand = frame.run, frame.strand
    run.checkpoint(strand, entry)
    request, slot = encode(effect.request, run.secrets), strand.slot
    try:
        record, is_new = run.journal.open(
            strand, entry, effect.kind.name, request, id(step), repeatable=effect.repeatable, writes=effect.writes
        )
    except ReplayMismatch as mismatch:
        asked = run.secrets.mask_text(effect.kind.summary(effect.request))
        raise ReplayMismatch(f'{step.position}: the step "{step.name}" ({asked}) {mismatch}') from None
    if is_new and (earlier := run.journal.done_before(record)):
        record, is_new = earlier, False
        if record.state == "finished":
            note = f"Not repeated, because it was done before the resume: {effect.kind.summary(effect.request)}"
            run.log.message(entry, strand.key, "info", note)
    try:
        if record.state != "started":
            return _replay(effect, record, frame)
        if (
            not is_new
            and not (effect.repeatable and record.repeatable)
            and not _may_repeat(effect, record, frame, entry)
        ):
            return None
        if not is_new:
            record.started = time.time()
        if effect.kind.reach == "process":
            return _perform(effect, record, frame, step, effect.perform)
        run.check_stop()
        if effect.kind.reach == "store":
            return _change_store(effect, record, frame, step)
        run.journal.save_start(record, request, id(step))
        run.writer.commit(synced=not effect.repeatable)
        _obey_cancel(record, frame)
        try:
            return _perform(effect, record, frame, step, effect.perform)
        finally:
            run.writer.commit()
    except StepError as error:
        error.causes = [strand.since(slot)]
        strand.doubts += error.outcome_unknown and not effect.repeatable
        raise


def _obey_cancel(record: EffectRecord, frame: Frame) -> None:
    """The commit that announces an effect is also the last look for a request to cancel."""
    if frame.run.writer.cancel_requested:
        record.state = "discarded"
        frame.run.writer.save_effect(record)
        frame.run.check_stop()


def _perform(effect: Effect, record: EffectRecord, frame: Frame, step: Step, act: Callable[[], Value]) -> Value:
    run, outcome = frame.run, None
    try:
        outcome = run.world.perform(effect, frame, step, act)
        value = effect.read(outcome) if effect.read else outcome
    except AlreadyDone:
        value = None
    except StepError as error:
        error.message = run.secrets.mask_error(error.message)
        run.journal.close(record, frame.strand, outcome, error)
        raise
    run.journal.close(record, frame.strand, outcome)
    return value


def _change_store(effect: Effect, record: EffectRecord, frame: Frame, step: Step) -> Value:
    """The change and its record are one commit, so it happens exactly once."""

    def change(statements: Statements) -> tuple[Value, StepError | None]:
        try:
            return _perform(effect, record, frame, step, lambda: effect.perform(statements)), None
        except StepError as error:
            return None, error

    value, error = frame.run.writer.commit_with(change)
    if error:
        raise error
    return value


def _replay(effect: Effect, record: EffectRecord, frame: Frame) -> Value:
    outcome = frame.run.journal.outcome(record)
    if outcome.get("already_done"):
        return None
    value, error = outcome["value"], outcome.get("error")
    # `read` sets globals also for an outcome that it rejects, so it runs for those too.
    if effect.read and not (error and value is None):
        value = effect.read(value)
    if error:
        raise StepError(**error)
    return value


def _may_repeat(effect: Effect, record: EffectRecord, frame: Frame, entry: Entry) -> bool:
    """Asks a person about a write whose outcome is unknown. False if they say that it has happened."""
    run = frame.run
    if record.question is None:
        what = f'{effect.kind.summary(effect.request)} in the operation "{frame.operation.name}"'
        record.question = run.journal.ask("in_doubt", f"{what} began, but its outcome is unknown. Repeat it?")
        run.writer.save_effect(record)
    question = run.journal.questions[record.question]
    if question.answer is None:
        raise Waiting
    frame.run.log.message(entry, frame.strand.key, "info", account_of(question))
    if question.answer == "approved":
        # An answer is good for one repeat.
        record.question = None
        return True
    if question.answer == "already_done":
        record.state, record.outcome = "finished", encode({"value": None, "already_done": True}, run.secrets)
        run.writer.save_effect(record)
        return False
    error = StepError(account_of(question), retryable=False, outcome_unknown=True)
    record.question = None
    run.journal.close(record, frame.strand, None, error)
    raise error


def account_of(question: Question) -> str:
    """What became of a question, and who decided it."""
    words = {"approved": "Approved", "already_done": "Marked as already done", "rejected": "Rejected"}
    what = (
        f"{words[question.answer]} by {question.answered_by}" if question.answer in words else "No answer came in time"
    )
    reason = f": {question.reason}" if question.reason else ""
    return f"{what}{reason} ({question.question})"
