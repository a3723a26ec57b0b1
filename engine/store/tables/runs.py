"""Finding, creating and claiming runs."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from engine.data.stored import Source
from engine.data.values import Json
from engine.errors import DuplicateEvent, RunBusy, UsageError, did_you_mean
from engine.store.codec import decode, has_tag, storable
from engine.store.database import Database, Ownership, Statements, first_value, lock
from engine.store.records import RELEASE, UNFINISHED, EffectRecord, RunRecord, Wait
from engine.store.tables.blobs import note_uses
from engine.store.tables.effect_columns import Cell, Column, select_effects
from engine.store.tables.homes import Keeps, Scope, in_todays_home
from engine.store.tables.restores import may_have_run, notice_restore
from engine.store.tables.waits import lock_waits, save_waits

RUN_COLUMNS = ", ".join(f"runs.{name}" for name in RunRecord._fields)
_RUN = f"SELECT {RUN_COLUMNS} FROM runs"
# PostgreSQL cannot index much longer text.
_EVENT_CHARS = 200
_RELEASE_SECONDS = 3
_COMPARED_IDS = 200
_HELD_BYTES = 1 << 20


class Snapshot(NamedTuple):
    digest: str
    files: bytes
    # Which commit the files are from, as in `runs.version`.
    version: str | None = None

    @classmethod
    def of(cls, files: bytes, version: str | None = None) -> Snapshot:
        return cls(sha256(files).hexdigest()[:32], files, version)

    def keep(self, statements: Statements) -> None:
        # Without the lock, `prune` could remove it as unused before the run that uses it is committed.
        lock(statements, "snapshots", shared=True)
        if not list(statements.execute("SELECT 1 FROM snapshots WHERE digest = ?", (self.digest,))):
            statements.execute("INSERT INTO snapshots VALUES (?, ?) ON CONFLICT DO NOTHING", self[:2])


def find_run(database: Database, name: str) -> RunRecord:
    """The run with this id or unique prefix, or the newest for "last"."""
    if name == "last":
        rows = database.query(f"{_RUN} ORDER BY number DESC LIMIT 1")
    else:
        prefix = storable(name.strip().lower()) or "?"
        rows = database.query(f"{_RUN} WHERE id >= ? AND id < ? LIMIT 4", (prefix, prefix + "z"))
    if not rows:
        what = "no run yet" if name == "last" else f'no run "{name}"'
        advice = suggest_run(database, name) or "; `studiolo logs` lists its runs"
        raise UsageError(f"the store {database.location} has {what}{advice}")
    if len(rows) > 1:
        raise UsageError(f'several runs start with "{name}" ({", ".join(row[1] for row in rows)}); type more of the id')
    return with_live_status(database, RunRecord(*rows[0]))


def suggest_run(database: Database, name: str, scope: Scope | None = None) -> str:
    """The end of a message about an unknown run: the one that is most like `name`, or else the newest.

    It compares the newest runs, and the two whose ids sort next to the name, so that a large store is not searched.
    """
    from engine.spelling import names_of

    name = storable(name.strip().lower())
    its, values = scope.condition() if scope else ("TRUE", [])
    select = f"SELECT id FROM runs WHERE {its}"
    ids = [
        run
        for rows in (
            database.query(f"{select} ORDER BY number DESC LIMIT {_COMPARED_IDS}", values),
            database.query(f"{select} AND id < ? ORDER BY id DESC LIMIT 1", [*values, name]),
            database.query(f"{select} AND id > ? ORDER BY id LIMIT 1", [*values, name]),
        )
        for (run,) in rows
    ]
    if not ids:
        return ""
    by_start = {run[: len(name)]: run for run in reversed(ids)} | {"last": "last"}
    nearest = by_start.get(names_of(tuple(by_start)).closest(name) or "")
    return did_you_mean(name, nearest) if nearest else f"; the newest is {ids[0]}"


def with_live_status(database: Database, run: RunRecord) -> RunRecord:
    """A run that is stored as running, and has neither an owner nor a queue of workers, is interrupted."""
    if run.status != "running" or database.is_owned(run.id):
        return run
    # It may have ended between the two queries.
    rows = database.query(f"SELECT {RUN_COLUMNS}, queue FROM runs WHERE number = ?", (run.number,))
    now, queue = (RunRecord(*rows[0][:-1]), rows[0][-1]) if rows else (run, None)
    return now._replace(status="interrupted") if now == run and queue is None else now


class Choice(NamedTuple):
    """Some of the runs, as a condition on their table."""

    condition: str
    values: list[Any]
    # SQL cannot tell a running run from an interrupted one, so this is to be checked afterwards.
    status: str | None


def choose(
    *,
    status: str | None = None,
    project: Scope | str | None = None,
    operation: str | None = None,
    text: str | None = None,
    before: int | None = None,
    since: float | None = None,
    until: float | None = None,
) -> Choice:
    """`operation` matches any operation in the run, and `text` any message or error."""
    has_entry = "EXISTS (SELECT 1 FROM entries WHERE entries.run = runs.number AND {})"
    tests: list[tuple[str, Any]] = [
        ("number < ?", before),
        ("runs.started >= ?", since),
        ("runs.started < ?", until),
        (has_entry.format("type = 'operation' AND LOWER(name) = LOWER(?)"), operation or None),
        (has_entry.format("LOWER(text) LIKE LOWER(?) ESCAPE '!'"), _containing(text) if text else None),
        ("status IN ('running', ?)" if status == "interrupted" else "status = ?", status),
    ]
    used = [(sql, storable(value) if isinstance(value, str) else value) for sql, value in tests if value is not None]
    scope = Scope((project,)) if isinstance(project, str) else project
    its, values = scope.condition() if scope else ("TRUE", [])
    return Choice(" AND ".join([its, *(sql for sql, _ in used)]), [*values, *(value for _, value in used)], status)


def list_runs(database: Database, *, limit: int, **filters: Any) -> list[RunRecord]:
    """Newest first. The filters are those of `choose`."""
    where, values, status = choose(**filters)
    if (span := (filters.get("since"), filters.get("until"))) != (None, None):
        # Otherwise a span with few runs would be looked for among all. Adding 0 makes both databases use the index.
        sql = "SELECT MIN(number + 0), MAX(number + 0) FROM runs WHERE started >= ? AND started < ?"
        ((first, last),) = database.query(sql, (span[0] or 0, float("inf") if span[1] is None else span[1]))
        where = f"{where} AND number BETWEEN {first or 0} AND {last or 0}"
    cut = "" if status in ("running", "interrupted") else f" LIMIT {int(limit)}"
    rows = database.query(f"{_RUN} WHERE {where} ORDER BY number DESC{cut}", values)
    runs = (with_live_status(database, RunRecord(*row)) for row in rows)
    return [run for run in runs if status in (None, run.status)][:limit]


def latest_unfinished(database: Database, scopes: Sequence[Scope]) -> list[RunRecord]:
    """The newest unfinished run of each project in `scopes`, or of every project if that is empty."""
    conditions = [scope.condition() for scope in scopes]
    among = " OR ".join(f"({sql})" for sql, _ in conditions) or "TRUE"
    unnamed = "SELECT MIN(lineage) FROM homes WHERE project = runs.project AND lineage = runs.lineage AND named = 0"
    latest = f"SELECT MAX(number) FROM runs WHERE status IN {UNFINISHED} AND ({among}) GROUP BY project, ({unnamed})"
    values = [value for _, values in conditions for value in values]
    rows = database.query(f"{_RUN} WHERE number IN ({latest}) ORDER BY number DESC", values)
    return [with_live_status(database, RunRecord(*row)) for row in rows]


def is_in(database: Database, run: RunRecord, scope: Scope) -> bool:
    its, values = scope.condition()
    return bool(database.query(f"SELECT 1 FROM runs WHERE number = ? AND {its}", [run.number, *values]))


def _containing(text: str) -> str:
    return "%" + text.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"


def create_run(
    database: Database,
    project: str,
    operation: str,
    snapshot: Snapshot,
    start: bytes,
    event: str | None,
    run_id: str | None = None,
    *,
    home: str = "",
    fill: Callable[[Statements], None] | None = None,
) -> tuple[RunRecord, Ownership]:
    """`home` is the path of the project's main file. Without it, the run is of the project that has the schedules.

    `fill` adds the rows that a fork begins with, in the same commit.
    """
    notice_restore(database)
    home = storable(home)
    run_id, started = run_id or os.urandom(6).hex(), time.time()
    ownership = database.own(run_id)
    if ownership is None:
        raise RunBusy(f"cannot lock a new run in the store {database.location}")
    key = (storable(project), storable(operation), event and _stored_event(event))
    try:
        with database.transaction() as statements:
            snapshot.keep(statements)
            restored = int(event is not None and may_have_run(statements, event))
            values = (*key, run_id, started, snapshot.digest, snapshot.version, start, restored)
            # It returns the id and not the number, which would differ if the transaction had to be sent again.
            added = statements.execute(
                "INSERT INTO runs (project, operation, event, id, status, started, epoch, snapshot, version, start,"
                f" restored, release, lineage) VALUES (?, ?, ?, ?, 'running', ?, 1, ?, ?, ?, ?, {RELEASE},"
                " (SELECT MIN(lineage) FROM homes WHERE project = ? AND (path = ? OR (? = '' AND keeps = ?))))"
                " ON CONFLICT (project, operation, event) WHERE event IS NOT NULL DO NOTHING RETURNING id",
                (*values, key[0], home, home, int(Keeps.RUNS)),
            )
            if not list(added):
                sql = "SELECT id FROM runs WHERE project = ? AND operation = ? AND event = ?"
                raise DuplicateEvent(next(iter(statements.execute(sql, key)))[0])
            if has_tag(start):
                ((number,),) = statements.execute("SELECT number FROM runs WHERE id = ?", (run_id,))
                note_uses(statements, number, start)
            if fill:
                fill(statements)
        (columns,) = database.query(f"{_RUN} WHERE id = ?", (run_id,))
    except BaseException:
        ownership.release()
        raise
    return RunRecord(*columns), ownership


def create_detached(
    statements: Statements, parent: RunRecord, run_id: str, operation: str, start: bytes, snapshot: Snapshot | None
) -> None:
    """Adds a run that is due at once, with the parent's files (or `snapshot`), home and workers. It is added once."""
    now = time.time()
    added = statements.execute(
        "INSERT INTO runs (id, operation, started, ended, start, snapshot, status, epoch, release, project, version,"
        f" lineage, queue, restored) SELECT ?, ?, ?, ?, ?, COALESCE(?, snapshot), 'waiting', 1, {RELEASE}, project,"
        " version, lineage, queue, restored FROM runs WHERE number = ? ON CONFLICT (id) DO NOTHING RETURNING id",
        (run_id, storable(operation), now, now, start, snapshot and snapshot.digest, parent.number),
    )
    if list(added):
        ((number,),) = statements.execute("SELECT number FROM runs WHERE id = ?", (run_id,))
        note_uses(statements, number, start)
        wait = Wait("q1", "timer", f"Its start, which the run {parent.id} has asked for", now, now)
        save_waits(statements, parent._replace(number=number), [wait])


