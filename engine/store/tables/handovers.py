"""Hands runs to workers and back. The column `handover` holds a note that the run's caller and its worker share."""

from __future__ import annotations

import time
from collections.abc import Collection
from hashlib import sha256
from typing import NamedTuple

from engine.data.stored import Source
from engine.data.values import Value
from engine.store.codec import decode, encode
from engine.store.database import Database, change, first_value
from engine.store.records import ENTRY_COLUMNS, UNFINISHED, EffectRecord, Entry, RunRecord, Undo
from engine.store.secrets.secrets import Secrets
from engine.store.tables.waits import due_runs

_UNFINISHED = f"status IN {UNFINISHED}"


class Note(NamedTuple):
    # From the caller: the `journal_mark` of a failed run to try again, the files for `resume --latest`, and whether
    # the caller waits for a `respond` step.
    retry: str | None = None
    files: bytes | None = None
    has_caller: bool = False
    # Which commit `files` are from, as in `runs.version`.
    version: str | None = None
    # From a worker: the status, headers and body of that step's response.
    response: list[Value] | None = None
    # From a worker, or any other owner: why it could not work on the run.
    problem: str | None = None
    # From the caller: the encoded amendment of a `resume --set`, for which the worker finds the points.
    amendment: bytes | None = None
    # From a worker: the text so far of each reply that a chat client gets, as pairs of its number and that text.
    drafts: list[Value] | None = None

    def stored(self) -> bytes:
        # A worker of 0.2.0 cannot read a note that has the newer field.
        fields = {name: value for name, value in self._asdict().items() if value is not None}
        return encode(fields, Secrets({}))


class Handover(NamedTuple):
    """`run` has its status as it is stored, whether or not its owner lives."""

    run: RunRecord
    queue: str | None
    note: Note


def journal_mark(effects: list[EffectRecord]) -> str:
    """Changes with the journal, so that a worker knows whether another has begun the retry that a note asks for."""
    return sha256(repr([(effect.id, effect.state, effect.ended) for effect in effects]).encode()).hexdigest()[:24]


def read_handover(database: Database, run_id: str, source: Source | None = None) -> Handover | None:
    """`source` is for a file in the note's response."""
    rows = database.query(f"SELECT {', '.join(RunRecord._fields)}, queue, handover FROM runs WHERE id = ?", (run_id,))
    if not rows:
        return None
    *run, queue, note = rows[0]
    return Handover(RunRecord(*run), queue, Note(**decode(note, source=source)) if note else Note())


def hand_over(database: Database, run: RunRecord, queue: str, note: Note) -> None:
    """For the run's owner. The new epoch makes a worker that has read the run before this read it again."""
    sql = "UPDATE runs SET queue = ?, handover = ?, epoch = epoch + 1 WHERE number = ? AND epoch = ?"
    change(database, sql, queue, note.stored(), run.number, run.epoch)


def write_note(database: Database, run: RunRecord, note: Note) -> None:
    sql = "UPDATE runs SET handover = ? WHERE number = ? AND epoch = ?"
    change(database, sql, note.stored(), run.number, run.epoch)


def note_problem(database: Database, run: RunRecord, problem: str) -> None:
    """For an owner other than a worker, which is about to give the run back. The next owner clears the note."""
    sql = "UPDATE runs SET handover = ? WHERE number = ? AND epoch = ? AND queue IS NULL"
    change(database, sql, Note(problem=problem).stored(), run.number, run.epoch)


def read_problem(database: Database, run: RunRecord) -> str | None:
    """Why the last process that tried to continue the run gave it back, if it still stands as it was left."""
    if run.status not in ("error", "waiting", "interrupted"):
        return None
    note = first_value(database, "SELECT handover FROM runs WHERE number = ?", run.number)
    return Note(**decode(note)).problem if note else None


def requeue(database: Database, run: RunRecord) -> None:
    """A run that a stopping worker has interrupted counts as running again, because another worker takes it."""
    sql = "UPDATE runs SET status = 'running', ended = NULL WHERE number = ? AND epoch = ? AND status = 'interrupted'"
    change(database, sql, run.number, run.epoch)


def take_back(database: Database, run: RunRecord, status: str, problem: str | None = None) -> None:
    """No worker will touch the run until it is handed over again."""
    sql = (
        "UPDATE runs SET status = ?, ended = ?, queue = NULL, handover = ?, epoch = epoch + 1"
        f" WHERE number = ? AND epoch = ? AND {_UNFINISHED}"
    )
    change(database, sql, status, time.time(), Note(problem=problem).stored(), run.number, run.epoch)


def runs_needing_workers(database: Database, queue: str) -> list[str]:
    """The queue's runs that can continue without a person. The others get a signal when they are answered."""
    expiring = "SELECT 1 FROM questions WHERE run = runs.number AND answer IS NULL AND expires IS NOT NULL"
    sql = f"SELECT id FROM runs WHERE queue = ? AND {_UNFINISHED} AND (status != 'waiting' OR EXISTS ({expiring}))"
    return [run_id for (run_id,) in database.query(f"{sql} ORDER BY number", (queue,))]


def runs_to_wake(database: Database, queue: str) -> set[tuple[str, float]]:
    """The queue's runs that something other than Temporal has made due, each with a mark of that occasion."""
    sql = "SELECT id, epoch FROM runs WHERE status = 'running' AND undo = ? AND queue = ?"
    return {*due_runs(database, queue=queue).items(), *database.query(sql, (int(Undo.CANCELLING), queue))}


def read_news(database: Database, run: RunRecord, after: int, also: Collection[int]) -> list[Entry]:
    """The log rows with an id above `after`, and those whose ids are in `also`."""
    sql = f"SELECT {', '.join(ENTRY_COLUMNS)}, detail FROM entries WHERE run = ? AND"
    rows = database.query(
        f"{sql} id > ? UNION ALL {sql} id = ANY(?) ORDER BY id",
        (run.number, after, run.number, [one for one in also if one <= after]),
    )
    return [Entry(*row[:-1], detail=decode(row[-1]) if row[-1] else {}) for row in rows]
