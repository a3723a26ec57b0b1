"""Answers a search. The index only narrows it down: each hit is checked against the run's texts."""

from __future__ import annotations

import re
import sys
from bisect import insort
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypedDict

from engine.store.codec import storable
from engine.store.database import Database
from engine.store.records import RunRecord
from engine.store.search.contents import UNBROKEN_CHARS, read_contents
from engine.store.search.folding import excerpt, fold
from engine.store.search.index import unpack
from engine.store.search.terms import DENSE, EVERY_BLOCK, mark_term, text_terms
from engine.store.tables.runs import RUN_COLUMNS, Choice, with_live_status

# A shorter start of an id would match runs by chance.
_ID_START = re.compile(r"[0-9a-f]{4,}")
_PAGE_BLOCKS = 32
_RECENT_RUNS = 500


class Match(TypedDict):
    row: int | None
    text: str


class Hit(NamedTuple):
    run: RunRecord
    # None if no text was asked for.
    match: Match | None


def find_runs(database: Database, choice: Choice, text: str, marks: set[str], limit: int) -> list[Hit]:
    """The newest of the chosen runs that have the text and all the marks."""
    return _Search(database, choice, fold(storable(text)), marks, limit).hits()


def find_rows(database: Database, run: RunRecord, text: str) -> list[Match]:
    """Each row of the run's log that has the text."""
    found: dict[int, Match] = {}
    for match in _matches(read_contents(database, run, whole=True).texts, fold(storable(text))):
        if match["row"] is not None:
            found.setdefault(match["row"], match)
    return [found[row] for row in sorted(found)]


def recent_marks(database: Database) -> set[str]:
    rows = database.query(f"SELECT run FROM search_texts ORDER BY run DESC LIMIT {_RECENT_RUNS}")
    return {mark for (number,) in rows for mark in _unpacked(database, number)[0]}


def _unpacked(database: Database, run: int) -> tuple[list[str], list[int | None], str]:
    rows = database.query("SELECT texts FROM search_texts WHERE run = ?", (run,))
    return unpack(rows[0][0]) if rows else ([], [], "")


def _matches(texts: Iterable[tuple[int | None, str]], wanted: str) -> Iterator[Match]:
    return (Match(row=row, text=found) for row, text in texts if (found := excerpt(text, wanted)) is not None)


class _Search:
    def __init__(self, database: Database, choice: Choice, wanted: str, marks: set[str], limit: int) -> None:
        self._database = database
        self._choice = choice
        self._wanted = wanted
        self._parts = [wanted[at : at + UNBROKEN_CHARS] for at in range(0, len(wanted), UNBROKEN_CHARS)]
        self._marks = marks
        self._limit = limit
        self._hits: list[Hit] = []
        self._seen: set[int] = set()

    def hits(self) -> list[Hit]:
        if _ID_START.fullmatch(start := self._wanted.strip()):
            for run, _ in self._select("runs", "id >= ? AND id < ?", start, f"{start}z"):
                if not self._marks or self._marks <= read_contents(self._database, run).marks:
                    self._take(run, Match(row=None, text=run.id))
        # SQLite joins a CROSS JOIN in the order written, and so does not go through all runs.
        for run, _ in self._select("index_queue CROSS JOIN runs", "number = index_queue.run"):
            if self._could_count(run.number):
                contents = read_contents(self._database, run)
                self._check(run, contents.marks, contents.texts)
        self._check_indexed("block IS NULL")
        for block in self._blocks():
            if not self._could_count(block):
                break
            self._check_indexed(f"block = {block}")
        return self._hits

    def _select(self, tables: str, condition: str, *values: object, more: str = "0") -> Iterator[tuple[RunRecord, Any]]:
        sql = f"SELECT {more}, {RUN_COLUMNS} FROM {tables} WHERE {condition} AND {self._choice.condition}"
        rows = self._database.query(sql, [*values, *self._choice.values])
        for extra, *columns in sorted(rows, key=lambda row: -row[1]):
            if columns[0] not in self._seen:
                self._seen.add(columns[0])
                yield RunRecord(*columns), extra

    def _could_count(self, number: int) -> bool:
        return len(self._hits) < self._limit or number > self._hits[-1].run.number

    def _blocks(self) -> Iterator[int]:
        """Those that may have a hit, newest first."""
        marks = [*map(mark_term, self._marks)]
        terms = [*marks, *(term for part in self._parts[:8] for term in text_terms(part))] or [EVERY_BLOCK]
        below, most = sys.maxsize, _PAGE_BLOCKS
        while True:
            blocks = self._database.terms.blocks_with(terms, [DENSE, *marks], below, most)
            yield from blocks
            if len(blocks) < most:
                return
            below, most = blocks[-1], most * 2

    def _check_indexed(self, condition: str) -> None:
        tables = "search_texts CROSS JOIN runs"
        for run, stored in self._select(tables, f"{condition} AND number = search_texts.run", more="texts"):
            if not self._could_count(run.number):
                return
            marks, rows, texts = unpack(stored)
            folded = fold(texts) if self._parts else ""
            if all(part in folded for part in self._parts):
                self._check(run, marks, zip(rows, texts.split("\0"), strict=False))

    def _check(self, run: RunRecord, marks: Iterable[str], texts: Iterable[tuple[int | None, str]]) -> None:
        if not self._marks.issubset(marks):
            return
        match = next(_matches(texts, self._wanted), None) if self._wanted else None
        if match is None and len(self._parts) > 1:
            # A long text may reach from what a request has changed far into what it has kept.
            match = next(_matches(read_contents(self._database, run, whole=True).texts, self._wanted), None)
        if match or not self._wanted:
            self._take(run, match)

    def _take(self, run: RunRecord, match: Match | None) -> None:
        run = with_live_status(self._database, run)
        if self._choice.status in (None, run.status):
            insort(self._hits, Hit(run, match), key=lambda hit: -hit.run.number)
            del self._hits[self._limit :]