def _stored_event(event: str) -> str:
    if len(event) <= _EVENT_CHARS:
        return storable(event)
    return f"{storable(event[:_EVENT_CHARS])}#{sha256(event.encode(errors='surrogatepass')).hexdigest()[:32]}"


def claim_run(
    database: Database, run: RunRecord, answers: Sequence[Wait] = (), queue: str | None = None
) -> tuple[RunRecord, Ownership]:
    """Become the owner of a run that is still as it was seen, and record the answers in the same commit.

    A worker names its `queue`. Anybody else takes the run out of the workers' hands.
    """
    busy = RunBusy(f"another process has taken over the run {run.id}; `studiolo logs {run.id}` shows how it goes")
    notice_restore(database)
    ownership = _own_when_released(database, run)
    if ownership is None:
        raise busy
    try:
        with database.transaction(synced=True) as statements:
            sql = "UPDATE runs SET epoch = epoch + 1 WHERE number = ? AND epoch = ?"
            ended_meanwhile = " AND status IN ('running', ?) RETURNING restored, undo"
            claimed = list(statements.execute(sql + ended_meanwhile, (run.number, run.epoch, run.status)))
            if not claimed:
                raise busy
            # This is a second statement, because the trigger `old_claim` refuses one that sets both epoch and status.
            sql = f"UPDATE runs SET status = 'running', ended = NULL, queue = ?{'' if queue else ', handover = NULL'}"
            statements.execute(f"{sql}, set_aside = 0 WHERE number = ?", (queue, run.number))
            if answers:
                lock_waits(statements, run.project)
                save_waits(statements, run, answers)
    except BaseException:
        ownership.release()
        raise
    restored, undo = claimed[0]
    return run._replace(status="running", epoch=run.epoch + 1, ended=None, restored=restored, undo=undo), ownership


