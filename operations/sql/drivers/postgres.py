"""The driver for PostgreSQL, through psycopg."""

import math
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from typing import Any, ClassVar

from psycopg import DataError, capabilities
from psycopg.pq import ExecStatus
from psycopg.types.datetime import DateLoader, TimeLoader, TimestampLoader, TimestamptzLoader, TimetzLoader
from psycopg.types.json import set_json_loads
from psycopg.types.string import TextLoader

from engine import Value, as_text, from_json, to_json
from operations.sql.drivers.base import PLAIN, Adapter, Driver, RowFailed, Sets, Sources
from operations.sql.statement import Statement

# A chunk arrives before it is counted, so it is small. Single rows cost five times the CPU.
_CHUNK_ROWS = 16
_JSON_TYPES = {114: "json", 3802: "json", 199: "json[]", 3807: "json[]"}
_UNKNOWN, _BOOLEAN, _INTEGER, _NUMERIC = 0, 16, 23, 1700
_FIRST_USER_TYPE = 16384
_RAISED_BY_TRIGGER = "P0001"
_SAVEPOINT = "studiolo_types"


class Postgres(Driver):
    # As a double, a float would be cut to 15 digits on its way into a numeric column.
    plain = PLAIN - {float}
    calls_procedures = True
    empty_tests: ClassVar[dict[str, str]] = {"in": "= any('{}')", "not in": "<> all('{}')"}

    def connect_options(self, seconds: float) -> dict[str, Any]:
        # A prepared statement fails once its table has been altered, and behind a connection pooler.
        return {"connect_timeout": max(round(seconds), 2), "prepare_threshold": None}

    def prepare(self, connection: Any) -> None:
        set_json_loads(lambda data: from_json(data if isinstance(data, str) else data.decode()), connection)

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
        # Python has no date for "infinity" or a year outside 1 to 9999, and no time for 24:00.
        for name, loader in {
            "date": DateLoader,
            "time": TimeLoader,
            "timetz": TimetzLoader,
            "timestamp": TimestampLoader,
            "timestamptz": TimestamptzLoader,
        }.items():
            connection.adapters.register_loader(name, or_text(loader))

    def restrict(self, connection: Any, seconds: float, *, read_only: bool) -> None:
        # The step interrupts at its deadline. This later limit stops a statement whose process has died.
        milliseconds = int(min(seconds + 1, 2_000_000) * 1000)
        settings = f"set local statement_timeout = {milliseconds}; set local time zone 'UTC'"
        settings += "; set local standard_conforming_strings = on"
        connection.execute(settings + ("; set transaction read only" if read_only else ""))

    def interrupt(self, connection: Any) -> None:
        connection.cancel_safe(timeout=2)

    def hang_up(self, connection: Any) -> None:
        with socket.socket(fileno=socket.dup(connection.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    def explain(self, error: BaseException) -> str:
        report = getattr(error, "diag", None)
        if not report or not report.message_primary:
            return str(error)
        return "; ".join(filter(None, (report.message_primary, report.message_detail, report.message_hint)))

    def is_bad_data(self, error: BaseException) -> bool:
        return super().is_bad_data(error) or getattr(error, "sqlstate", None) == _RAISED_BY_TRIGGER

    def adapt(self, value: Value) -> Any:
        if isinstance(value, float) and math.isfinite(value):
            return Decimal(as_text(value))
        if not isinstance(value, list):
            return super().adapt(value)
        kinds = {type(item) for item in value if item is not None}
        if kinds & {list, dict}:
            is_table = all(isinstance(item, list) and _is_flat(item) for item in value)
            return list(map(self.adapt, value)) if is_table else to_json(value)
        # psycopg takes no array of mixed types, such as 1 and 2.5, but PostgreSQL reads each from text.
        return [item if item is None else self.adapt(item) if len(kinds) < 2 else as_text(item) for item in value]

    def adapters(
        self, cursor: Any, statement: Statement, sources: Sources, first: dict[str, Value], sets: Sets
    ) -> list[Adapter] | None:
        """A list is an array or JSON, and only the server knows which of them the statement wants."""
        names = [name for name, index in sources if index is None]
        # A number or a boolean is refused by a JSON column too, unless it is sent as JSON.
        kinds = list if statement.is_query else (list, int, float, Decimal)
        # A long list's later sets are not checked yet.
        given = (one for one in chain([first], sets) if isinstance(one, dict))
        telling = next((one for one in given if any(isinstance(one.get(name), kinds) for name in names)), None)
        if telling is None:
            return None
        sql, _ = Driver(self._name, "numeric_dollar").compile(statement, first)
        examples = [telling.get(name) if index is None else None for name, index in sources]
        types = _parameter_types(cursor.connection, sql, examples)
        return [{"json": _as_json, "json[]": _as_json_array}.get(wanted, self.adapt) for wanted in types]

    def run(self, cursor: Any, statement: Statement, sql: str, values: Any, max_size: int) -> Iterator[Sequence[Any]]:
        if statement.gives_rows:
            if values is None and statement.last is not statement:
                cursor.execute(sql.removesuffix(statement.last.text))
                sql = statement.last.text
            # Otherwise the whole result would arrive before a limit could refuse it.
            yield from cursor.stream(sql, values, size=_CHUNK_ROWS if capabilities.has_stream_chunked() else 1)
            return
        cursor.execute(sql, values)
        while cursor.nextset():
            pass
        if cursor.description:
            yield from cursor

    def row_count(self, cursor: Any, statement: Statement, given: int) -> int:
        return given if statement.gives_rows else int(cursor.rowcount)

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


def _as_json(value: Value) -> str | None:
    """Text is taken to be JSON already."""
    return value if value is None or isinstance(value, str) else to_json(value)


def _as_json_array(value: Value) -> Any:
    return [None if item is None else to_json(item) for item in value] if isinstance(value, list) else _as_json(value)


def _is_flat(items: list[Value]) -> bool:
    return not any(isinstance(item, list | dict) for item in items)


def _parameter_types(connection: Any, sql: str, examples: list[Value]) -> list[str]:
    """Asks the server, without running the SQL, whether $1, $2 and so on are "json" or "json[]". Else "" is given."""
    # Without the types of its numbers, the server cannot read `$1 + $2`.
    typed = list(map(_type_of, examples))
    types = _describe(connection, sql, None) or (any(typed) and _describe(connection, sql, typed))
    return [_JSON_TYPES.get(_base_of(connection, one), "") for one in types or typed]


def _type_of(value: Value) -> int:
    if isinstance(value, int):
        return _BOOLEAN if isinstance(value, bool) else _INTEGER
    return _NUMERIC if isinstance(value, float | Decimal) else _UNKNOWN


def _describe(connection: Any, sql: str, given: list[int] | None) -> list[int] | None:
    if connection.autocommit:
        return None
    # A statement that the server cannot prepare would otherwise spoil the transaction.
    connection.execute(f"savepoint {_SAVEPOINT}")
    types = None
    if connection.pgconn.prepare(b"", sql.encode(connection.info.encoding), given).status == ExecStatus.COMMAND_OK:
        described = connection.pgconn.describe_prepared(b"")
        types = [described.param_type(index) for index in range(described.nparams)]
    connection.execute(f"rollback to {_SAVEPOINT}; release {_SAVEPOINT}")
    return types


def _base_of(connection: Any, type_id: int) -> int:
    """A domain counts as the type that it is made of."""
    while type_id >= _FIRST_USER_TYPE:
        (type_id,) = connection.execute("select typbasetype from pg_type where oid = %s", [type_id]).fetchone()
    return type_id
