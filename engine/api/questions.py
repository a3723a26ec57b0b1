"""Which question an answer is for, why an answer does not count, and what has become of each question."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from engine.api.backend import Backend
from engine.errors import UsageError
from engine.store.database import Database
from engine.store.logs.exchanges import timestamp
from engine.store.logs.logs import describe_question
from engine.store.records import UNFINISHED, Question, RunRecord, in_item_order
from engine.store.tables import runs
from engine.store.tables.handovers import read_problem

Json = dict[str, Any]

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


def inbox(backend: Backend, project: str) -> list[Json]:
    """The unanswered questions of the project's unfinished runs, oldest first. Some of those runs may be at work."""
    scope = backend.scope(project)
    assert scope
    its, values = scope.condition()
    columns = ", ".join(f"questions.{name}" for name in Question._fields)
    rows = backend.database.query(
        f"SELECT runs.id, operation, {columns} FROM runs JOIN questions ON questions.run = runs.number"
        f" WHERE status IN {UNFINISHED} AND answer IS NULL AND {its} ORDER BY asked",
        values,
    )
    by_run: dict[tuple[str, str], list[Question]] = {}
    for run, operation, *question in rows:
        by_run.setdefault((run, operation), []).append(Question(*question))
    return [one for (run, operation), its in by_run.items() for one in _described(run, project, operation, its)]


def questions_of(backend: Backend, run_id: str) -> Json:
    """All questions of one run, with their answers, and how the run stands."""
    # The run is read first. If an answer is then given back, the reader has seen "running" and will look again.
    run = backend.find_run(run_id)
    questions = _described(run.id, run.project, run.operation, runs.read_questions(backend.database, run))
    return {"status": run.status, "problem": read_problem(backend.database, run), "questions": questions}


def _described(run: str, project: str, operation: str, questions: list[Question]) -> list[Json]:
    """A damaged question must not hide those of other runs."""
    try:
        described = [_with_answer(question) for question in in_item_order(questions)]
    except (ValueError, TypeError, ArithmeticError, OSError):
        text = f"A question of this run is damaged; `studiolo resume {run}` says which"
        described = [describe_question(Question(str(questions[0].id), "approval", text, asked=1))]
    return [{"run": run, "project": project, "operation": operation} | one for one in described]


def _with_answer(question: Question) -> Json:
    described = describe_question(question)
    if question.answer is None and not runs.expired([question]):
        return described
    answer = question.answer or "expired"
    when = question.expires if answer == "expired" else question.answered
    told = {"by": question.answered_by, "reason": question.reason, "answered": when and timestamp(when)}
    return described | {"answer": answer} | told
