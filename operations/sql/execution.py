"""Runs statements on an open cursor, and turns what they give into plain values."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from operator import length_hint
from typing import Any, cast

from engine import StepError, Value, to_value
from operations.sql.drivers.base import PLAIN, Adapter, Driver, RowFailed, Sources, TooLarge
from operations.sql.effect import no_result
from operations.sql.statement import Parameter, Statement

_BATCH_SETS = 2000
# What a cell counts for at the least, since numbers and nulls take memory too.
_CELL_SIZE = 8


class Execution:
    """Collects one result. Rows past `max_rows` are left out with `truncate`, and fail it without."""

    def __init__(
        self, driver: Driver, cursor: Any, max_rows: int, max_size: int, *, truncate: bool, read_only: bool, advice: str
    ) -> None:
        self.driver = driver
        self.result = no_result()
        self.abandoned = False
        self.has_changed_session = False
        self._cursor = cursor
        self._max_rows = max_rows
        self._max_size = max_size
        self._size = 0
        self._truncate = truncate
        self._read_only = read_only
        self._advice = advice or 'raise the connection\'s "max_rows"'
        self._sets: list[dict[str, Value]] = []
        self._adapters: dict[str, list[Adapter] | None] = {}

    def read(self, statement: Statement) -> Statement:
        """The statement in the connection's present dialect, which in MySQL depends on `sql_mode`."""
        return statement.read_as(self.driver.dialect(self._cursor))

    def run_script(self, statement: Statement, marks: set[str]) -> None:
        """Runs SQL that a script has built, perhaps with `SQLEscape`."""
        with self.driver.standard_quotes(self._cursor, statement.text, marks) as sql:
            self.run(statement if sql == statement.text else Statement(sql, statement.dialect), None)

    def run(self, statement: Statement, params: dict[str, Value] | None) -> int:
        """Without `params`, the text is sent as it is. Gives the number of rows that changed."""
        if self.abandoned:
            raise StepError("abandoned")
        statement = self.read(statement)
        self.has_changed_session |= statement.changes_session
        sql, values = statement.text, None
        if params is not None and statement.names:
            sql, sources = self.driver.compile(statement, params)
            values = next(self._bind(sources, [params], self._adapters_for(statement, sql, sources, params)))
        cursor, kept, before = self._cursor, self.result["rows"], self.driver.total_changes(self._cursor)
        rows = cast(Generator[Sequence[Any]], self.driver.run(cursor, statement, sql, values, self._max_size))
        given = 0
        with closing(rows):
            for row in rows:
                given += 1
                if not kept:
                    self.result["columns"] = [str(column[0]) for column in cursor.description]
                if len(kept) < self._max_rows:
                    kept.append(self._counted(row))
                elif not self._truncate:
                    advice = f"read it in pages, or {self._advice}"
                    raise StepError(f"the query gives more than {self._max_rows:,} rows; {advice}", retryable=False)
                elif self._read_only:
                    # This cancels the query, which in PostgreSQL also undoes its transaction.
                    break
        return 0 if statement.is_query else self._count(self.driver.row_count(cursor, statement, given), before)

    def _counted(self, row: Sequence[Any]) -> list[Value]:
        if PLAIN.issuperset(map(type, row)):
            values, size = list(row), sum(map(length_hint, row))
        else:
            values = [value if type(value) in PLAIN else _plain(value) for value in row]
            size = sum(map(_size, values))
        self._size += max(size, _CELL_SIZE * len(values))
        if self._size > self._max_size:
            raise TooLarge
        return values

    def _count(self, reported: int, total_before: int) -> int:
        changed = reported if reported >= 0 else self.driver.total_changes(self._cursor) - total_before
        self.result["rows_affected"] += changed
        return changed

    def run_each(self, statement: Statement, sets: list[dict[str, Value]], otherwise: Statement | None = None) -> None:
        """`otherwise` runs for each set with which the statement changed no row."""
        self._sets, statement = sets, self.read(statement)
        varies = any(isinstance(part, Parameter) and part.test for part in statement.parts)
        for index, params in enumerate(sets):
            try:
                if not self.run(statement, params) and otherwise:
                    self.run(otherwise, params)
            except (StepError, TooLarge):
                raise
            except Exception as error:
                raise RowFailed(index) from error
            if statement.names and not (varies or otherwise or statement.gives_rows or self._cursor.description):
                self._run_rest(statement, sets)
                return

    def _run_rest(self, statement: Statement, sets: list[dict[str, Value]]) -> None:
        """Runs in batches all sets but the first, which has shown that the statement gives no rows."""
        sql, sources = self.driver.compile(statement, sets[0])
        bound = self._bind(sources, sets, self._adapters_for(statement, sql, sources, sets[0]))
        next(bound)
        for start in range(1, len(sets), _BATCH_SETS):
            if self.abandoned:
                raise StepError("abandoned")
            before = self.driver.total_changes(self._cursor)
            try:
                self._count(self.driver.run_many(self._cursor, sql, islice(bound, _BATCH_SETS)), before)
            except RowFailed as failed:
                failed.index += start
                raise

    def _adapters_for(
        self, statement: Statement, sql: str, sources: Sources, params: dict[str, Value]
    ) -> list[Adapter] | None:
        if sql not in self._adapters:
            self._adapters[sql] = self.driver.adapters(self._cursor, statement, sources, [params, *self._sets])
        return self._adapters[sql]

    def _bind(self, sources: Sources, sets: list[dict[str, Value]], adapters: list[Adapter] | None) -> Iterator[Any]:
        adapt, plain = self.driver.adapt, self.driver.plain
        keys = [f"p{number + 1}" for number in range(len(sources))] if self.driver.by_name else None
        for params in sets:
            values = [params[name] if index is None else params[name][index] for name, index in sources]
            if adapters:
                values = [adapter(value) for adapter, value in zip(adapters, values, strict=True)]
            elif not plain.issuperset(map(type, values)):
                values = list(map(adapt, values))
            yield values if keys is None else dict(zip(keys, values, strict=True))


def _size(value: Value) -> int:
    if isinstance(value, dict):
        return sum(len(key) + max(_size(item), _CELL_SIZE) for key, item in value.items())
    if isinstance(value, list):
        return sum(max(_size(item), _CELL_SIZE) for item in value)
    return length_hint(value)


def _as_hours(span: timedelta) -> str:
    """As MySQL writes a TIME, which may be negative or longer than a day."""
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{'-' * (span.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{rest.seconds:02}{fraction}"


def _plain(value: object) -> Value:
    if isinstance(value, timedelta):
        return _as_hours(value)
    if isinstance(value, datetime) and value.tzinfo:
        # The session's zone says nothing about the value.
        return value.astimezone(UTC)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    try:
        return to_value(value)
    except ValueError:
        return str(value)
