"""The terms of the search index, in an array with a GIN index. That needs no extension."""

from __future__ import annotations

from collections.abc import Sequence

from engine.store.database import Database, Statements

_ARRAY = "string_to_array(?, ' ')"


class PostgresTerms:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, statements: Statements, block: int, terms: str) -> None:
        statements.execute(f"INSERT INTO search_terms VALUES (?, {_ARRAY})", (block, terms))

    def remove(self, statements: Statements, block: int, terms: str) -> None:
        statements.execute("DELETE FROM search_terms WHERE block = ?", (block,))

    def blocks_with(self, terms: Sequence[str], others: Sequence[str], below: int, limit: int) -> list[int]:
        sql = f"SELECT block FROM blocks_with({_ARRAY}, {_ARRAY}) AS block WHERE block < ? ORDER BY block DESC LIMIT ?"
        return [block for (block,) in self._database.query(sql, (" ".join(terms), " ".join(others), below, limit))]

    def compact(self) -> None:
        """Autovacuum does it."""
