"""The step `sql`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

from engine import (
    Batch,
    ConnectionReference,
    FieldType,
    Loading,
    Records,
    RecordsWriter,
    StepCheck,
    StepContext,
    StepError,
    StepKind,
    Template,
    Value,
    describe,
    did_you_mean,
    nearest,
    whole,
)
from operations.rejects import Rejecting, Rejects
from operations.sql.connection import SqlSettings, find_database
from operations.sql.dialects import ANY_DIALECT, dialects_of
from operations.sql.effect import ROWS_AFFECTED, SQL_EFFECT, Result, as_dictionaries, unique_names
from operations.sql.statement import Statement

if TYPE_CHECKING:
    from operations.sql.execution import Execution

_ERROR_CHARS = 1000


class Query(Statement, FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": "string"}

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if not isinstance(raw, str):
            raise ValueError(f"should be SQL text, not {describe(raw)}")
        query = cls(str(raw))
        if fault := _in_all(query.readings(ANY_DIALECT), _query_fault):
            raise ValueError(fault)
        return query


def _in_all(readings: list[Statement], fault_of: Callable[[Statement], str | None]) -> str | None:
    """Until a database is asked, only a fault that every reading has is certain."""
    faults = list(map(fault_of, readings))
    return faults[0] if all(faults) else None


def _query_fault(query: Statement) -> str | None:
    if query.has_template:
        return 'is SQL, not a template; write :name in place of {{ name }}, and give it under "params"'
    if name := query.dotted_parameter:
        advice = f'write :{name.replace(".", "_")}, and give that field under "params" or in a mapping'
        return f"has :{name}, but a parameter has no members; {advice}"
    if query.is_empty:
        return "holds no statement"
    if query.controls_transaction:
        return 'cannot begin or end a transaction: each step is one, also with a list of "params"'
    return None


class SqlStep(Rejecting):
    connection: Annotated[str, ConnectionReference("sql")] = Field(description="The database.")
    query: Query = Field(description="SQL with `:name` parameters. It is not a template.")
    params: Template[Any] = Field(
        Template({}), description="The parameters by name, or a list of such sets to run in one transaction."
    )


def run_query(settings: SqlStep, step: StepContext) -> Value:
    """Runs SQL in a transaction of its own, and gives the rows as dictionaries: none for a statement without rows.

    It sets `$jitterbit.scripting.db.rows_affected`. It counts as a write unless the step is `idempotent`.
    """
    name, query, params = str(settings.connection), settings.query, step.render(settings.params)
    params = params if isinstance(params, Records) else whole(params, deep=isinstance(params, dict))
    database, rejects = find_database(name, step), Rejects.of(settings, step)
    sets = params if isinstance(params, list | Records) else [params]
    readings = query.readings(database.dialects)
    if fault := _in_all(readings, partial(_fault, params=params)):
        raise StepError(fault, position=settings.params.position, retryable=False)

    def run(writer: RecordsWriter, execution: Execution) -> None:
        statement = execution.read(query)
        if fault := _query_fault(statement):
            raise StepError(f'"query" {fault}', retryable=False)
        if readings != [statement] and (fault := _fault(statement, params)):
            raise StepError(fault, retryable=False)
        if rejects:
            # The job may run twice, first to see whether it needs a missing file.
            rejects.entries = []
        if isinstance(sets, Records):
            execution.check = partial(_check_batch, statement)
        execution.run_each(statement, sets) if rejects or sets is params else execution.run(statement, sets[0])
        if execution.spilled:
            execution.spill()
            execution.result["records"] = writer.finish()

    def reject(index: int, error: str) -> None:
        assert rejects
        try:
            rejects.add(index + 1, None, " ".join(step.cut(error, _ERROR_CHARS).split()))
        except StepError as too_many:
            too_many.message += ". Nothing was committed"
            raise

    def perform() -> Result:
        from operations.sql.execution import Job
        from operations.sql.session import Session

        with step.stored.records() as writer:
            job = Job(
                partial(run, writer),
                database.settings.max_rows,
                autocommit=readings[0].refuses_transaction,
                name_set=lambda index: f'row {index + 1:,} of "params"',
                spill=writer,
                reject=reject if rejects else None,
                progress=step.output.progress if sets is params else lambda done, total: None,
            )
            result = Session(name, database, step).run(job, commit=True, repeatable=step.idempotent)
        if rejects and rejects.entries:
            result["rejects"] = [{"number": one["number"], "error": one["error"]} for one in rejects.entries]
        return result

    def read(result: Result) -> Value:
        if rejects:
            refused = result.get("rejects", [])
            rejects.close([{"number": one["number"], "record": sets[one["number"] - 1]} | one for one in refused])
        return _rows(step, result)

    request = {"connection": name, "query": query.text, "params": params}
    step.globals.set(ROWS_AFFECTED, 0)
    return step.effect(
        SQL_EFFECT,
        request | ({"max_rejects": rejects.most} if rejects else {}),
        perform,
        repeatable=step.idempotent,
        read=read,
        on_retry="afresh" if all(one.only_reads for one in readings) else None,
    )


def _rows(step: StepContext, result: Result) -> Value:
    step.globals.set(ROWS_AFFECTED, result["rows_affected"])
    for column, name in zip(result["columns"], unique_names(result["columns"]), strict=True):
        if name != column:
            step.log(f'another column is called "{column}" too, so it is "{name}" here; name it with AS', "warning")
    return as_dictionaries(result)


def _fault(query: Statement, params: Value, start: int = 0) -> str | None:
    """`start` is the index of the first set. The rest of a long list is checked as it is sent, which saves a pass."""
    params = params[:1] if isinstance(params, Records) else params
    if not isinstance(params, list | dict):
        return f'"params" should be a mapping or a list of mappings, not {describe(params)}'
    needed = set(query.names)
    for number, given in enumerate(params if isinstance(params, list) else [params], start + 1):
        if isinstance(given, dict) and given.keys() >= needed:
            continue
        where = f'row {number:,} of "params"' if isinstance(params, list) else '"params"'
        if not isinstance(given, dict):
            return f"{where} should be a mapping of names to values, not {describe(given)}"
        missing = next(name for name in query.names if name not in given)
        unused = [name for name in given if name not in needed]
        has = f"; it has: {', '.join(unused[:20])}" if unused else ""
        hint = did_you_mean(missing, meant) if (meant := nearest(missing, unused)) else has
        return f'the query uses :{missing}, but {where} has no "{missing}"' + hint
    return None


def _check_batch(query: Statement, batch: Batch, start: int) -> None:
    if fault := _fault(query, list(batch.items) if batch.names is None else [dict.fromkeys(batch.names)], start):
        raise StepError(f"{fault}; nothing was committed", retryable=False)


def check(settings: SqlStep, check: StepCheck) -> None:
    check.query(settings.query.text)
    database = check.connection(settings.connection)
    url = str(database.url.written) if isinstance(database, SqlSettings) else ""
    readings = settings.query.readings(dialects_of(url))
    if fault := _in_all(readings, _query_fault):
        check.mistake(f'"query" {fault}')
    if all(one.only_sets for one in readings):
        advice = "put it in the same query as the SQL that needs it, or in the URL"
        check.mistake(f"this setting ends with its step; {advice}")
    written = settings.params.written
    sets = written if isinstance(written, list) else [written]
    names_are_known = all(isinstance(given, dict) and not any("{" in str(key) for key in given) for given in sets)
    if (names_are_known or settings.params.is_constant) and (
        fault := _in_all(readings, partial(_fault, params=written))
    ):
        check.error(fault, settings.params)
    elif names_are_known and isinstance(written, dict):
        for name in written:
            if not any(name in one.names for one in readings):
                advice = f"write :{name} in it without quotes, or remove it"
                check.mistake(f'the query does not use "{name}"; {advice}', name)


SQL = StepKind(SqlStep, run_query, sets=(ROWS_AFFECTED,), check=check)
