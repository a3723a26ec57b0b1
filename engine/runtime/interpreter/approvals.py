"""Asks a person. The run unwinds while it waits, and a replay comes back here with the answer."""

from __future__ import annotations

from collections.abc import Callable

from engine.data.stored import shown
from engine.data.values import Value, to_json
from engine.errors import StepError
from engine.runtime.interpreter.frames import Frame
from engine.runtime.journal import journal
from engine.runtime.journal.in_doubt import account_of, stored_detail
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.world import EffectKind
from engine.store.records import Entry, Question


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
        is_verdict = isinstance(answer, dict) and isinstance(answer.get("approved"), bool)
        if not is_verdict or answer.keys() - {"approved", "reason", "by"}:
            shapes = '"approved: true", "approved: false" with an optional "reason", or "expired: true"'
            raise ValueError(f"should be {shapes}")
        verdict = "approved" if answer["approved"] else "rejected"
        return {"answer": verdict, "answered_by": answer.get("by", "the test"), "reason": answer.get("reason")}


QUESTION = EffectKind(journal.QUESTION, "store")
ANSWER = _Answer(journal.APPROVAL, "process")


def ask(
    frame: Frame,
    entry: Entry,
    effect: Callable[..., Value],
    text: str,
    notify: Callable[[], object] | None,
    lifetime: float | None,
    headline: str | None = None,
    fields: dict[str, Value] | None = None,
) -> None:
    """Returns once it is approved. Raises StepError if it is rejected or expires. `effect` is the step's."""
    run, strand, first_slot = frame.run, frame.strand, frame.strand.slot
    request = {"question": text}

    def put(_: object) -> str:
        detail = stored_detail(headline or text, fields, run.secrets) if fields else None
        return run.journal.ask("approval", text, strand, lifetime, detail=detail)

    question_id = effect(QUESTION, request, put, repeatable=True)
    if notify:
        approval = {"run": run.id_at(strand), "id": question_id, "question": run.secrets.at(strand).mask_text(text)}
        with frame.variables.bound({"approval": approval}):
            # A failure to notify is ignored: the question can still be answered.
            notify()

    def look_up() -> Value:
        question = run.journal.questions[question_id]
        if question.answer is None:
            raise Waiting
        return {"answer": question.answer, "answered_by": question.answered_by, "reason": question.reason}

    answered = Question(question_id, "approval", text, 0, **effect(ANSWER, request, look_up, repeatable=True))
    frame.log(entry, account_of(answered), "info")
    if answered.answer != "approved":
        error = StepError(
            account_of(answered), retryable=False, kind="rejected" if answered.answer == "rejected" else "timeout"
        )
        # A resume asks and notifies anew.
        error.causes = [strand.since(first_slot)]
        raise error


def question_about(operation: str, inputs: dict[str, Value]) -> str:
    """What `approval: true` asks. JSON keeps a value from posing as part of the question."""
    return f'Run "{operation}"' + (f" with {to_json(shown(inputs))}?" if inputs else "?")
