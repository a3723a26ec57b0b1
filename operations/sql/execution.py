"""Runs statements on an open cursor, and turns what they give into plain values."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice
from operator import length_hint
from typing import Any, NamedTuple, cast

from engine import StepError, Value, to_value
from operations.sql.drivers.base import PLAIN, Adapter, Driver, RowFailed, Sets, Sources, TooLarge
from operations.sql.effect import no_result
from operations.sql.statement import Parameter, Statement

_BATCH_SETS = 2000
# What a cell counts for at the least, since numbers and nulls take memory too.
_CELL_SIZE = 8


class Job(NamedTuple):
    run: Callable[[Execution], object]
    max_rows: int = 0
    # Whether rows past `max_rows` are left out. Otherwise they fail the job.
    truncate: bool = False
    read_only: bool = False
    # For statements such as VACUUM, which databases refuse inside a transaction.
    autocommit: bool = False
    # How to get more than `max_rows`, if not by the connection's setting.
    advice: str = ""
    # What an error calls the set of parameters at an index.
    name_set: Callable[[int], str] = lambda index: f"row {index + 1:,}"


class Execution:
    """Collects the result of one job."""

    def __init__(self, driver: Driver, cursor: Any, job: Job, max_size: int) -> None:
        self.driver = driver
        self.result = no_result()
        self.abandoned = False
        self.has_changed_session = False
        self.cursor = cursor
        self._job = job
        self._max_size = max_size
        self._size = 0
        self._sets: Sets = []
        self._adapters: dict[str, list[Adapter] | None] = {}

    def read(self, statement: Statement) -> Statement:
        """The statement in the connection's present dialect, which in MySQL depends on `sql_mode`."""
        return statement.read_as(self.driver.dialect(self.cursor))

    def run(self, statement: Statement, params: dict[str, Value] | None) -> int:
        """Without `params`, the text is sent as it is. Gives the number of rows that changed."""
        if self.abandoned:
            raise StepError("abandoned")
        statement = self.read(statement)
        self.has_changed_session |= statement.changes_session
        sql, values = statement.text, None
        if params is not None and statement.names:
            sql, bound = self._compile(statement, [params])
            values = next(bound)
        cursor, kept, before = self.cursor, self.result["rows"], self.driver.total_changes(self.cursor)
        rows = cast(Generator[Sequence[Any]], self.driver.run(cursor, statement, sql, values, self._max_size))
        given, job = 0, self._job
        with closing(rows):
            for row in rows:
                given += 1
                if not kept:
                    self.result["columns"] = [str(column[0]) for column in cursor.description]
                if len(kept) < job.max_rows:
                    kept.append(self._counted(row))
                elif not job.truncate:
                    advice = "read it in pages, or " + (job.advice or 'raise the connection\'s "max_rows"')
                    raise StepError(f"the query gives more than {job.max_rows:,} rows; {advice}", retryable=False)
                elif job.read_only:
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
        changed = reported if reported >= 0 else self.driver.total_changes(self.cursor) - total_before
        self.result["rows_affected"] += changed
        return changed

    def run_each(self, statement: Statement, sets: Sets, otherwise: Statement | None = None) -> None:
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
            if statement.names and not (varies or otherwise or statement.gives_rows or self.cursor.description):
                self._run_rest(statement, sets)
                return

    def _run_rest(self, statement: Statement, sets: Sets) -> None:
        """Runs in batches all sets but the first, which has shown that the statement gives no rows."""
        sql, bound = self._compile(statement, sets)
        next(bound)
        for start in range(1, len(sets), _BATCH_SETS):
            if self.abandoned:
                raise StepError("abandoned")
            before = self.driver.total_changes(self.cursor)
            try:
                self._count(self.driver.run_many(self.cursor, sql, islice(bound, _BATCH_SETS)), before)
            except RowFailed as failed:
                failed.index += start
                raise

    def _compile(self, statement: Statement, sets: Sets) -> tuple[str, Iterator[Any]]:
        """The SQL as the driver takes it, and the values for each of the sets."""
        sql, sources = self.driver.compile(statement, sets[0])
        if sql not in self._adapters:
            self._adapters[sql] = self.driver.adapters(self.cursor, statement, sources, [sets[0], *self._sets])
        return sql, self._bind(sources, sets, self._adapters[sql])

    def _bind(self, sources: Sources, sets: Sets, adapters: list[Adapter] | None) -> Iterator[Any]:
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
