"""The driver for any database that SQLAlchemy knows, and the base of those for particular ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, ClassVar, TypeAlias

from engine import File, Records, StepError, Value, to_json
from operations.sql.dialects import Dialect, dialects_of
from operations.sql.statement import Parameter, Statement

_MARKS = {"qmark": "?", "format": "%s", "pyformat": "%({})s", "named": ":{}", "numeric": ":{}", "numeric_dollar": "${}"}
PLAIN = frozenset({str, int, float, bool, bytes, type(None)})
# The databases in whose quotes a backslash is known to be an ordinary character.
_STANDARD_QUOTES = ("duckdb", "mssql", "oracle", "postgresql", "sqlite")

# For each mark of a statement, the parameter's name and the index of the element, if any.
Sources: TypeAlias = list[tuple[str, int | None]]
Adapter: TypeAlias = Callable[[Value], Any]
Sets: TypeAlias = Sequence[dict[str, Value]]


class RowFailed(Exception):
    """One of a list of parameter sets failed. The driver's error is its cause."""

    def __init__(self, index: int) -> None:
        self.index = index


class TooLarge(Exception):
    """The result is larger than `limits.value_size`."""


class Driver:
    # Opens a connection outside the pool.
    connect: Callable[..., Any]
    # The connection's setting, which only SQLite needs.
    foreign_keys: bool
    # The test for membership in an empty list, by its operator.
    empty_tests: ClassVar[dict[str, str]] = {test: f"{test} (select null where 1 = 0)" for test in ("in", "not in")}
    # The types that need no adapting.
    plain = PLAIN
    # Whether `CallStoredProcedure` works with it.
    calls_procedures = False
    # Whether a failed batch can always be undone, so that its sets can be tried one by one.
    undoes_batches = True

    def __init__(self, name: str, paramstyle: str) -> None:
        self._name = name
        self._mark = _MARKS[paramstyle]
        self.by_name = paramstyle in ("pyformat", "named")

    def connect_options(self, seconds: float) -> dict[str, Any]:
        return {}

    def prepare(self, connection: Any) -> None:
        """Called once for each new connection."""

    def dialect(self, cursor: Any) -> Dialect:
        return dialects_of(f"{self._name}://")[0]

    def open_cursor(self, connection: Any) -> Any:
        return connection.cursor()

    def begin(self, connection: Any) -> None:
        """Most drivers begin a transaction implicitly."""

    def restrict(self, connection: Any, seconds: float, *, read_only: bool) -> None:
        """Tell the database the limits of the next statement."""

    def interrupt(self, connection: Any) -> None:
        """Called from another thread."""
        if cancel := getattr(connection, "cancel", None):
            cancel()

    def hang_up(self, connection: Any) -> None:
        """Called from another thread, when the server has not heeded `interrupt`."""

    def explain(self, error: BaseException) -> str:
        return str(error)

    def is_bad_data(self, error: BaseException) -> bool:
        """Whether a value is at fault, by a constraint or a conversion, and not the SQL or the database."""
        kinds = {kind.__name__ for kind in type(error).__mro__}
        return not kinds.isdisjoint(("IntegrityError", "DataError", "OverflowError", "UnicodeEncodeError"))

    def total_changes(self, cursor: Any) -> int:
        """The rows changed on the connection so far, for statements whose own count the driver does not give."""
        return 0

    def adapt(self, value: Value) -> Any:
        if isinstance(value, datetime) and value.tzinfo:
            # Some drivers drop the zone, and SQLite puts times in order as text.
            return value.astimezone(UTC)
        if isinstance(value, str | float):
            # Drivers go by the exact type.
            return str(value) if isinstance(value, str) else float(value)
        if isinstance(value, File):
            return value.whole()
        return to_json(value) if isinstance(value, list | dict | Records) else value

    def adapters(
        self, cursor: Any, statement: Statement, sources: Sources, first: dict[str, Value], sets: Sets
    ) -> list[Adapter] | None:
        """One for each mark, if a value's place in the statement decides how it is sent."""
        return None

    @contextmanager
    def standard_quotes(self, cursor: Any, sql: str, marks: set[str]) -> Iterator[str]:
        """Gives a script's SQL. Inside the block, a backslash in quotes is plain text, as `SQLEscape` assumes."""
        if self._name not in _STANDARD_QUOTES and "\\'" in sql:
            reason = f"the SQL has a backslash before a quote, which {self._name} might read as an escape"
            raise StepError(f'{reason}; pass that text in the "params" of a sql step', retryable=False)
        yield sql

    def commits_implicitly(self, statement: Statement) -> bool:
        return False

    def compile(self, statement: Statement, params: dict[str, Value]) -> tuple[str, Sources]:
        sources: Sources = []

        def mark(name: str, index: int | None = None) -> str:
            # One mark for each use would leave PostgreSQL unable to tell the type in ":id is null".
            is_known = (self.by_name or "$" in self._mark) and index is None and (name, None) in sources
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

    def run(self, cursor: Any, statement: Statement, sql: str, values: Any, max_size: int) -> Iterator[Sequence[Any]]:
        """The rows of one statement. Few are fetched at a time, because each may be large."""
        cursor.execute(sql) if values is None else cursor.execute(sql, values)
        if cursor.description:
            yield from iter(cursor.fetchone, None)

    def row_count(self, cursor: Any, statement: Statement, given: int) -> int:
        """The number of rows changed by a statement that returned `given` rows, or -1 if the driver does not say."""
        return int(cursor.rowcount)

    def run_many(self, cursor: Any, sql: str, sets: Iterable[Any]) -> int:
        """For a statement that gives no rows. Gives the number that it changed, or -1 if the driver does not say."""
        cursor.executemany(sql, list(sets))
        return int(cursor.rowcount)
