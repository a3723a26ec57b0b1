"""The driver for MySQL and MariaDB."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from importlib import import_module
from time import monotonic
from typing import Any

from engine import StepError
from operations.sql.dialects import Dialect
from operations.sql.drivers.base import Driver, RowFailed
from operations.sql.statement import Statement

# What `SQLEscape` notes in a run when it is given a backslash.
_LEFT_ALONE, _DOUBLED = "SQLEscape left a backslash", "SQLEscape doubled a backslash"
_NO_BACKSLASH_ESCAPES = 512
_MARK = r"\s*%(?:\(\w+\))?s\s*"
# Drivers join the sets of an insert into one statement, and fill in only its list of values.
_JOINABLE = re.compile(rf"[^%]*\bvalues?\s*\({_MARK}(?:,{_MARK})*\)[^%]*", re.IGNORECASE)
# For how long unwanted rows are read, before it is worth a second connection to stop them.
_SKIP_SECONDS = 0.05
_KILL_SECONDS = 2
# Drivers take these for the database's own failures: a wrong date, a trigger's signal, wrong JSON, and two for a check.
_BAD_DATA = (1292, 1644, 3140, 3819, 4025)


class Mysql(Driver):
    """MariaDB too."""

    _COMMITS = re.compile(
        r"(?!(create|drop)\s+temporary\b)(create|drop|alter|rename|truncate|grant|revoke|lock|optimize|repair|flush)\b"
    )

    # A MyISAM table keeps the rows before the one that failed.
    undoes_batches = False

    def is_bad_data(self, error: BaseException) -> bool:
        return super().is_bad_data(error) or (bool(error.args) and error.args[0] in _BAD_DATA)

    def prepare(self, connection: Any) -> None:
        # Drivers send a time without its zone, so it has to be the session's.
        with closing(connection.cursor()) as cursor:
            cursor.execute("set time_zone = '+00:00'")

    @contextmanager
    def standard_quotes(self, cursor: Any, sql: str, marks: set[str]) -> Iterator[str]:
        # Until `SQLEscape` has met a backslash, any in the SQL is the script's own, and means what MySQL takes it to.
        if "\\" not in sql or marks.isdisjoint((_LEFT_ALONE, _DOUBLED)):
            yield sql
            return
        if _DOUBLED in marks and "\\\\" in sql:
            if _LEFT_ALONE in marks:
                reason = "this run has used SQLEscape both with and without doubling backslashes"
                advice = "leave out the second argument, which no database needs"
                raise StepError(f"{reason}, so the SQL is ambiguous; {advice}", retryable=False)
            sql = sql.replace("\\\\", "\\")
        cursor.execute("select @@session.sql_mode")
        modes = cursor.fetchall()[0][0]
        cursor.execute("set session sql_mode = concat_ws(',', nullif(@@session.sql_mode, ''), 'NO_BACKSLASH_ESCAPES')")
        # The statement's own cursor still holds its count of rows.
        with closing(cursor.connection.cursor()) as other:
            try:
                yield sql
            finally:
                # If the connection is lost, the statement's own error says so.
                with suppress(Exception):
                    other.execute(f"set session sql_mode = '{modes}'")

    def commits_implicitly(self, statement: Statement) -> bool:
        return bool(self._COMMITS.match(statement.code))

    def dialect(self, cursor: Any) -> Dialect:
        status = getattr(getattr(cursor, "connection", None), "server_status", 0)
        return "mysql_plain" if status & _NO_BACKSLASH_ESCAPES else "mysql"

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        if _JOINABLE.fullmatch(sql):
            return super().run_many(cursor, sql, sets)
        changed = 0
        for index, values in enumerate(sets):
            try:
                cursor.execute(sql, values)
            except Exception as error:
                raise RowFailed(index) from error
            changed += cursor.rowcount
        return changed


class Pymysql(Mysql):
    """PyMySQL has no public way to end a wait for its server, so this reaches into it."""

    _greeting_seconds: float | None = None

    def connect_options(self, seconds: float) -> dict[str, Any]:
        # `connect_timeout` does not cover the wait for the server's greeting.
        self._greeting_seconds = seconds = float(min(max(seconds, 1), 86_400))
        return {"connect_timeout": seconds, "read_timeout": seconds}

    def prepare(self, connection: Any) -> None:
        super().prepare(connection)
        if connection._read_timeout is self._greeting_seconds:
            connection._read_timeout = None

    def open_cursor(self, connection: Any) -> Any:
        # The usual cursor takes in the whole result before a limit could refuse it.
        return connection.cursor(import_module("pymysql.cursors").SSCursor)

    def interrupt(self, connection: Any) -> None:
        with self.connect(connect_timeout=_KILL_SECONDS, read_timeout=_KILL_SECONDS) as other:
            other.cursor().execute(f"kill query {connection.thread_id():d}")

    def hang_up(self, connection: Any) -> None:
        connection._sock.shutdown(socket.SHUT_RDWR)

    def run(self, cursor: Any, statement: Statement, sql: str, values: Any, max_size: int) -> Iterator[Sequence[Any]]:
        try:
            yield from super().run(cursor, statement, sql, values, max_size)
        except GeneratorExit:
            with suppress(Exception):
                self._skip_rest(cursor)
            raise
        finally:
            if not cursor.connection.open and cursor._result:
                # Closing the cursor would otherwise read on from the lost connection.
                cursor._result.unbuffered_active = False

    def _skip_rest(self, cursor: Any) -> None:
        """The connection takes no other statement until the result has ended."""
        end = monotonic() + _SKIP_SECONDS
        while cursor.fetchone():
            if monotonic() > end:
                end = float("inf")
                with suppress(Exception):
                    self.interrupt(cursor.connection)

    def row_count(self, cursor: Any, statement: Statement, given: int) -> int:
        return given if cursor.description else int(cursor.rowcount)
