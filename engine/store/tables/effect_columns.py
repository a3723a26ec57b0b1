"""Reads the requests and outcomes of a journal piece by piece, because together they may not fit into memory."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from engine.store.database import Database, Row

# A larger value stays in the store until it is needed. A smaller one would cost more to fetch alone than to hold.
LARGE_BYTES = 8192
_PAGE_ROWS = 32
_PAGES_HELD = 2


def _if_small(column: str) -> str:
    """SQL for the column's value, which is null if that is large."""
    return f"CASE WHEN LENGTH({column}) <= {LARGE_BYTES} THEN {column} END AS {column}"


def read_column(database: Database, run: int, column: str, effect: int) -> Any:
    """Raises LookupError if the row has gone."""
    rows = database.query(f"SELECT {column} FROM effects WHERE run = ? AND id = ?", (run, effect))
    if not rows:
        raise LookupError(f"the row {effect} is missing")
    return rows[0][0]


def select_effects(database: Database, run: int, columns: Collection[str]) -> list[Row]:
    """The rows in the order of their ids. One more column says whether the outcome is large, and so was left out."""
    chosen = ", ".join(_if_small(name) if name == "outcome" else name for name in columns)
    sql = f"SELECT {chosen}, LENGTH(outcome) > {LARGE_BYTES} FROM effects WHERE run = ? ORDER BY id"
    return database.query(sql, (run,))


def query_effects(database: Database, run: int, columns: Collection[str]) -> list[dict[str, Any]]:
    """The rows as dictionaries, in the order of their ids. A large outcome is read each time that it is looked up."""

    class LazyRow(dict[str, Any]):
        def __missing__(self, column: str) -> Any:
            return read_column(database, run, column, self["id"])

    return [
        LazyRow(pair for pair in zip(columns, values, strict=True) if not (is_large and pair[0] == "outcome"))
        for *values, is_large in select_effects(database, run, columns)
    ]


class Column:
    """Reads one column of many effects, for one thread. Small values are fetched a page of rows at a time."""

    def __init__(self, database: Database, run: int, name: str) -> None:
        self._database = database
        self._run = run
        self._name = name
        self._pages: dict[int, dict[int, Any]] = {}

    def read(self, effect: int) -> Any:
        first = effect - effect % _PAGE_ROWS
        page = self._pages.pop(first, None)
        if page is None:
            sql = f"SELECT id, {_if_small(self._name)} FROM effects WHERE run = ? AND id >= ? AND id < ?"
            page = {row[0]: row[1] for row in self._database.query(sql, (self._run, first, first + _PAGE_ROWS))}
        self._pages[first] = page
        if len(self._pages) > _PAGES_HELD:
            del self._pages[next(iter(self._pages))]
        value = page.get(effect)
        return read_column(self._database, self._run, self._name, effect) if value is None else value
