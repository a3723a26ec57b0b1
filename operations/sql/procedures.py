"""Calls a PostgreSQL procedure or function by name."""

from __future__ import annotations

from engine import StepError, Value
from operations.sql.execution import Execution
from operations.sql.statement import Statement

_FIND = Statement("""
    select prokind = 'p', proretset, proargmodes::text[], pronargs, pronargdefaults
    from pg_proc join pg_namespace on pg_namespace.oid = pronamespace, parse_ident(:name) as parts
    where proname = parts[cardinality(parts)]
      and case cardinality(parts) when 1 then pg_function_is_visible(pg_proc.oid) else nspname = parts[1] end
""")
# The columns of a result that hold more than rows: the value of a function, and the outputs of a procedure.
RETURNED = "return"
OUTPUT = "out_"


def call_procedure(execution: Execution, name: str, arguments: list[Value]) -> None:
    if not execution.driver.calls_procedures:
        advice = "with another database, write the call in DBExecute"
        raise StepError(f"CallStoredProcedure works with PostgreSQL; {advice}", retryable=False)
    result = execution.result
    execution.run(_FIND, {"name": name})
    shapes = {
        (is_procedure, gives_rows, tuple(modes or ()))
        for is_procedure, gives_rows, modes, inputs, defaults in result["rows"]
        if 0 <= (len(modes) if is_procedure and modes else inputs) - len(arguments) <= defaults
    }
    if len(shapes) != 1:
        fault = "has several procedures or functions" if shapes else "has no procedure or function"
        advice = "write the call in DBExecute" if shapes else "a procedure's outputs count as arguments"
        raise StepError(f"the database {fault} {name} with {len(arguments)} arguments; {advice}", retryable=False)
    ((is_procedure, gives_rows, modes),) = shapes
    params = {f"a{number}": value for number, value in enumerate(arguments)}
    call = f"{name}({', '.join(f':{key}' for key in params)})"
    result["columns"], result["rows"] = [], []
    execution.run(Statement(f"call {call}" if is_procedure else f"select * from {call}"), params)
    if is_procedure:
        result["columns"] = [f"{OUTPUT}{number}" for number, mode in enumerate(modes, 1) if mode in "ob"]
    elif not gives_rows and len(result["columns"]) == 1:
        result["columns"] = [RETURNED]
