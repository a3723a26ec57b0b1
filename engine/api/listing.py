"""A run as a list shows it: with its inputs, and the start of its result or error. Secrets stay masked."""

from __future__ import annotations

from contextlib import suppress

from engine.data.values import Json, Value, as_text
from engine.errors import DamagedRow
from engine.store.codec import decode
from engine.store.database import Database, first_value
from engine.store.logs.exchanges import Exchanges, reading
from engine.store.logs.logs import describe_run, open_waits
from engine.store.records import RunRecord
from engine.store.tables.runs import read_ending

SUMMARY_CHARS = 200


def describe_listed(database: Database, run: RunRecord) -> Json:
    inputs, summary = Json(), None
    # A damaged run must not hide the others. Its own log says what is wrong.
    with suppress(DamagedRow), reading(run, run.number, "runs"):
        inputs, summary = _inputs_and_summary(database, run)
    return describe_run(run) | {"inputs": inputs, "summary": summary}


def _inputs_and_summary(database: Database, run: RunRecord) -> tuple[Json, str | None]:
    """The inputs are those of the log's first row, in which long values are cut."""
    detail = first_value(database, "SELECT detail FROM entries WHERE run = ? ORDER BY id LIMIT 1", run.number)
    inputs, ending = decode(detail).get("inputs", {}) if detail else {}, _ending(database, run)
    if not inputs and ending is None:
        return {}, None
    exchanges = Exchanges(database, run)
    if first_value(database, "SELECT release FROM runs WHERE number = ?", run.number) == 1:
        # Its journal does not list its tokens, so they have to be found.
        exchanges.find(None)
        exchanges.tokens.receive([inputs, ending])
    if not exchanges.tokens.are_none:
        inputs, ending = exchanges.tokens.mask([inputs, ending])
    if ending is None:
        return inputs, None
    text = as_text(ending)
    return inputs, text if len(text) <= SUMMARY_CHARS else f"{text[:SUMMARY_CHARS]}…"


def _ending(database: Database, run: RunRecord) -> Value:
    """The error, the result, or what a waiting run asks."""
    if run.status == "waiting":
        return next((question.question for question in open_waits(database, run)), None)
    outcome = read_ending(database, run)
    return outcome["error"]["message"] if outcome.get("error") else outcome.get("result")
