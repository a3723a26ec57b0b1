"""The database functions of scripts, on `sql` connections."""

from __future__ import annotations

from typing import TypeAlias

from engine import ConnectionName, StepContext, StepError, Value, Variable, script_function, to_text
from operations.sql.connection import find_database
from operations.sql.effect import ROWS_AFFECTED
from operations.sql.execution import Execution, Job
from operations.sql.load_statements import checked_name, load_statements, names_in
from operations.sql.procedures import OUTPUT, RETURNED, call_procedure
from operations.sql.statement import Statement
from operations.sql.transactions import Databases

# A variable, or any other value.
InOut: TypeAlias = Variable

_DEFAULT_MAX_ROWS = 10_000


def _text(value: Value) -> str | None:
    return None if value is None else value.hex() if isinstance(value, bytes) else to_text(value)


def _query(host: StepContext, database: str, sql: str, most: int, *, truncate: bool = True) -> list[list[str | None]]:
    """At most `most` rows, or with 0 all that the connection allows. Without `truncate`, more are an error."""
    found = find_database(database, host)
    readings = Statement(sql, found.dialects[0]).readings(found.dialects)
    statement = readings[0]
    if statement.is_empty:
        raise StepError("the SQL holds no statement", retryable=False)
    if all(one.controls_transaction for one in readings):
        advice = "set $jitterbit.scripting.db.transaction, and end it with DBCloseConnection or DBRollbackTransaction"
        raise StepError(f"SQL cannot begin or end a transaction here; {advice}", retryable=False)
    databases, allowed = Databases.of(host), found.settings.max_rows

    def run(execution: Execution) -> None:
        if databases.is_open(database) and execution.driver.commits_implicitly(statement):
            advice = "run it before the transaction begins, or after DBCloseConnection"
            raise StepError(f"this statement would commit the open transaction; {advice}", retryable=False)
        if statement.only_sets and not databases.is_open(database):
            advice = "send it with the SQL that needs it, or inside a transaction"
            raise StepError(f"this setting would end with its statement; {advice}", retryable=False)
        with execution.driver.standard_quotes(execution.cursor, statement.text, host.marks) as text:
            execution.run(statement if text == statement.text else Statement(text, statement.dialect), None)

    job = Job(
        run,
        most if most and (truncate or most < allowed) else allowed,
        truncate=truncate and bool(most),
        advice="set $jitterbit.scripting.db.max_rows: 0 gives all rows" if 0 < most < allowed else "",
        read_only=all(one.only_reads for one in readings),
        autocommit=statement.refuses_transaction,
    )
    result = databases.run({"connection": database, "query": sql}, job)
    if not statement.is_query:
        host.globals.set(ROWS_AFFECTED, result["rows_affected"])
    return [list(map(_text, row)) for row in result["rows"]]


def _all_rows(host: StepContext, database: str, sql: str) -> list[list[str | None]]:
    setting = Databases.of(host).setting("max_rows")
    if not setting:
        # An outcome in a format 1 journal may hold one row more, which its script never saw.
        return _query(host, database, sql, _DEFAULT_MAX_ROWS, truncate=False)[:_DEFAULT_MAX_ROWS]
    if not setting.removeprefix("-").isdecimal():
        raise StepError("$jitterbit.scripting.db.max_rows should be a whole number", retryable=False)
    most = max(int(setting), 0)
    rows = _query(host, database, sql, most and most + 1)
    if most and len(rows) > most:
        host.log(f"the query has more rows than the {most:,} given ($jitterbit.scripting.db.max_rows)", "warning")
        return rows[:most]
    return rows


@script_function("DBExecute")
def db_execute(host: StepContext, database: ConnectionName, sql: str, *outputs: Variable) -> Value:
    """Runs SQL and gives its rows, each an array of texts and nulls. Escape what you put into it with `SQLEscape`.

    With `outputs`, it puts the first row into those variables and gives 1, or gives 0 if there is no row. It sets
    `$jitterbit.scripting.db.rows_affected`. More than 10,000 rows are an error, unless the script has set
    `$jitterbit.scripting.db.max_rows`: to the number of rows to keep, or to 0 for all.

    DBExecute("<TAG>endpoint:database/Crm</TAG>", "select id, name from people")  // [["1", "Ada"], ["2", "Zoë"]]
    DBExecute("<TAG>endpoint:database/Crm</TAG>", "select name from people where id = 2", $name); $name  // "Zoë"
    """
    host.globals.set(ROWS_AFFECTED, 0)
    if not outputs:
        return _all_rows(host, database, sql)
    rows = _query(host, database, sql, 1)
    for index, output in enumerate(outputs if rows else ()):
        output.set(rows[0][index] if index < len(rows[0]) else None)
    return min(len(rows), 1)


@script_function("DBLookup")
def db_lookup(host: StepContext, database: ConnectionName, sql: str) -> Value:
    """The first column of the first row as text, or null if there is no row. Binary data comes as hex.

    DBLookup("<TAG>endpoint:database/Crm</TAG>", "select count(*) from people")  // "2"
    DBLookup("<TAG>endpoint:database/Crm</TAG>", "select name from people where id = 9")  // null
    """
    rows = _query(host, database, sql, 1)
    return rows[0][0] if rows and rows[0] else None


