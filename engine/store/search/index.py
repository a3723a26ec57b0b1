"""Keeps the search index up to date. A run does none of this work: it only gets a row in `index_queue`.

A run goes from the queue to `search_texts`, and later into a block, where it stays. A search looks in that order, so
it misses no run that moves meanwhile. All reading and computing is done before a transaction, which then only checks
that nothing has changed, and writes. So runs never wait long, and any number of processes may do this at once.
"""

from __future__ import annotations

import json
import sys
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterable
from itertools import groupby
from typing import NamedTuple

from engine.store.database import Database, Read, Statements, lock
from engine.store.records import RunRecord
from engine.store.search.contents import UNREADABLE, Contents, read_contents
from engine.store.search.folding import fold
from engine.store.search.terms import block_terms
from engine.store.tables.runs import RUN_COLUMNS

# Runs share most of their terms, so a block costs far less than its runs would alone. A search reads a block whole.
_BLOCK_RUNS = 32
_BLOCK_BYTES = 2**20
# A run that is at work may change without a new epoch, so it stays in the queue.
_DUE = "index_queue LEFT JOIN runs ON number = index_queue.run WHERE (number IS NULL OR status != 'running')"
# Threads take turns, or each would read the same runs.
_turn = threading.Lock()


class Packed(NamedTuple):
    """A row of `search_texts`."""

    epoch: int
    size: int
    texts: bytes


def pack(contents: Contents, epoch: int) -> Packed:
    head = json.dumps([sorted(contents.marks), [row for row, _ in contents.texts]])
    data = "\0".join([head, *(text for _, text in contents.texts)]).encode()
    return Packed(epoch, len(data), zlib.compress(data, 1))


def unpack(stored: bytes) -> tuple[list[str], list[int | None], str]:
    """The marks, the rows, and the texts of those rows with NUL between them."""
    try:
        head, _, texts = zlib.decompress(stored).decode().partition("\0")
        marks, rows = json.loads(head)
    except (zlib.error, *UNREADABLE):
        return [], [], ""
    return marks, rows, texts


def update(database: Database, seconds: float | None = None, progress: Callable[[int, int], None] | None = None) -> int:
    """Index the runs that are due, newest first, and give their number. `progress` gets how many are done, of all."""
    stop, below, done, total = time.monotonic() + (seconds or 0), sys.maxsize, 0, 0
    while True:
        with _turn:
            due = _due(database, below, "TRUE")
            if not due:
                return done
            if progress and not total:
                total = database.query(f"SELECT COUNT(*) FROM {_DUE}")[0][0]
            taken = _index(database, due)
            while _close_block(database):
                pass
        below, done = due[taken - 1].number, done + taken
        if progress:
            progress(min(done, total), total)
        if seconds is not None and time.monotonic() >= stop:
            return done


def forget_removed(database: Database) -> None:
    """Take the runs that have been pruned out of the index."""
    below, removed = sys.maxsize, 0
    while due := _due(database, below, "number IS NULL"):
        with _turn:
            _index(database, due)
        below, removed = due[-1].number, removed + sum(one.block is not None for one in due)
    # Compacting rewrites all terms. After a small removal, later writes do it bit by bit.
    if removed and removed * 10 >= database.query("SELECT COUNT(*) FROM search_texts")[0][0]:
        database.terms.compact()


class _Due(NamedTuple):
    number: int
    block: int | None
    # None if it has been removed.
    run: RunRecord | None


def _due(database: Database, below: int, condition: str) -> list[_Due]:
    block = "SELECT block FROM search_texts WHERE search_texts.run = index_queue.run"
    sql = f"SELECT run, ({block}), {RUN_COLUMNS} FROM {_DUE} AND {condition} AND run < ? ORDER BY run DESC"
    rows = database.query(f"{sql} LIMIT {_BLOCK_RUNS}", (below,))
    return [_Due(number, block, run[0] and RunRecord(*run)) for number, block, *run in rows]