def _own_when_released(database: Database, run: RunRecord) -> Ownership | None:
    """Waits briefly, because an owner stores the run's final status a moment before it releases the run."""
    give_up, unclaimed = time.monotonic() + _RELEASE_SECONDS, "SELECT 1 FROM runs WHERE id = ? AND status != 'running'"
    while (ownership := database.own(run.id)) is None:
        if time.monotonic() > give_up or not database.query(unclaimed, (run.id,)):
            break
        time.sleep(0.01)
    return ownership


def read_start(database: Database, run: RunRecord) -> tuple[bytes, Snapshot]:
    sql = "SELECT start, digest, files, version FROM runs JOIN snapshots ON digest = snapshot WHERE number = ?"
    ((start, digest, files, version),) = database.query(sql, (run.number,))
    return in_todays_home(database, run.number, start), Snapshot(digest, bytes(files), version)


def read_outcome(database: Database, run: RunRecord, source: Source | None = None) -> Json:
    """With secrets masked. A run that has been resumed keeps its last outcome until it stops again."""
    outcome = first_value(database, "SELECT outcome FROM runs WHERE number = ?", run.number)
    return dict(decode(outcome or b"{}", source=source))


def read_ending(database: Database, run: RunRecord, source: Source | None = None) -> Json:
    """The outcome, if the run has ended."""
    return {} if run.status in UNFINISHED else read_outcome(database, run, source)


