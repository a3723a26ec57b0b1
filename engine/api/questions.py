"""Which question an answer is for, and why an answer does not count."""

from __future__ import annotations

from collections.abc import Sequence

from engine.errors import UsageError
from engine.store.database import Database
from engine.store.logs.exchanges import timestamp
from engine.store.records import Question, RunRecord
from engine.store.tables import runs

_ANSWERED = {"approved": "approved", "already_done": "marked as already done", "rejected": "rejected"}


def choose(
    database: Database, run: RunRecord, waiting: Sequence[Question], wanted: str | None, answer: str
) -> Question:
    """The open question that `answer` is for. Raises UsageError, also if its time is up."""
    matches = [question for question in waiting if wanted in (None, question.id)]
    if not matches:
        refuse_closed(database, run, wanted)
    if not waiting:
        raise UsageError(f"the run {run.id} has no open question; `studiolo resume {run.id}` continues it")
    if len(matches) != 1:
        problem = "has several open questions, so name one" if wanted is None else f'has no open question "{wanted}"'
        listed = "".join(f"\n  {question.id}  {question.question}" for question in waiting)
        raise UsageError(f"the run {run.id} {problem}:{listed}")
    for late in runs.expired(matches):
        raise UsageError(_why_closed(run, late))
    if answer == "already_done" and matches[0].kind != "in_doubt":
        raise UsageError("--already-done answers only a question about a write in doubt, and this is an approval")
    return matches[0]


def refuse_closed(database: Database, run: RunRecord, wanted: str | None) -> None:
    """Raise UsageError if the question has been answered, and say by whom and how.

    Without an id, an answer was meant for the question that was closed last, if none is open.
    """
    named = [question for question in runs.read_questions(database, run) if wanted in (None, question.id)]
    if named and all(question.answer for question in named):
        last = max(named, key=lambda question: question.answered or 0)
        raise UsageError(_why_closed(runs.find_run(database, run.id), last)) from None


def _why_closed(run: RunRecord, question: Question) -> str:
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