def _index(database: Database, due: list[_Due]) -> int:
    """Gives how many it took, which is fewer if they are large."""
    taken: list[tuple[_Due, Packed | None]] = []
    size = 0
    for one in due:
        packed = one.run and pack(read_contents(database, one.run), one.run.epoch)
        taken.append((one, packed))
        if (size := size + (packed.size if packed else 0)) >= _BLOCK_BYTES:
            break
    for block, group in groupby(taken, lambda pair: pair[0].block):
        _replace(database, block, {one.number: packed for one, packed in group})
    return len(taken)


def _replace(database: Database, block: int | None, fresh: dict[int, Packed | None]) -> None:
    """Runs that have changed since they were read stay in the queue."""
    among = f"IN ({_listed(fresh)})"
    members = f"run {among} AND block IS NOT NULL" if block is None else f"block = {block}"
    before = _read_rows(database, members) if block else {}
    old_terms = _terms_of(before.values())
    new_terms = _terms_of([one for one in (before | fresh).values() if one]) if block else ()
    kept = {number: packed for number, packed in fresh.items() if packed}
    with database.transaction() as statements:
        lock(statements, "search")
        epochs = statements.execute(f"SELECT number, epoch FROM runs WHERE number {among}{database.for_update}")
        if dict(epochs) != _epochs(kept) or not _are_unchanged(statements.execute, members, before):
            return
        statements.execute(f"DELETE FROM search_texts WHERE run {among}")
        rows = [(number, block, *packed) for number, packed in kept.items()]
        statements.executemany("INSERT INTO search_texts (run, block, epoch, size, texts) VALUES (?, ?, ?, ?, ?)", rows)
        statements.execute(f"DELETE FROM index_queue WHERE run {among}")
        if block and old_terms != new_terms:
            _set_terms(database, statements, block, old_terms, new_terms)


def _close_block(database: Database) -> bool:
    """Make a block of the runs that have none, if they are enough."""
    sql = f"SELECT run, size FROM search_texts WHERE block IS NULL ORDER BY run DESC LIMIT {_BLOCK_RUNS}"
    sizes = dict[int, int](database.query(sql))
    if len(sizes) < _BLOCK_RUNS and sum(sizes.values()) < _BLOCK_BYTES:
        return False
    members = f"run IN ({_listed(sizes)}) AND block IS NULL"
    rows = _read_rows(database, members)
    terms = _terms_of(rows.values())
    with database.transaction() as statements:
        lock(statements, "search")
        if rows and _are_unchanged(statements.execute, members, rows):
            statements.execute(f"UPDATE search_texts SET block = ? WHERE {members}", (max(rows),))
            _set_terms(database, statements, max(rows), (), terms)
    return True


def _set_terms(
    database: Database, statements: Statements, block: int, old: Collection[str], new: Collection[str]
) -> None:
    if old:
        database.terms.remove(statements, block, " ".join(old))
    if new:
        database.terms.add(statements, block, " ".join(new))


def _read_rows(database: Database, condition: str) -> dict[int, Packed]:
    rows = database.query(f"SELECT run, epoch, size, texts FROM search_texts WHERE {condition}")
    return {number: Packed(*packed) for number, *packed in rows}


def _are_unchanged(read: Read, condition: str, rows: dict[int, Packed]) -> bool:
    return dict(read(f"SELECT run, epoch FROM search_texts WHERE {condition}", ())) == _epochs(rows)


def _epochs(rows: dict[int, Packed]) -> dict[int, int]:
    return {number: packed.epoch for number, packed in rows.items()}


def _terms_of(rows: Collection[Packed]) -> Collection[str]:
    unpacked = [unpack(row.texts) for row in rows]
    marks = {mark for its_marks, _, _ in unpacked for mark in its_marks}
    return block_terms((fold(texts) for _, _, texts in unpacked), marks) if rows else ()


def _listed(numbers: Iterable[int]) -> str:
    return ", ".join(map(str, numbers))
