"""Reads the requests and outcomes of a journal piece by piece, because together they may not fit into memory."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator
from typing import Any

from engine.store.database import Database, Row, first_value

# A larger value stays in the store until it is needed. A smaller one would cost more to fetch alone than to hold.
LARGE_BYTES = 8192
_PAGE_ROWS = 32
_PAGES_HELD = 4
_LISTED_ROWS = 500


def _if_small(column: str) -> str:
    """SQL for the column's value, which is null if that is large."""
    return f"CASE WHEN LENGTH({column}) <= {LARGE_BYTES} THEN {column} END AS {column}"


def read_column(database: Database, run: int, column: str, effect: int) -> Any:
    """Raises LookupError if the row has gone."""
    rows = database.query(f"SELECT {column} FROM effects WHERE run = ? AND id = ?", (run, effect))
    if not rows:
        raise LookupError(f"the row {effect} is missing")
    return rows[0][0]


def rows_of(database: Database, table: str, run: int, columns: str, last: int | None = None) -> Iterator[Row]:
    """A run's rows in the order of their ids, up to `last`, read a page at a time. The first column is the id."""
    # A live run may add rows faster than they are read.
    last = first_value(database, f"SELECT MAX(id) FROM {table} WHERE run = ?", run) if last is None else last
    sql = f"SELECT {columns} FROM {table} WHERE run = ? AND id <= ?"
    rows = database.query(f"{sql} ORDER BY id LIMIT {_LISTED_ROWS}", (run, last)) if last is not None else []
    while len(rows) == _LISTED_ROWS:
        yield from rows
        rows = database.query(f"{sql} AND id > ? ORDER BY id LIMIT {_LISTED_ROWS}", (run, last, rows[-1][0]))
    yield from rows


def select_effects(database: Database, run: int, columns: Collection[str]) -> Iterator[Row]:
    """The rows in the order of their ids. One more column says whether the outcome is large, and so was left out."""
    chosen = ", ".join(_if_small(name) if name == "outcome" else name for name in columns)
    return rows_of(database, "effects", run, f"{chosen}, LENGTH(outcome) > {LARGE_BYTES}")


def query_effects(database: Database, run: int, columns: Collection[str]) -> Iterator[dict[str, Any]]:
    """The rows as dictionaries, in the order of their ids. A large outcome is read each time that it is looked up."""

    class LazyRow(dict[str, Any]):
        def __missing__(self, column: str) -> Any:
            return read_column(database, run, column, self["id"])

    return (
        LazyRow(pair for pair in zip(columns, values, strict=True) if not (is_large and pair[0] == "outcome"))
        for *values, is_large in select_effects(database, run, columns)
    )


class Column:
    """Reads one column of many effects. Small values are fetched a page of rows at a time."""

    def __init__(self, database: Database, run: int, name: str) -> None:
        self._database = database
        self._run = run
        self._name = name
        self._pages: dict[int, dict[int, Any]] = {}
        self._lock = threading.Lock()

    def read(self, effect: int) -> Any:
        with self._lock:
            value = self._page(effect - effect % _PAGE_ROWS).get(effect)
        return read_column(self._database, self._run, self._name, effect) if value is None else value

    def _page(self, first: int) -> dict[int, Any]:
        page = self._pages.pop(first, None)
        if page is None:
            sql = f"SELECT id, {_if_small(self._name)} FROM effects WHERE run = ? AND id >= ? AND id < ?"
            page = {row[0]: row[1] for row in self._database.query(sql, (self._run, first, first + _PAGE_ROWS))}
        self._pages[first] = page
        if len(self._pages) > _PAGES_HELD:
            del self._pages[next(iter(self._pages))]
        return page


class Cell:
    """A function that reads one effect's value. It takes a fifth of the memory of a `partial`."""

    __slots__ = ("_column", "_effect")

    def __init__(self, column: Column, effect: int) -> None:
        self._column, self._effect = column, effect

    def __call__(self) -> Any:
        return self._column.read(self._effect)
