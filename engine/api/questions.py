"""Which question an answer is for, and why an answer does not count."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.data.values import to_value
from engine.errors import InputError, UsageError
from engine.store.codec import decode, encode
from engine.store.database import Database
from engine.store.logs.exchanges import timestamp
from engine.store.records import RunRecord, Wait
from engine.store.secrets.secrets import Secrets
from engine.store.tables import runs, waits

_ANSWERED = {"approved": "approved", "already_done": "marked as already done", "rejected": "rejected"}
_HOW = {
    "timer": "`studiolo resume` continues it when it is due",
    "event": "send it with `studiolo emit`",
    "queue": "it goes on when the calls ahead of it have ended or are cancelled",
}


def choose(database: Database, run: RunRecord, waiting: Sequence[Wait], wanted: str | None, answer: str) -> Wait:
    """The open question that `answer` is for. Raises UsageError, also if its time is up."""
    others, waiting = [one for one in waiting if not one.is_question], [one for one in waiting if one.is_question]
    matches = [question for question in waiting if wanted in (None, question.id)]
    if not matches:
        for other in others:
            if wanted in (None, other.id):
                what = other.question[:1].lower() + other.question[1:]
                raise UsageError(f"the run {run.id} waits for {what}, which is no question; {_HOW[other.kind]}")
        refuse_closed(database, run, wanted)
    if not waiting:
        raise UsageError(f"the run {run.id} has no open question; `studiolo resume {run.id}` continues it")
    if len(matches) != 1:
        problem = "has several open questions, so name one" if wanted is None else f'has no open question "{wanted}"'
        listed = "".join(f"\n  {question.id}  {question.question}" for question in waiting)
        raise UsageError(f"the run {run.id} {problem}:{listed}")
    for late in waits.expired(matches):
        raise UsageError(_why_closed(run, late))
    if answer == "already_done" and matches[0].kind != "in_doubt":
        raise UsageError("--already-done answers only a question about a write in doubt, and this is an approval")
    return matches[0]


def checked_inputs(question: Wait, given: Mapping[str, object], *, is_typed: bool) -> bytes | None:
    """The values that come with an approval, as they are stored. Raises InputError."""
    form = decode(question.detail).get("inputs", ()) if question.detail else ()
    if not (form or given):
        return None
    from engine.project.model.inputs import Input
    from engine.runtime.interpreter.approvals import answered_values

    inputs = {one["name"]: Input(one["schema"]) for one in form}
    for one in form:
        inputs[one["name"]].required = one["required"]
    by_lower, values = {name.lower(): declared for name, declared in inputs.items()}, {}
    for name, raw in given.items():
        declared = by_lower.get(name.lower())
        try:
            values[name] = declared.from_text(raw) if declared and is_typed and isinstance(raw, str) else to_value(raw)
        except ValueError as error:
            raise InputError(f'the value for "{name}" cannot be used: {error}', [f"{name}: {error}"], [name]) from None
    faults = answered_values(inputs, {}, values)[1]
    faults = faults or [fault for name in values for fault in by_lower[name.lower()].date_faults(values[name], name)]
    if faults:
        message = f"the question {question.id} stays open, because the values are wrong: {'; '.join(faults)}"
        raise InputError(message, list(faults), [fault.input_name for fault in faults])
    return encode(values, Secrets({})) if values else None


def refuse_closed(database: Database, run: RunRecord, wanted: str | None) -> None:
    """Raise UsageError if the question has been answered, and say by whom and how.

    Without an id, an answer was meant for the question that was closed last, if none is open.
    """
    named = [one for one in waits.read_waits(database, run) if one.is_question and wanted in (None, one.id)]
    if named and all(question.answer for question in named):
        last = max(named, key=lambda question: question.answered or 0)
        raise UsageError(_why_closed(runs.find_run(database, run.id), last)) from None


def _why_closed(run: RunRecord, question: Wait) -> str:
    when = timestamp((question.expires if question.answer == "expired" else question.answered) or question.asked)
    if question.answer in _ANSWERED:
        is_repeat = (question.kind, question.answer) == ("in_doubt", "approved")
        how = "marked to be repeated" if is_repeat else _ANSWERED[question.answer]
        what = f"was already {how} by {question.answered_by} at {when}"
        what += f" ({question.reason})" if question.reason else ""
    else:
        what = f"expired at {when}" if question.answer == "expired" else f"was withdrawn at {when}"
    advice = f"`studiolo logs {run.id}` shows how the run went on"
    if question.answer == "expired" and run.status == "waiting":
        advice = f"`studiolo resume {run.id}` lets the run go on without it"
    return f"this answer does not count: the question {question.id} of the run {run.id} {what}; {advice}"
