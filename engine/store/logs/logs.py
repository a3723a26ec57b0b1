"""Reads the operation log into the shapes of `logs --json`. Secrets stay masked: reading needs none."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence

from engine.data.stored import shown
from engine.data.values import Json
from engine.limits import Limits
from engine.store.blobs.sources import source_in
from engine.store.codec import decode
from engine.store.database import Database, first_value
from engine.store.logs.attempts import read_attempts, rows_with_attempts
from engine.store.logs.exchanges import Exchange, Exchanges, reading, times, timestamp
from engine.store.logs.rows import Rows
from engine.store.records import (
    ENTRY_COLUMNS,
    QUESTIONS,
    UNFINISHED,
    Entry,
    RunRecord,
    Undo,
    Wait,
    describe_key,
    in_item_order,
)
from engine.store.tables.effect_columns import rows_of
from engine.store.tables.homes import Scope
from engine.store.tables.runs import read_ending
from engine.store.tables.waits import read_waits

_IS_CANCELLING = "SELECT cancel_requested FROM runs WHERE number = ?"
_MODIFIED = {"+": True, "?": None}


def describe_run(run: RunRecord) -> Json:
    named = {"run": run.id, **describe_key(run.project), "operation": run.operation, "status": run.status}
    with reading(run, run.number, "runs"):
        return named | {"event": run.event} | times(run.started, run.ended)


def describe_wait(wait: Wait) -> Json:
    due = wait.expires and timestamp(wait.expires)
    dates = {"asked": timestamp(wait.asked), "expires": None if wait.kind in ("timer", "queue") else due, "due": due}
    needs: Json = {"needs_value": True} if wait.needs_value else {}
    detail = decode(wait.detail) if wait.detail else {}
    needs |= {name: detail[name] for name in ("inputs", "event", "key", "environment") if detail.get(name)}
    return {"id": wait.id, "kind": wait.kind, "question": wait.question} | dates | needs


def open_waits(database: Database, run: RunRecord) -> list[Wait]:
    if run.status not in UNFINISHED:
        return []
    return [wait for wait in read_waits(database, run) if wait.answer is None]


def read_inbox(
    database: Database, scope: Scope | None, statuses: Sequence[str], describe: Callable[[Wait], Json]
) -> list[Json]:
    """The open questions of the runs with these statuses, oldest first."""
    its, values = scope.condition() if scope else ("TRUE", [])
    columns, marks = ", ".join(f"questions.{name}" for name in Wait._fields), ", ".join("?" * len(statuses))
    rows = database.query(
        f"SELECT runs.id, project, operation, {columns} FROM runs JOIN questions ON questions.run = runs.number"
        f" WHERE status IN ({marks}) AND answer IS NULL AND kind IN {QUESTIONS} AND {its} ORDER BY asked",
        [*statuses, *values],
    )
    by_run: dict[tuple[str, str, str], list[Wait]] = {}
    for run, key, operation, *question in rows:
        by_run.setdefault((run, key, operation), []).append(Wait(*question))
    return [one for named, its in by_run.items() for one in describe_questions(*named, its, describe)]


def describe_questions(
    run: str, project: str, operation: str, questions: list[Wait], describe: Callable[[Wait], Json]
) -> list[Json]:
    """A damaged question must not hide those of other runs."""
    try:
        described = list(map(describe, in_item_order(questions)))
    except (ValueError, TypeError, ArithmeticError, OSError):
        text = f"A question of this run is damaged; `studiolo resume {run}` says which"
        described = [describe_wait(Wait(str(questions[0].id), "approval", text, asked=1))]
    return [{"run": run, **describe_key(project), "operation": operation} | one for one in described]


def read_entries(database: Database, run: RunRecord) -> list[Entry]:
    return list(each_entry(database, run))


def each_entry(database: Database, run: RunRecord, last: int | None = None) -> Iterator[Entry]:
    for *columns, stored in rows_of(database, "entries", run.number, f"{', '.join(ENTRY_COLUMNS)}, detail", last):
        with reading(run, columns[0], "entries"):
            entry = Entry(*columns, detail={**decode(stored)} if stored else {})
        yield entry


def last_entry(database: Database, run: RunRecord) -> int:
    return first_value(database, "SELECT MAX(id) FROM entries WHERE run = ?", run.number) or 0


def read_rows(database: Database, run: RunRecord, effects_of: Container[int] | None) -> Rows:
    """The rows in `effects_of`, or with None all, get an Exchange for each of their requests. Raises DamagedRow."""
    exchanges = Exchanges(database, run)
    effects, tokens = [] if effects_of == () else exchanges.find(effects_of), exchanges.tokens
    entries = read_entries(database, run)
    for entry in () if tokens.are_none else entries:
        with reading(run, entry.id, "entries"):
            entry.text, entry.detail = entry.text and tokens.mask_text(entry.text), tokens.mask(entry.detail)
    rows = Rows(run, entries, read_attempts(database, run, entries, exchanges), tokens)
    for entry_id, effect in effects:
        rows.add_effect(entry_id, effect)
    return rows


def read_effects(database: Database, run: RunRecord, row: int) -> list[Exchange]:
    if sources := rows_with_attempts(database, run, row):
        return read_rows(database, run, sources).effects_of(row)
    return [effect for _, effect in Exchanges(database, run).find([row])]


def describe_log(database: Database, run: RunRecord, rows: Rows) -> Json:
    """Operations in start order, each with its steps in start order."""
    from engine.store.tables.actions import read_actions

    with reading(run, run.number, "runs"):
        outcome = shown(rows.tokens.mask(read_ending(database, run, source_in(database))), Limits().value_size)
        ending = describe_run(run) | {"result": outcome.get("result"), "error": outcome.get("error")}
        ending |= {"failed_row": outcome["row"]} if ending["error"] and outcome.get("row") else {}
        ending["version"] = _described_version(run.version)
    waiting = _waiting(database, run) if run.status in UNFINISHED else []
    is_undoing = run.undo == Undo.CANCELLING and run.status in UNFINISHED
    if is_undoing or (run.status == "running" and first_value(database, _IS_CANCELLING, run.number)):
        ending["cancelling"] = True
    if actions := read_actions(database, run):
        ending["actions"] = [{"action": action, "by": by, "at": timestamp(at)} for action, by, at in actions]
    if rows.operations and "forked_from" in rows.operations[0]:
        ending["forked_from"] = rows.operations[0]["forked_from"]
    return ending | {"waiting": waiting, "totals": rows.totals, "operations": rows.operations}


def _described_version(stored: str | None) -> Json | None:
    return {"commit": stored.rstrip("+?"), "modified": _MODIFIED.get(stored[-1], False)} if stored else None


def _waiting(database: Database, run: RunRecord) -> list[Json]:
    sql = f"SELECT {', '.join(Wait._fields)} FROM questions WHERE run = ? AND answer IS NULL"
    questions = [Wait(*row) for row in database.query(sql, (run.number,))]
    # Each is tried alone first, so that a damaged one can be named.
    for question in questions:
        with reading(run, question.id, "questions"):
            describe_wait(*in_item_order([question]))
    return [describe_wait(question) for question in in_item_order(questions)]
