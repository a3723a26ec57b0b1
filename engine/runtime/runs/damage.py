"""Looks through a stored run before anyone takes it over, so that a damaged row changes nothing.

The journal has no checksums. This finds what cannot be read, has the wrong shape, or is missing between rows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple

from engine.errors import Cause, StepError, StoreError
from engine.project.model.project_file import FORMAT
from engine.runtime.journal.journal import QUESTION, TIMEOUT
from engine.runtime.journal.signals import UNREADABLE, DamagedRun
from engine.runtime.journal.strand import Stop
from engine.runtime.runs.start import Start
from engine.store.codec import decode
from engine.store.database import Database
from engine.store.records import RELEASE, RUN_STATUSES, WAIT_KINDS, RunRecord
from engine.store.tables.effect_columns import query_effects, rows_of
from engine.store.tables.runs import Snapshot

Row = dict[str, Any]
# Whether a value is as it should be. It may also raise one of UNREADABLE.
Test = Callable[[Any], object]

_STRAND = re.compile(r"(?:/[0-9]{1,9}\.[0-9]{1,9})*")
# SQLite keeps any bytes as text, and its driver then refuses the whole query.
_NOT_TEXT = re.compile(r"decode to UTF-8 column '(\w+)'")
# The first moment of the year 10000.
_END_OF_TIME = 253_402_300_800


class _Place(NamedTuple):
    strand: str
    slot: int
    id: int
    is_current: bool
    is_older: bool


def _of(*types: type) -> Test:
    return lambda value: type(value) in types


def _one_of(*choices: object) -> Test:
    return lambda value: value in choices


def _or_null(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _stored(test: Test) -> Test:
    return lambda data: isinstance(data, bytes | memoryview) and test(decode(bytes(data)))


def _has(tests: Mapping[str, Test]) -> Test:
    return lambda value: isinstance(value, dict) and all(test(value.get(key)) for key, test in tests.items())


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


def _is_time(value: Any) -> bool:
    return math.isfinite(value) and 0 <= value < _END_OF_TIME


def _is_outcome(outcome: Any) -> object:
    return "value" in outcome.keys() and ("error" not in outcome or _TEXT(StepError(**outcome["error"]).message))  # noqa: SIM118


def _has_causes(ending: Any) -> bool:
    lists = [ending.get("causes") or (), *ending.get("failed_undos", {}).values()]
    return all(_CAUSE(Cause(*one)._asdict()) for causes in lists for one in causes)


def _is_start(start: Any) -> bool:
    # A newer format is refused with its own advice.
    return start["format"] > FORMAT or bool(Start(**start) and _START(start))


_TEXT, _FLAG, _DICTIONARY = _of(str), _one_of(0, 1), _of(dict)
_SOURCE = _has({"env": _of(str, NoneType), "was_given": _FLAG, "was_empty": _FLAG})
_START = _has(
    dict.fromkeys(("folder", "main", "operation", "seed"), _TEXT)
    | {"inputs": _DICTIONARY, "values": _DICTIONARY, "not_in_environment": _of(list)}
    | {"secrets": lambda sources: all(map(_SOURCE, sources.values()))}
)
_CAUSE = _has({"strand": _STRAND.fullmatch, "slot": _is_count, "until": _is_count})
_STOP = _has(
    {"ticks": _is_count, "level": _of(int, NoneType), "finished": _or_null(_is_count), "draws": _is_count}
    | {"error": _of(str, NoneType)}
)
_RUN: dict[str, Test] = {
    "status": _one_of(*RUN_STATUSES),
    "epoch": _is_count,
    "started": _is_time,
    "ended": _or_null(_is_time),
    "start": _stored(_is_start),
    "outcome": _or_null(_stored(_has_causes)),
    "undo": _one_of(0, 1, 2),
    "snapshot": _TEXT,
}
_EFFECT: dict[str, Test] = {
    "id": _is_count,
    "strand": _STRAND.fullmatch,
    "slot": _is_count,
    "entry": _is_count,
    "kind": _TEXT,
    "fingerprint": re.compile("[0-9a-f]{24}").fullmatch,
    "repeatable": _FLAG,
    "writes": _FLAG,
    "state": _one_of("started", "finished", "failed", "discarded", "set_aside"),
    "question": _or_null(_TEXT),
    "started": _is_time,
    "ended": _or_null(_is_time),
    "clock": _is_time,
    "release": _is_count,
    "outcome": _or_null(_stored(_is_outcome)),
}
# The kinds of effect whose values the runtime itself reads.
_VALUES: dict[str, Test] = {
    TIMEOUT: lambda value: _STOP(Stop(**value)._asdict()),
    QUESTION: _TEXT,
    "join": _is_count,
    "undone": lambda failed: all(map(_is_count, failed)),
}
_WAIT: dict[str, Test] = {
    "id": re.compile("q[0-9]{1,9}").fullmatch,
    "kind": _one_of(*WAIT_KINDS),
    "question": _TEXT,
    "asked": _is_time,
    "expires": _or_null(lambda time: math.isfinite(time) and time >= 0),
    "answer": _one_of(None, "approved", "already_done", "rejected", "expired", "withdrawn"),
    "answered_by": _or_null(_TEXT),
    "reason": _or_null(_TEXT),
    "answered": _or_null(_is_time),
    "value": _or_null(_stored(lambda value: True)),
    "needs_value": _FLAG,
    "detail": _or_null(_stored(_DICTIONARY)),
    "strand": _STRAND.fullmatch,
    "key": _or_null(_TEXT),
}
_ENTRY: dict[str, Test] = {
    "id": _is_count,
    "parent": _or_null(_is_count),
    **dict.fromkeys(("strand", "type", "name", "status"), _TEXT),
    "started": _is_time,
    "ended": _or_null(_is_time),
    "text": _or_null(_TEXT),
    "detail": _or_null(_stored(_DICTIONARY)),
}


def _passes(test: Test, value: Any) -> bool:
    try:
        return bool(test(value))
    except UNREADABLE:
        return False


def refuse_damage(database: Database, run: RunRecord) -> None:
    """Raises DamagedRun."""
    if fault := next(_faults(database, run), None):
        raise DamagedRun(run.id, fault)


def _faults(database: Database, run: RunRecord) -> Iterator[str]:
    """Only the first fault counts, because each check relies on the earlier ones having passed."""
    own, asked, places = list[Row](), set[str](), list[_Place]()

    def look_at(effect: Row) -> str | None:
        is_older = effect["release"] < RELEASE
        has_place = effect["state"] not in ("discarded", "set_aside")
        places.append(_Place(effect["strand"], effect["slot"], effect["id"], has_place, is_older))
        return _contradiction(effect, asked)

    yield from _rows(database, run, "runs", _RUN, "its row in the store", own.append)
    if fault := _snapshot_fault(database, own[0]["snapshot"]):
        yield f"its snapshot of the project is {fault}"
    yield from _rows(database, run, "entries", _ENTRY, "row {} of its log", lambda row: None)
    yield from _rows(database, run, "questions", _WAIT, "its question {}", lambda row: asked.add(row["id"]))
    yield from _rows(database, run, "effects", _EFFECT, "row {} of its journal", look_at)
    yield from _gaps(places)


def _snapshot_fault(database: Database, digest: str) -> str | None:
    try:
        rows = database.query("SELECT files FROM snapshots WHERE digest = ?", (digest,))
    except StoreError as error:
        if not _NOT_TEXT.search(str(error)):
            raise
        return "unreadable"
    if not rows:
        return "missing"
    is_whole = _passes(lambda files: Snapshot.of(bytes(memoryview(files))).digest == digest, rows[0][0])
    return None if is_whole else "not as it was stored"


def _rows(
    database: Database,
    run: RunRecord,
    table: str,
    tests: Mapping[str, Test],
    name: str,
    look_at: Callable[[Row], str | None],
) -> Iterator[str]:
    """`look_at` gets each row that is readable, and may give a fault. No row is kept, as a journal may be long."""
    select = f"SELECT {{}} FROM {table} WHERE {'number' if table == 'runs' else 'run'} = ?"
    try:
        if table == "effects":
            rows = query_effects(database, run.number, tests)
        else:
            columns = ", ".join(tests)
            found = (
                database.query(select.format(columns), (run.number,))
                if table == "runs"
                else rows_of(database, table, run.number, columns)
            )
            rows = (dict(zip(tests, values, strict=True)) for values in found)
        for row in rows:
            for column, test in tests.items():
                if not _passes(test, row[column]):
                    yield f'{name.format(row.get("id"))} has an unreadable "{column}"'
            if fault := look_at(row):
                yield f"{name.format(row['id'])} {fault}"
    except StoreError as error:
        if not (named := _NOT_TEXT.search(str(error))):
            raise
        for number, data in database.query(select.format(f"id, CAST({named[1]} AS BLOB)"), (run.number,)):
            if data and not _passes(bytes.decode, data):
                yield f'{name.format(number)} has an unreadable "{named[1]}"'
        raise


def _contradiction(row: Row, asked: set[str]) -> str | None:
    state, kind, question = row["state"], row["kind"], row["question"]
    if state == "started":
        if kind in _VALUES or (row["ended"] and not question and row["outcome"]):
            return "has ended, but is marked as started"
        return f'names the question "{question}", which is missing' if question and question not in asked else None
    if state not in ("finished", "failed"):
        return None
    outcome = decode(row["outcome"]) if row["outcome"] and (kind in _VALUES or state == "failed") else {}
    if not row["outcome"] or (state == "failed" and "error" not in outcome):
        return f"is marked as {state}, but does not say how"
    if kind in _VALUES and state == "finished" and not _passes(_VALUES[kind], outcome["value"]):
        return 'has an unreadable "outcome"'
    if kind == QUESTION and state == "finished" and outcome["value"] not in asked:
        return f'names the question "{outcome["value"]}", which is missing'
    return None


def _gaps(places: list[_Place]) -> Iterator[str]:
    """A replay would take a lost row for an effect that is still to be made, and repeat it."""
    # An owner may have stopped between discarding an older release's row and writing its own.
    replaced = {place[:2] for place in places if place.is_older and not place.is_current}
    for strand, own in groupby(sorted(place for place in places if place.is_current), attrgetter("strand")):
        due = 0
        for _, slot, row, _, _ in own:
            if slot < due:
                yield f"row {row} of its journal stands in the place of another"
            if any((strand, missing) not in replaced for missing in range(due, slot)):
                yield f"a row of its journal is missing or out of place before row {row}"
            due = slot + 1
