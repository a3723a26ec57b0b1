"""What differs between databases. `Driver` is any that SQLAlchemy knows; SQLite and PostgreSQL add to it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, ClassVar

from engine import Value, as_text, to_json
from operations.sql.statement import Parameter, Statement

_MARKS = {"qmark": "?", "format": "%s", "pyformat": "%({})s", "named": ":{}", "numeric": ":{}"}
_FETCH_ROWS = 1000


class RowFailed(Exception):
    """One of a list of parameter sets failed. The driver's error is its cause."""

    def __init__(self, index: int) -> None:
        self.index = index


class Driver:
    # The test for membership in an empty list, by its operator.
    empty_tests: ClassVar[dict[str, str]] = {test: f"{test} (select null where 1 = 0)" for test in ("in", "not in")}

    def __init__(self, paramstyle: str) -> None:
        self._mark = _MARKS[paramstyle]
        self.by_name = paramstyle in ("pyformat", "named")

    def connect_options(self, seconds: float) -> dict[str, Any]:
        return {}

    def prepare(self, connection: Any) -> None:
        """Called once for each new connection."""

    def begin(self, connection: Any) -> None:
        """Most drivers begin a transaction unasked."""

    def restrict(self, connection: Any, seconds: float, *, read_only: bool) -> None:
        """Tell the database the limits of the next statement."""

    def interrupt(self, connection: Any) -> None:
        """Called from another thread."""
        if cancel := getattr(connection, "cancel", None):
            cancel()

    def explain(self, error: BaseException) -> str:
        return str(error)

    def total_changes(self, cursor: Any) -> int:
        """The rows changed on the connection so far, for statements whose own count the driver does not give."""
        return 0

    def adapt(self, value: Value) -> Any:
        return to_json(value) if isinstance(value, list | dict) else value

    def compile(self, statement: Statement, params: dict[str, Value]) -> tuple[str, list[tuple[str, int | None]]]:
        """The driver's SQL, and for each of its marks the parameter's name and the index of the element, if any."""
        sources: list[tuple[str, int | None]] = []

        def mark(name: str, index: int | None = None) -> str:
            # One mark for each use would leave PostgreSQL unable to tell the type in ":id is null".
            is_known = self.by_name and index is None and (name, None) in sources
            if not is_known:
                sources.append((name, index))
            number = sources.index((name, None)) + 1 if is_known else len(sources)
            return self._mark.format(f"p{number}" if self.by_name else number)

        def write(part: str | Parameter) -> str:
            if isinstance(part, str):
                return part.replace("%", "%%") if "%" in self._mark else part
            if not part.test:
                return mark(part.name)
            if not isinstance(value := params[part.name], list):
                return f"{part.test} ({mark(part.name)})"
            marks = ", ".join(mark(part.name, index) for index in range(len(value)))
            return f"{part.test} ({marks})" if value else self.empty_tests[part.test]

        return "".join(map(write, statement.parts)), sources

    def run(self, cursor: Any, sql: str, values: Any, *, is_query: bool = False) -> Iterator[Sequence[Any]]:
        """The rows of one statement."""
        cursor.execute(sql) if values is None else cursor.execute(sql, values)
        while cursor.description and (rows := cursor.fetchmany(_FETCH_ROWS)):
            yield from rows

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        """For a statement that gives no rows. Gives the number that it changed, or -1 if the driver does not say."""
        cursor.executemany(sql, list(sets))
        return int(cursor.rowcount)


class Sqlite(Driver):
    def connect_options(self, seconds: float) -> dict[str, Any]:
        # Left to itself, sqlite3 begins a transaction before some writes only.
        return {"timeout": seconds, "isolation_level": None, "check_same_thread": False}

    def begin(self, connection: Any) -> None:
        connection.execute("begin")

    def interrupt(self, connection: Any) -> None:
        connection.interrupt()

    def total_changes(self, cursor: Any) -> int:
        # sqlite3 does not count a write that starts with WITH.
        return int(cursor.connection.total_changes)

    def adapt(self, value: Value) -> Any:
        if isinstance(value, datetime):
            return value.isoformat(" ")
        return str(value) if isinstance(value, Decimal | date | time) else super().adapt(value)

    def run(self, cursor: Any, sql: str, values: Any, *, is_query: bool = False) -> Iterator[Sequence[Any]]:
        from sqlite3 import complete_statement

        start = end = 0
        while values is None and (end := sql.find(";", end) + 1):
            if complete_statement(sql[start:end]):
                if Statement(sql[end:]).is_empty:
                    break
                cursor.execute(sql[start:end])
                start = end
        yield from super().run(cursor, sql[start:], values)

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        index = 0

        def counted() -> Iterator[Any]:
            nonlocal index
            for values in sets:
                yield values
                index += 1

        try:
            return int(cursor.executemany(sql, counted()).rowcount)
        except Exception as error:
            raise RowFailed(index) from error


