"""The terms of the search index, in SQLite's FTS5."""

from __future__ import annotations

import time
from collections.abc import Sequence

from engine.store.database import Database, Statements

_MERGED_PAGES = 200


class SqliteTerms:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, statements: Statements, block: int, terms: str) -> None:
        statements.execute("INSERT INTO search_terms (rowid, terms) VALUES (?, ?)", (block, terms))

    def remove(self, statements: Statements, block: int, terms: str) -> None:
        sql = "INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', ?, ?)"
        statements.execute(sql, (block, terms))

    def blocks_with(self, terms: Sequence[str], others: Sequence[str], below: int, limit: int) -> list[int]:
        query = " OR ".join("(" + " AND ".join(f'"{term}"' for term in group) + ")" for group in (terms, others))
        sql = "SELECT rowid FROM search_terms WHERE search_terms MATCH ? AND rowid < ? ORDER BY rowid DESC LIMIT ?"
        return [block for (block,) in self._database.query(sql, (query, below, limit))]

    def compact(self) -> None:
        """Merges a few pages at a time. A negative number starts a merge of all, and a positive one continues it."""
        pages, changes = -_MERGED_PAGES, 2
        # The statement itself counts as one change.
        while changes > 1:
            began = time.monotonic()
            with self._database.transaction() as statements:
                ((before,),) = statements.execute("SELECT total_changes()")
                statements.execute("INSERT INTO search_terms (search_terms, rank) VALUES ('merge', ?)", (pages,))
                ((changes,),) = statements.execute("SELECT total_changes() - ?", (before,))
            pages = _MERGED_PAGES
            # Other writers only try for the lock now and then, so it is left free half the time.
            time.sleep(time.monotonic() - began)
