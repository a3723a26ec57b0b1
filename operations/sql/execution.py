"""Runs statements on an open cursor, and turns what they give into plain values."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import repeat
from operator import length_hint
from typing import Any, NamedTuple, cast

from engine import Batch, Records, RecordsWriter, StepError, StoreError, Value, as_columns, to_value
from operations.sql.drivers.base import PLAIN, Adapter, Driver, RowFailed, Sets, Sources, TooLarge
from operations.sql.effect import no_result, unique_names
from operations.sql.statement import Parameter, Statement

_BATCH_SETS = 2000
_HELD_SIZE = 4 * 1024 * 1024
_SAVEPOINT = "studiolo_rejects"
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
    # Takes the rows of a result that is too long for memory. Without it, `limits.value_size` bounds them.
    spill: RecordsWriter | None = None
    # Takes the index and the error of each set that has bad data. Without it, such a set fails the job.
    reject: Callable[[int, str], None] | None = None
    progress: Callable[[int, int], None] = lambda done, total: None


class Execution:
    """Collects the result of one job."""

    def __init__(self, driver: Driver, cursor: Any, job: Job, max_size: int) -> None:
        self.driver = driver
        self.result = no_result()
        self.abandoned = False
        self.has_changed_session = False
        self.cursor = cursor
        # Gets sets of parameters, and the index of the first, before they are sent. It may raise StepError.
        self.check: Callable[[Batch, int], None] = lambda batch, start: None
        self._job = job
        self._max_size = max_size
        self._size = self.spilled = 0
        self._gave_rows = False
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
            sql, sources = self._compile(statement, params)
            values = next(self._bind(sources, [params], self._adapters[sql]))
        cursor, kept, before = self.cursor, self.result["rows"], self.driver.total_changes(self.cursor)
        rows = cast(Generator[Sequence[Any]], self.driver.run(cursor, statement, sql, values, self._max_size))
        given, job = 0, self._job
        with closing(rows):
            for row in rows:
                given += 1
                if not (kept or self.spilled):
                    self.result["columns"] = [str(column[0]) for column in cursor.description]
                if self.spilled + len(kept) < job.max_rows:
                    kept.append(self._counted(row))
                    if job.spill and self._size > _HELD_SIZE:
                        self.spill()
                elif not job.truncate:
                    advice = "read it in pages, or " + (job.advice or 'raise the connection\'s "max_rows"')
                    raise StepError(
                        f"the query gives more than {job.max_rows:,} rows; {advice}", retryable=False, kind="limit"
                    )
                elif job.read_only:
                    # This cancels the query, which in PostgreSQL also undoes its transaction.
                    break
        return 0 if statement.is_query else self._count(self.driver.row_count(cursor, statement, given), before)

    def spill(self) -> None:
        """Moves the rows so far from the result to the job's writer."""
        writer, rows, start = self._job.spill, self.result["rows"], 0
        assert writer
        names = as_columns(unique_names(self.result["columns"]))
        while start < len(rows):
            part = rows[start : (start := start + writer.batch_length)]
            writer.add(Batch.of_columns(names, list(zip(*part, strict=True))))
        self._size, self.spilled = 0, self.spilled + len(rows)
        rows.clear()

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
        in_batches = statement.names and not (varies or otherwise or statement.gives_rows)
        for index, params in enumerate(sets):
            self.check(_batch_of([params]), index)
            # The first set that runs shows whether the statement gives rows.
            if self._run_one(statement, index, params, otherwise) and in_batches and not self._gave_rows:
                self._run_rest(statement, sets, index + 1)
                return
            self._job.progress(index + 1, len(sets))

    def _run_one(self, statement: Statement, index: int, params: Value, otherwise: Statement | None = None) -> bool:
        """False if the set is rejected."""
        try:
            with self._undone_on_failure():
                if not self.run(statement, params) and otherwise:
                    self.run(otherwise, params)
                self._gave_rows = bool(self.cursor.description)
        except (StepError, StoreError, TooLarge):
            raise
        except Exception as error:
            if not (self._job.reject and self._is_bad_data(error)):
                raise RowFailed(index) from error
            self._job.reject(index, self.driver.explain(error))
            return False
        return True

    def _run_rest(self, statement: Statement, sets: Sets, start: int) -> None:
        sql, sources = self._compile(statement, sets[0])
        for batch in _batches(sets, start):
            if self.abandoned:
                raise StepError("abandoned")
            self.check(batch, start)
            if not self._run_batch(sql, sources, batch, start):
                for index, params in enumerate(batch.items, start):
                    self._run_one(statement, index, params)
            start += batch.length
            self._job.progress(start, len(sets))

    def _run_batch(self, sql: str, sources: Sources, batch: Batch, start: int) -> bool:
        """False if nothing of it stands, and its sets are to be tried one by one."""
        if self._job.reject and not self.driver.undoes_batches:
            return False
        bound, before = self._bind_batch(sources, batch, self._adapters[sql]), self.driver.total_changes(self.cursor)
        try:
            with self._undone_on_failure():
                changed = self.driver.run_many(self.cursor, sql, bound)
        except Exception as error:
            if self._job.reject and self._is_bad_data(error):
                return False
            if isinstance(error, RowFailed):
                error.index += start
            raise
        self._count(changed, before)
        return True

    def _is_bad_data(self, error: Exception) -> bool:
        return self.driver.is_bad_data((isinstance(error, RowFailed) and error.__cause__) or error)

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        """For a job that goes on after bad data, which in PostgreSQL would spoil the whole transaction."""
        if not self._job.reject:
            yield
            return
        self.cursor.execute(f"savepoint {_SAVEPOINT}")
        try:
            yield
        except Exception as error:
            if self._is_bad_data(error):
                self.cursor.execute(f"rollback to savepoint {_SAVEPOINT}")
                self.cursor.execute(f"release savepoint {_SAVEPOINT}")
            raise
        self.cursor.execute(f"release savepoint {_SAVEPOINT}")

    def _compile(self, statement: Statement, params: dict[str, Value]) -> tuple[str, Sources]:
        """The SQL as the driver takes it, and where its values come from."""
        sql, sources = self.driver.compile(statement, params)
        if sql not in self._adapters:
            self._adapters[sql] = self.driver.adapters(self.cursor, statement, sources, params, self._sets)
        return sql, sources

    def _bind_batch(self, sources: Sources, batch: Batch, adapters: list[Adapter] | None) -> Iterable[Any]:
        if batch.names is None:
            return list(self._bind(sources, batch.items, adapters))
        columns = [batch.column(batch.names.index(name)) for name, _ in sources]
        for at, column in enumerate(columns):
            if adapters or not self.driver.plain.issuperset(map(type, column)):
                columns[at] = list(map(adapters[at] if adapters else self.driver.adapt, column))
        rows, keys = zip(*columns, strict=True), [f"p{number + 1}" for number in range(len(sources))]
        return map(dict, map(zip, repeat(keys), rows)) if self.driver.by_name else rows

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


def _batches(sets: Sets, start: int) -> Iterator[Batch]:
    """The sets from the index `start` on."""
    if not isinstance(sets, Records):
        for first in range(start, len(sets), _BATCH_SETS):
            yield _batch_of(sets[first : first + _BATCH_SETS])
        return
    for batch in sets.batches():
        if start < batch.length:
            yield _batch_of(batch.items[start:]) if start > 0 else batch
        start -= batch.length


def _batch_of(sets: Sets) -> Batch:
    return Batch(len(sets), None, lambda _: sets)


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
