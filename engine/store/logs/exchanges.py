"""The requests and responses of a run as its log shows them. They are read one at a time, with secrets masked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from engine.data.values import Json
from engine.errors import DamagedRow
from engine.store.codec import WITH_TOKENS, decode, listed_tokens
from engine.store.database import Database, Row
from engine.store.records import RunRecord
from engine.store.secrets.secrets import Secrets, masking
from engine.store.tables.effect_columns import Column
from engine.store.tables.requests import StoredRequests


@contextmanager
def reading(run: RunRecord, row: int | str, table: str) -> Iterator[None]:
    """Turns a failure to read a stored row into an error that names the row."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, OSError) as error:
        raise DamagedRow(
            f'the run {run.id} cannot be shown, because its row {row} in the table "{table}" is damaged'
            f" ({error}); restore the store from a backup"
        ) from None


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def times(started: float, ended: float | None) -> Json:
    return {"started": timestamp(started), "duration_ms": ended and round(max(ended - started, 0) * 1000, 1)}


class Lazy(ABC):
    """A part of a log that may be large, and so is read only when it is shown."""

    __slots__ = ()

    @abstractmethod
    def read(self) -> Any: ...


def with_all_read(row: Json) -> None:
    for key, value in row.items():
        if key == "effects":
            row[key] = [effect.read() for effect in value]
        elif isinstance(value, Lazy):
            row[key] = value.read()


class Exchange(Lazy):
    """An effect in a log, read on demand. The exchanges of one log are for one thread at a time."""

    __slots__ = ("_exchanges", "_row", "attempt", "attempt_row", "id", "kind", "slot", "started", "state", "strand")

    def __init__(self, exchanges: Exchanges, row: Row, kind: str) -> None:
        self._exchanges = exchanges
        self._row = row
        self.id: int = row[1]
        self.kind = kind
        self.state: str = row[3]
        self.started: float = row[4]
        self.strand: str = row[7]
        self.slot: int = row[8]
        # The number and the row of the attempt that made it, if its step took several.
        self.attempt: int | None = None
        self.attempt_row: int | None = None

    def read(self) -> Json:
        effect, tokens = self._exchanges.unmasked(self._row), self._exchanges.tokens
        if self.attempt:
            effect["attempt"] = self.attempt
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

    def find(self, entries: Container[int] | None) -> list[tuple[int, Exchange]]:
        """The exchanges of some log rows, or of all rows, each with the id of its log row.

        This reads each exchange once, so that all tokens and any damage are found before anything is shown.
        """
        sql = "SELECT entry, id, kind, state, started, ended, outcome IS NOT NULL, strand, slot FROM effects"
        found = []
        for row in self._database.query(f"{sql} WHERE run = ? ORDER BY id", (self._run.number,)):
            if entries is None or row[0] in entries:
                effect = self.unmasked(row)
                # An unfinished effect has not listed its tokens yet, and a journal of format 1 never lists them.
                self.tokens.receive([effect["request"], effect["response"]])
                found.append((row[0], Exchange(self, row, effect["kind"])))
        return found

    def failure(self, effect: int) -> str | None:
        with reading(self._run, effect, "effects"):
            stored = self._outcomes.read(effect)
            message = (decode(stored) if stored else {}).get("error", {}).get("message")
            return message and self.tokens.mask_text(message)

    def unmasked(self, row: Row) -> Json:
        """Tokens that only other rows list are not masked yet. An outcome stored after `find` is left out."""
        _, number, kind, state, started, ended, has_outcome = row[:7]
        with reading(self._run, number, "effects"):
            stored = has_outcome and self._outcomes.read(number)
            outcome = decode(stored) if stored else {}
            effect = {"id": number, "kind": kind, "state": state, "error": outcome.get("error", {}).get("message")}
            exchange = {"request": decode(self._requests.read(number)), "response": outcome.get("value")}
            return effect | times(started, ended) | exchange