class Postgres(Driver):
    empty_tests: ClassVar[dict[str, str]] = {"in": "= any('{}')", "not in": "<> all('{}')"}

    def connect_options(self, seconds: float) -> dict[str, Any]:
        # A prepared statement fails once its table has been altered, and behind a connection pooler.
        return {"connect_timeout": max(round(seconds), 2), "prepare_threshold": None}

    def prepare(self, connection: Any) -> None:
        from psycopg import DataError
        from psycopg.types.datetime import DateLoader, TimestampLoader, TimestamptzLoader
        from psycopg.types.string import TextLoader

        def or_text(base: Any) -> Any:
            class Loader(base):  # type: ignore[misc]
                def load(self, data: bytes) -> Any:
                    with suppress(DataError):
                        return base.load(self, data)
                    return bytes(data).decode()

            return Loader

        # Python's forms of these lose something, such as the months of an interval. The text is valid input again.
        ranges = [
            f"{of}{multi}range" for of in ("int4", "int8", "num", "date", "ts", "tstz") for multi in ("", "multi")
        ]
        for name in ("interval", "uuid", "inet", "cidr", *ranges):
            connection.adapters.register_loader(name, TextLoader)
        # Python has no date for "infinity".
        for name, loader in {
            "date": DateLoader,
            "timestamp": TimestampLoader,
            "timestamptz": TimestamptzLoader,
        }.items():
            connection.adapters.register_loader(name, or_text(loader))

    def restrict(self, connection: Any, seconds: float, *, read_only: bool) -> None:
        # The step interrupts at its deadline. This later limit stops a statement whose process has died.
        milliseconds = int(min(seconds + 1, 2_000_000) * 1000)
        settings = f"set local statement_timeout = {milliseconds}; set local time zone 'UTC'"
        connection.execute(settings + ("; set transaction read only" if read_only else ""))

    def interrupt(self, connection: Any) -> None:
        connection.cancel_safe(timeout=2)

    def explain(self, error: BaseException) -> str:
        report = getattr(error, "diag", None)
        if not report or not report.message_primary:
            return str(error)
        return "; ".join(filter(None, (report.message_primary, report.message_detail, report.message_hint)))

    def adapt(self, value: Value) -> Any:
        if not isinstance(value, list):
            return super().adapt(value)
        kinds = {type(item) for item in value if item is not None}
        if kinds & {list, dict}:
            return value if all(isinstance(item, list) and _is_flat(item) for item in value) else to_json(value)
        # psycopg takes no array of mixed types, such as 1 and 2.5, but PostgreSQL reads each from text.
        return value if len(kinds) < 2 else [None if item is None else as_text(item) for item in value]

    def run(self, cursor: Any, sql: str, values: Any, *, is_query: bool = False) -> Iterator[Sequence[Any]]:
        from psycopg import capabilities

        if is_query:
            # Otherwise the whole result would arrive before the row limit could refuse it.
            yield from cursor.stream(sql, values, size=_FETCH_ROWS if capabilities.has_stream_chunked() else 1)
            return
        cursor.execute(sql, values)
        while cursor.nextset():
            pass
        if cursor.description:
            yield from cursor

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        def counts() -> Iterator[int]:
            more = cursor.pgresult is not None
            while more:
                yield max(cursor.rowcount, 0)
                more = cursor.nextset()

        try:
            # The result of each set is kept, so their number tells which one failed.
            cursor.executemany(sql, sets, returning=True)
        except Exception as error:
            if getattr(error, "sqlstate", None):
                raise RowFailed(sum(1 for _ in counts())) from error
            raise
        return sum(counts())


def _is_flat(items: list[Value]) -> bool:
    return not any(isinstance(item, list | dict) for item in items)


def driver_for(name: str) -> type[Driver]:
    return {"pysqlite": Sqlite, "psycopg": Postgres}.get(name, Driver)
