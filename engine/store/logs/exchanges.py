"""The requests and responses of a run as its log shows them. They are read one at a time, with secrets masked."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from engine.store.codec import WITH_TOKENS, decode, listed_tokens
from engine.store.database import Database
from engine.store.logs.damage import reading
from engine.store.records import RunRecord
from engine.store.secrets.secrets import Secrets, masking
from engine.store.tables.effect_columns import Column
from engine.store.tables.requests import StoredRequests

Json = dict[str, Any]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def times(started: float, ended: float | None) -> Json:
    return {"started": timestamp(started), "duration_ms": ended and round(max(ended - started, 0) * 1000, 1)}


class _Row(NamedTuple):
    id: int
    entry: int
    kind: str
    state: str
    started: float
    ended: float | None
    has_outcome: bool


class Exchange:
    """An effect in a log, read on demand. The exchanges of one log are for one thread at a time."""

    __slots__ = ("_exchanges", "_row")

    def __init__(self, exchanges: Exchanges, row: _Row) -> None:
        self._exchanges = exchanges
        self._row = row

    @property
    def kind(self) -> str:
        return self._row.kind

    def read(self) -> Json:
        effect, tokens = self._exchanges.unmasked(self._row), self._exchanges.tokens
        return effect if tokens.are_none else tokens.mask(effect)


class Exchanges:
    def __init__(self, database: Database, run: RunRecord) -> None:
        self._database = database
        self._run = run
        self._requests = StoredRequests(database, run)
        self._outcomes = Column(database, run.number, "outcome")
        # A row may have been written before the run knew that it holds a token.
        self.tokens: Secrets = masking(list(self._listed_tokens()))

    def _listed_tokens(self) -> Iterator[str]:
        sql = "SELECT id FROM effects WHERE run = ? AND SUBSTR(outcome, 1, ?) = ? ORDER BY id"
        for (effect,) in self._database.query(sql, (self._run.number, len(WITH_TOKENS), WITH_TOKENS)):
            with reading(self._run, effect, "effects"):
                tokens = listed_tokens(bytes(self._outcomes.read(effect) or b""))
            yield from tokens

    def find(self, entry: int | None = None) -> list[tuple[int, Exchange]]:
        """The exchanges of one log row, or of all rows, each with the id of its log row.

        This reads each exchange once, so that all tokens and any damage are found before anything is shown.
        """
        sql = (
            "SELECT id, entry, kind, state, started, ended, outcome IS NOT NULL FROM effects WHERE run = ? ORDER BY id"
        )
        rows = [_Row(*row) for row in self._database.query(sql, (self._run.number,)) if entry in (None, row[1])]
        for row in rows:
            effect = self.unmasked(row)
            # An unfinished effect has not listed its tokens yet, and a journal of format 1 never lists them.
            self.tokens.receive([effect["request"], effect["response"]])
        return [(row.entry, Exchange(self, row)) for row in rows]

    def unmasked(self, row: _Row) -> Json:
        """Tokens that only other rows list are not masked yet. An outcome stored after `find` is left out."""
        with reading(self._run, row.id, "effects"):
            stored = row.has_outcome and self._outcomes.read(row.id)
            outcome = decode(stored) if stored else {}
            error = outcome.get("error", {}).get("message")
            exchange = {"request": decode(self._requests.read(row.id)), "response": outcome.get("value")}
            effect = {"id": row.id, "kind": row.kind, "state": row.state, "error": error}
            return effect | times(row.started, row.ended) | exchange
