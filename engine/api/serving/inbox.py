"""What runs need from a person: their questions, with what has become of each, and their problems."""

from __future__ import annotations

from engine.api.store import Store, backend_of
from engine.data.values import Json
from engine.store.codec import decode
from engine.store.logs.exchanges import timestamp
from engine.store.logs.logs import describe_questions, describe_wait, read_inbox
from engine.store.records import UNFINISHED, Wait
from engine.store.tables import waits
from engine.store.tables.handovers import read_problem


def inbox(store: Store, project: str) -> list[Json]:
    """The unanswered questions of the project's unfinished runs, oldest first. Some of those runs may be at work."""
    backend = backend_of(store)
    return read_inbox(backend.database, backend.scope(project), UNFINISHED, _with_answer)


def questions_of(store: Store, run_id: str) -> Json:
    """All questions of one run, with their answers, and how the run stands."""
    backend = backend_of(store)
    # The run is read first. If an answer is then given back, the reader has seen "running" and will look again.
    run = backend.find_run(run_id)
    asked = [wait for wait in waits.read_waits(backend.database, run) if wait.is_question]
    questions = describe_questions(run.id, run.project, run.operation, asked, _with_answer)
    return {"status": run.status, "problem": read_problem(backend.database, run), "questions": questions}


def problem_of(store: Store, run_id: str) -> str | None:
    """Why the last attempt to continue the run failed. Whoever asked for it over HTTP has had an answer long before."""
    backend = backend_of(store)
    return read_problem(backend.database, backend.find_run(run_id))


def _with_answer(question: Wait) -> Json:
    described = describe_wait(question) | (decode(question.detail) if question.detail else {})
    if question.answer is None and not waits.expired([question]):
        return described
    answer = question.answer or "expired"
    when = question.expires if answer == "expired" else question.answered
    told = {"by": question.answered_by, "reason": question.reason, "answered": when and timestamp(when)}
    given = {"with": decode(question.value)} if question.value and question.kind == "approval" else {}
    return described | {"answer": answer} | told | given
