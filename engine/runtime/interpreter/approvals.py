"""Asks a person. The run unwinds while it waits, and a replay comes back here with the answer."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any, cast

from engine.data.absent import with_nulls
from engine.data.stored import shown
from engine.data.values import Value, to_json, to_value
from engine.errors import StepError, suggest
from engine.project.model.inputs import Input, InputFault, bind_inputs
from engine.runtime.interpreter.frames import Frame
from engine.runtime.journal import journal
from engine.runtime.journal.in_doubt import account_of, stored_detail
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.world import EffectKind
from engine.store.codec import decode
from engine.store.records import Entry, Wait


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
            given = {"with": outcome["with"], "by": outcome["answered_by"]} if "with" in outcome else {}
            return {outcome["answer"]: True} | given
        # Who rejected it is part of the error, which the run may pass on.
        reason = {"reason": outcome["reason"]} if outcome["reason"] else {}
        return {"approved": False, **reason, "by": outcome["answered_by"]}

    def from_answer(self, request: Value, answer: Value) -> Value:
        if answer == {"expired": True}:
            return {"answer": "expired", "answered_by": None, "reason": None}
        is_verdict = isinstance(answer, dict) and isinstance(answer.get("approved"), bool)
        if not is_verdict or answer.keys() - {"approved", "reason", "by", "with"}:
            shapes = '"approved: true", "approved: false" with an optional "reason", or "expired: true"'
            raise ValueError(f"should be {shapes}")
        if not isinstance(answer.get("with", {}), dict):
            raise ValueError('should have names and their values under "with"')
        verdict = "approved" if answer["approved"] else "rejected"
        given = {"with": answer["with"]} if "with" in answer else {}
        return {"answer": verdict, "answered_by": answer.get("by", "the test"), "reason": answer.get("reason")} | given


# Handed down: functions of the transaction in which a question is put. See `Memory.pending`.
BEFORE_QUESTION = "before_question"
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
    inputs: Mapping[str, Input] | None = None,
) -> dict[str, Value]:
    """Gives the values for `inputs` once it is approved. Raises StepError if it is rejected or expires.

    `effect` is the step's. An input that is among the `fields` has its value there, unless the person changes it.
    """
    run, strand, first_slot = frame.run, frame.strand, frame.strand.slot
    request, inputs, before = {"question": text}, inputs or {}, fields or {}

    def put(statements: object) -> str:
        for prepare in cast("Any", frame.handed_down.get(BEFORE_QUESTION, ())):
            prepare(statements)
        form = [_described(name, declared, is_edited=name in before) for name, declared in inputs.items()]
        detail = stored_detail(headline or text, before, run.secrets, form) if fields or inputs else None
        return run.journal.add_wait("approval", text, strand, lifetime and time.time() + lifetime, detail=detail)

    question_id = effect(QUESTION, request, put, repeatable=True)
    if notify:
        approval = {"run": run.id_at(strand), "id": question_id, "question": run.secrets.at(strand).mask_text(text)}
        with frame.variables.bound({"approval": approval}):
            # A failure to notify is ignored: the question can still be answered.
            notify()

    def look_up() -> Value:
        question = run.journal.waits[question_id]
        if question.answer is None:
            raise Waiting
        given = {"with": decode(question.value, run.secrets)} if question.value else {}
        return {"answer": question.answer, "answered_by": question.answered_by, "reason": question.reason} | given

    outcome = dict(effect(ANSWER, request, look_up, repeatable=True))
    given, answered = outcome.pop("with", {}), Wait(question_id, "approval", text, 0, **outcome)
    frame.log(entry, account_of(answered), "info")
    if answered.answer != "approved":
        error = StepError(
            account_of(answered), retryable=False, kind="rejected" if answered.answer == "rejected" else "timeout"
        )
        # A resume asks and notifies anew.
        error.causes = [strand.since(first_slot)]
        raise error
    if not (inputs or given):
        return {}
    values, faults = answered_values(inputs, before, given)
    if faults:
        error = StepError(f"the answer's values are wrong: {'; '.join(faults)}", retryable=False, kind="data")
        error.causes = [strand.since(first_slot)]
        raise error
    for name, value in values.items():
        if name not in before:
            frame.log(entry, f"{answered.answered_by} gave {name} as {to_json(shown(value))}", "info")
        elif value != before[name]:
            change = f"from {to_json(shown(before[name]))} to {to_json(shown(value))}"
            frame.log(entry, f"{answered.answered_by} changed {name} {change}", "info")
    return values


def _described(name: str, declared: Input, *, is_edited: bool) -> dict[str, Value]:
    """What a process without the project needs to check an answer."""
    schema = {key: part for key, part in declared.schema.items() if not (is_edited and key == "default")}
    return {"name": str(name), "required": declared.required and not is_edited, "schema": to_value(schema)}


def answered_values(
    inputs: Mapping[str, Input], before: Mapping[str, Value], given: Mapping[str, Value]
) -> tuple[dict[str, Value], list[InputFault]]:
    """A value for each input, and what is wrong with those that a person has given."""
    names = {name.lower() for name in inputs}
    unknown = [name for name in given if name.lower() not in names]
    faults = [InputFault.of(name, f"{name}: an approver cannot set this{suggest(name, inputs)}") for name in unknown]
    named = {name.lower() for name in given}
    asked = {name: declared for name, declared in inputs.items() if name.lower() in named or name not in before}
    values, wrong = bind_inputs(asked, given)
    values = {name: before[name] for name in inputs if name in before} | with_nulls(values)
    return {str(name): value for name, value in values.items()}, [*faults, *wrong]


def question_about(operation: str, inputs: dict[str, Value]) -> str:
    """What `approval: true` asks. JSON keeps a value from posing as part of the question."""
    return f'Run "{operation}"' + (f" with {to_json(shown(inputs))}?" if inputs else "?")