@script_function("DBLookupAll")
def db_lookup_all(host: StepContext, database: ConnectionName, sql: str) -> Value:
    """The rows, as `DBExecute` gives them.

    DBLookupAll("<TAG>endpoint:database/Crm</TAG>", "select name from people order by id")  // [["Ada"], ["Zoë"]]
    """
    return _all_rows(host, database, sql)


@script_function("CacheLookup")
def cache_lookup(host: StepContext, database: ConnectionName, sql: str) -> Value:
    """`DBLookup` that asks the database only once for the same query within a step, such as one transformation.

    CacheLookup("<TAG>endpoint:database/Crm</TAG>", "select name from people where id = 1")  // "Ada"
    """
    answers = Databases.of(host).answers
    if (database, sql) not in answers:
        answers[database, sql] = db_lookup.run(host, database, sql)
    return answers[database, sql]


@script_function("DBCloseConnection")
def db_close_connection(host: StepContext, database: ConnectionName) -> None:
    """Commits the open transaction, if there is one.

    Statements join a transaction while `$jitterbit.scripting.db.transaction` is true or `.auto_commit` is false. It
    is also committed when its step succeeds, and rolled back when the step or one of its statements fails.

    DBCloseConnection("<TAG>endpoint:database/Crm</TAG>")  // null
    """
    find_database(database, host)
    Databases.of(host).commit(database)


@script_function("DBRollbackTransaction")
def db_rollback_transaction(host: StepContext, database: ConnectionName) -> None:
    """Undoes the transaction that this step has open. It is an error if the writes are committed already.

    DBRollbackTransaction("<TAG>endpoint:database/Crm</TAG>")  // null
    """
    find_database(database, host)
    Databases.of(host).roll_back(database)


@script_function("CallStoredProcedure")
def call_stored_procedure(
    host: StepContext, database: ConnectionName, name: str, rows: Variable, *arguments: InOut
) -> Value:
    """Calls a PostgreSQL function or procedure. Gives the function's value, or else null.

    `rows` receives a function's rows as arrays of texts. A variable in the place of a procedure's output receives that.

    CallStoredProcedure("<TAG>endpoint:database/Crm</TAG>", "upper", $rows, "ada")  // "ADA"
    """
    name, values = checked_name(name, "procedure"), [argument.get() for argument in arguments]
    most = find_database(database, host).settings.max_rows
    request = {"connection": database, "query": f"CALL {name}", "params": {"arguments": values}}
    result = Databases.of(host).run(request, Job(lambda execution: call_procedure(execution, name, values), most))
    first = dict(zip(result["columns"], result["rows"][0], strict=True)) if result["rows"] else {}
    outputs = {f"{OUTPUT}{number}": argument for number, argument in enumerate(arguments, 1)}
    has_outputs = bool(first) and first.keys() <= outputs.keys()
    rows.set([] if has_outputs else [list(map(_text, row)) for row in result["rows"]])
    for column in first if has_outputs else ():
        outputs[column].set(first[column])
    return first.get(RETURNED)


@script_function("DBLoad", "DBWrite")
def db_load(
    host: StepContext,
    source: ConnectionName,
    database: ConnectionName,
    mode: int,
    table: str,
    columns: str,
    keys: str = "",
    skip_lines: int = 0,
    date_format: str = "",
    date_time_format: str = "",
) -> None:
    """Puts the CSV file of a `folder` connection into a table, in one transaction. An empty cell is null.

    `columns` names the table's column for each of the file's, and `skip_lines` skips a header. The mode 2 inserts,
    3 updates the rows with the same `keys`, and 1 does whichever fits. The two formats must be empty, because dates
    reach the database as they are written.

    DBLoad("<TAG>Sources/People</TAG>", "<TAG>Targets/Crm</TAG>", 1, "people", "id,name", "id", 1)  // null
    """
    from operations.file.csv_reading import Table
    from operations.file.errors import FileFault
    from operations.file.formats import Options
    from operations.file.functions import read_file

    if date_format or date_time_format:
        advice = "convert the dates with CVTDate in a mapping, and write the rows with a sql step"
        raise StepError(f"DBLoad takes no date formats; {advice}", retryable=False)
    names = names_in(columns)
    statement, otherwise = load_statements(mode, checked_name(table, "table"), names, names_in(keys))
    options = Options(columns=[f"c{number}" for number, _ in enumerate(names, 1)], skip_lines=max(skip_lines, 0))
    try:
        records = Table(read_file.run(host, source), options).records()
    except FileFault as fault:
        raise StepError(f'the file of "{source}": {fault}', retryable=False) from None
    sets = [{name: cell or None for name, cell in record.items()} for record in records]
    request = {"connection": database, "query": statement.text, "params": sets}
    result = Databases.of(host).run(request, Job(lambda execution: execution.run_each(statement, sets, otherwise)))
    host.globals.set(ROWS_AFFECTED, result["rows_affected"])


db_write = db_load
