"""Reads the operation log into the shapes of `logs --json`. Secrets stay masked: reading needs none."""

from __future__ import annotations

from collections import Counter

from engine.store.codec import decode
from engine.store.database import Database
from engine.store.logs.exchanges import Exchanges, Json, reading, times, timestamp
from engine.store.records import ENTRY_COLUMNS, UNFINISHED, Entry, Question, RunRecord, in_item_order
from engine.store.tables.runs import read_outcome, read_questions


def describe_run(run: RunRecord) -> Json:
    named = {"run": run.id, "project": run.project, "operation": run.operation, "status": run.status}
    with reading(run, run.number, "runs"):
        return named | {"event": run.event} | times(run.started, run.ended)


def describe_question(question: Question) -> Json:
    dates = {"asked": timestamp(question.asked), "expires": question.expires and timestamp(question.expires)}
    needs = {"needs_value": True} if question.needs_value else {}
    return {"id": question.id, "kind": question.kind, "question": question.question} | dates | needs


def open_questions(database: Database, run: RunRecord) -> list[Question]:
    if run.status not in UNFINISHED:
        return []
    return [question for question in read_questions(database, run) if question.answer is None]


def read_inbox(database: Database, project: str | None) -> list[Json]:
    columns = ", ".join(f"questions.{name}" for name in Question._fields)
    rows = database.query(
        f"SELECT runs.id, project, operation, {columns} FROM runs JOIN questions ON questions.run = runs.number"
        " WHERE status = 'waiting' AND answer IS NULL ORDER BY asked"
    )
    by_run: dict[tuple[str, ...], list[Question]] = {}
    for row in rows:
        by_run.setdefault(row[:3], []).append(Question(*row[3:]))
    return [
        {"run": run, "project": name, "operation": operation} | question
        for (run, name, operation), questions in by_run.items()
        if project in (None, name)
        for question in _described(run, questions)
    ]


def _described(run: str, questions: list[Question]) -> list[Json]:
    """A damaged question must not hide those of other runs. It counts as expired, so that `serve` names its run."""
    try:
        return [describe_question(question) for question in in_item_order(questions)]
    except (ValueError, TypeError, ArithmeticError, OSError):
        text = f"A question of this run is damaged; `studiolo resume {run}` says which"
        return [describe_question(Question(str(questions[0].id), "approval", text, asked=1, expires=1))]


def read_entries(database: Database, run: RunRecord) -> list[Entry]:
    sql = f"SELECT {', '.join(ENTRY_COLUMNS)}, detail FROM entries WHERE run = ? ORDER BY id"
    entries = []
    for *columns, stored in database.query(sql, (run.number,)):
        with reading(run, columns[0], "entries"):
            entries.append(Entry(*columns, detail={**decode(stored)} if stored else {}))
    return entries


def read_log(database: Database, run: RunRecord, *, full: bool, lazy: bool = False) -> Json:
    """Operations in start order, each with its steps in start order. `full` adds every request and response.

    With `lazy` an Exchange stands for each of those. Raises DamagedRow.
    """
    exchanges, rows = Exchanges(database, run), _Rows(run)
    effects, tokens = exchanges.find() if full else [], exchanges.tokens
    for entry in read_entries(database, run):
        with reading(run, entry.id, "entries"):
            if not tokens.are_none:
                entry.text, entry.detail = entry.text and tokens.mask_text(entry.text), tokens.mask(entry.detail)
            rows.add(entry)
    for entry_id, effect in effects:
        rows.described.get(entry_id, {}).setdefault("effects", []).append(effect if lazy else effect.read())
    stored = read_outcome(database, run) if run.status not in UNFINISHED else None
    with reading(run, run.number, "runs"):
        outcome = tokens.mask(decode(stored)) if stored else {}
        ending = describe_run(run) | {"result": outcome.get("result"), "error": outcome.get("error")}
    waiting = _waiting(database, run) if run.status in UNFINISHED else []
    return ending | {"waiting": waiting, "totals": dict(rows.totals), "operations": rows.operations}


def _waiting(database: Database, run: RunRecord) -> list[Json]:
    sql = f"SELECT {', '.join(Question._fields)} FROM questions WHERE run = ? AND answer IS NULL"
    questions = [Question(*row) for row in database.query(sql, (run.number,))]
    # Each is tried alone first, so that a damaged one can be named.
    for question in questions:
        with reading(run, question.id, "questions"):
            describe_question(*in_item_order([question]))
    return [describe_question(question) for question in in_item_order(questions)]


class _Rows:
    def __init__(self, run: RunRecord) -> None:
        self._run = run
        self.operations: list[Json] = []
        self.described: dict[int | None, Json] = {}
        self.totals: Counter[str] = Counter()
        self._owners: dict[int | None, Json] = {}

    def add(self, entry: Entry) -> None:
        owner = self._owners.get(entry.parent)
        within = entry.parent if owner and entry.parent != owner["id"] else None
        if entry.type == "message" and owner:
            owner["messages"].append(entry.text)
            message = {"id": entry.id, "level": entry.name, "text": entry.text}
            self.described[entry.parent].setdefault("log", []).append(message)
            return
        self.totals.update(entry.detail.get("totals", {}))
        status = _status(entry, self._run)
        row: Json = {"id": entry.id, "parent": within, "name": entry.name, "status": status, "error": entry.text}
        row = self.described[entry.id] = row | times(entry.started, entry.ended) | entry.detail
        if entry.type == "operation":
            self._owners[entry.id] = row
            row |= {"parent": owner and owner["id"], "step": within, "messages": [], "steps": []}
            self.operations.append(row)
        elif owner:
            self._owners[entry.id] = owner
            owner["steps"].append(row)


def _status(entry: Entry, run: RunRecord) -> str:
    """A row that was unfinished when the run's owner stopped takes its status from the run."""
    if entry.status not in UNFINISHED or run.status == "running":
        return entry.status
    if run.status == "cancelled" or run.status == entry.status:
        return run.status
    return "interrupted"
