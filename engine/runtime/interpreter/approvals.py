"""Asks a person. The run unwinds while it waits, and a replay comes back here with the answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.data.values import Value, to_json
from engine.errors import StepError
from engine.runtime.journal import journal
from engine.runtime.journal.in_doubt import account_of
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.world import EffectKind
from engine.store.records import Question

if TYPE_CHECKING:
    from engine.runtime.interpreter.context import StepContext
    from engine.runtime.interpreter.frames import Frame

_TESTER = "the test"


class _Answer(EffectKind):
    example: Value = {"approved": True}  # noqa: RUF012

    def summary(self, request: Value) -> str:
        return str(request["question"])

    def target(self, request: Value) -> Value:
        return None

    def compared(self, request: Value, *, prompts: bool) -> Value:
        return request if prompts else None

    def to_answer(self, request: Value, outcome: Value) -> Value:
        if outcome["answer"] != "rejected":
            return {outcome["answer"]: True}
        # Who rejected it is part of the error, which the run may pass on.
        reason = {"reason": outcome["reason"]} if outcome["reason"] else {}
        return {"approved": False, **reason, "by": outcome["answered_by"]}

    def from_answer(self, request: Value, answer: Value) -> Value:
        if answer == {"expired": True}:
            return {"answer": "expired", "answered_by": None, "reason": None}
        if (
            not isinstance(answer, dict)
            or not isinstance(answer.get("approved"), bool)
            or answer.keys() - {"approved", "reason", "by"}
        ):
            raise ValueError(
                'should be "approved: true", "approved: false" with an optional "reason", or "expired: true"'
            )
        verdict = "approved" if answer["approved"] else "rejected"
        return {"answer": verdict, "answered_by": answer.get("by", _TESTER), "reason": answer.get("reason")}


QUESTION = EffectKind(journal.QUESTION, "store")
ANSWER = _Answer(journal.APPROVAL, "process")


def ask(step: StepContext, frame: Frame, text: str, notify: str | None, lifetime: float | None) -> None:
    """Returns once it is approved. Raises StepError if it is rejected or expires."""
    run, strand, first_slot = frame.run, frame.strand, frame.strand.slot
    request = {"question": text}
    question_id = step.effect(
        QUESTION, request, lambda _: run.journal.ask("approval", text, strand, lifetime), repeatable=True
    )
    if notify:
        approval = {
            "run": frame.run.id,
            "id": question_id,
            "question": frame.run.secrets.at(frame.strand).mask_text(text),
        }
        with frame.variables.bound({"approval": approval}):
            # The question stands even if nobody could be told.
            step.call(notify)

    def look_up() -> Value:
        question = run.journal.questions[question_id]
        if question.answer is None:
            raise Waiting
        return {"answer": question.answer, "answered_by": question.answered_by, "reason": question.reason}

    answered = Question(question_id, "approval", text, 0, **step.effect(ANSWER, request, look_up, repeatable=True))
    step.log(account_of(answered))
    if answered.answer != "approved":
        error = StepError(account_of(answered), retryable=False)
        # A resume asks and notifies anew.
        error.causes = [frame.strand.since(first_slot)]
        raise error


def question_about(operation: str, inputs: dict[str, Value]) -> str:
    """What `approval: true` asks. JSON keeps a value from posing as part of the question."""
    return f'Run "{operation}"' + (f" with {to_json(inputs)}?" if inputs else "?")
