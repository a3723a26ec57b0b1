"""The driver for SQLite."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import count
from operator import itemgetter
from sqlite3 import SQLITE_LIMIT_LENGTH, DataError, complete_statement
from typing import Any

from engine import Value, as_text
from operations.sql.drivers.base import Adapter, Driver, RowFailed, Sets, Sources, TooLarge
from operations.sql.statement import Statement

# SQLite's limit on a value also holds for those that a query only looks at, so it is never set very low.
_LEAST_LENGTH_LIMIT = 16 * 1024 * 1024
# Past that limit these functions give null, and no error.
_SILENT_AT_LIMIT = re.compile(r"\b(printf|format)\s*\(")


class Sqlite(Driver):
    def connect_options(self, seconds: float) -> dict[str, Any]:
        # Left to itself, sqlite3 begins a transaction before some writes only.
        return {"timeout": seconds, "isolation_level": None, "check_same_thread": False}

    def prepare(self, connection: Any) -> None:
        connection.execute(f"pragma foreign_keys = {self.foreign_keys:d}")

    def begin(self, connection: Any) -> None:
        connection.execute("begin")

    def explain(self, error: BaseException) -> str:
        advice = '; add the row that it refers to first, or give the connection "foreign_keys: false"'
        return str(error) + (advice if str(error) == "FOREIGN KEY constraint failed" else "")

    def interrupt(self, connection: Any) -> None:
        connection.interrupt()

    def total_changes(self, cursor: Any) -> int:
        # sqlite3 does not count a write that starts with WITH.
        return int(cursor.connection.total_changes)

    def adapt(self, value: Value) -> Any:
        value = super().adapt(value)
        if isinstance(value, datetime):
            return value.isoformat(" ")
        return as_text(value) if isinstance(value, Decimal | date | time) else value

    def adapters(
        self, cursor: Any, statement: Statement, sources: Sources, first: dict[str, Value], sets: Sets
    ) -> list[Adapter] | None:
        # A decimal goes as text to keep its digits, but to SQLite any text is greater than any sum or product.
        def ordered(value: Value) -> Any:
            return float(value) if isinstance(value, Decimal) else self.adapt(value)

        if not statement.ordered:
            return None
        return [ordered if index is None and name in statement.ordered else self.adapt for name, index in sources]

    def run(self, cursor: Any, statement: Statement, sql: str, values: Any, max_size: int) -> Iterator[Sequence[Any]]:
        start = end = 0
        while values is None and (end := sql.find(";", end) + 1):
            if complete_statement(sql[start:end]):
                if Statement(sql[end:], "sqlite").is_empty:
                    break
                cursor.execute(sql[start:end])
                start = end
        connection = cursor.connection
        usual = connection.getlimit(SQLITE_LIMIT_LENGTH)
        if statement.last.is_query and not _SILENT_AT_LIMIT.search(statement.code):
            # SQLite then refuses a huge cell before it reads or builds it.
            connection.setlimit(SQLITE_LIMIT_LENGTH, min(max(max_size, _LEAST_LENGTH_LIMIT), usual))
        try:
            yield from super().run(cursor, statement, sql[start:], values, max_size)
        except DataError:
            if connection.getlimit(SQLITE_LIMIT_LENGTH) < usual:
                raise TooLarge from None
            raise
        finally:
            connection.setlimit(SQLITE_LIMIT_LENGTH, usual)

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        taken = count()
        try:
            return int(cursor.executemany(sql, map(itemgetter(0), zip(sets, taken, strict=False))).rowcount)
        except Exception as error:
            raise RowFailed(max(next(taken) - 1, 0)) from error