def read_effects(database: Database, run: RunRecord) -> list[EffectRecord]:
    """Only the first small outcomes are held. The others are read whenever they are asked for."""
    effects, outcomes, room, texts = [], Column(database, run.number, "outcome"), _HELD_BYTES, dict[str, str]()
    for *row, is_large in select_effects(database, run.number, EffectRecord.COLUMNS):
        effects.append(effect := EffectRecord(*row))
        effect.kind = texts.setdefault(effect.kind, effect.kind)
        effect.state = texts.setdefault(effect.state, effect.state)
        if isinstance(effect.held, bytes):
            room -= len(effect.held)
        if is_large or (room < 0 and effect.held):
            effect.held = Cell(outcomes, effect.id)
    return effects


def may_have_had_secret(database: Database, run: RunRecord, if_missing: str) -> bool:
    """Before release 5 no run listed its later owners' secrets. Only the error `if_missing` in its log tells."""
    missed = "SELECT 1 FROM entries WHERE run = runs.number AND text LIKE ? ESCAPE '!'"
    sql = f"SELECT 1 FROM runs WHERE number = ? AND release < 5 AND epoch > 1 AND NOT EXISTS ({missed})"
    return bool(database.query(sql, (run.number, _containing(if_missing))))


def last_start(database: Database, run: RunRecord, operation: str) -> float | None:
    """When the operation last started in an earlier run of the same project. One step that ran alone is no start."""
    sql = "SELECT lineage, MAX(named) FROM runs JOIN homes USING (project, lineage) WHERE number = ? GROUP BY lineage"
    unnamed = tuple(lineage for lineage, named in database.query(sql, (run.number,)) if not named)
    its, values = Scope((run.project,), unnamed or None).condition()
    sql = (
        "SELECT number, entries.started, detail FROM runs JOIN entries ON entries.run = runs.number"
        f" WHERE {its} AND number < ? AND type = 'operation' AND name = ? ORDER BY number DESC, entries.id DESC LIMIT 1"
    )
    below = run.number
    while rows := database.query(sql, [*values, below, storable(operation)]):
        below, started, detail = rows[0]
        if not detail or "only_step" not in decode(detail):
            return float(started)
    return None
