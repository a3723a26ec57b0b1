"""When a stored run is due, that is, when it should be continued without a person asking for it."""

import math
import time
from collections.abc import Iterable

from engine.store.database import Database
from engine.store.logs.logs import describe_question
from engine.store.records import Question, in_item_order
from engine.store.tables.homes import Scope


def due(status: str, questions: Iterable[Question]) -> float | None:
    """The Unix time after which a run with this status and these open questions is due, if it has no owner.

    It is infinite if only an answer can move the run, and None if the run has ended.
    """
    if status == "waiting":
        return min((question.expires for question in questions if question.expires), default=math.inf)
    return 0 if status in ("running", "interrupted") else None


def due_waiting_runs(database: Database, scope: Scope) -> list[str]:
    """The ids of the project's waiting runs that are due now."""
    its, values = scope.condition()
    columns = ", ".join(f"questions.{name}" for name in Question._fields)
    sql = f"SELECT runs.id, {columns} FROM runs JOIN questions ON questions.run = runs.number"
    waiting: dict[str, list[Question]] = {}
    for run_id, *question in database.query(f"{sql} WHERE status = 'waiting' AND answer IS NULL AND {its}", values):
        waiting.setdefault(run_id, []).append(Question(*question))
    return [run_id for run_id, questions in waiting.items() if _is_due(questions)]


def _is_due(questions: list[Question]) -> bool:
    try:
        for question in in_item_order(questions):
            describe_question(question)
        return (at := due("waiting", questions)) is not None and at < time.time()
    except (ValueError, TypeError, ArithmeticError, OSError):
        # A question is damaged. The attempt to continue its run reports that.
        return True
