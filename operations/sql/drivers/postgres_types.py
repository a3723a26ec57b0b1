"""Asks PostgreSQL which parameters of a statement are JSON, without running it."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from psycopg.pq import ExecStatus

from engine import Value

_JSON_TYPES = {114: "json", 3802: "json", 199: "json[]", 3807: "json[]"}
_UNKNOWN, _BOOLEAN, _INTEGER, _NUMERIC = 0, 16, 23, 1700
_FIRST_USER_TYPE = 16384
_SAVEPOINT = "studiolo_types"


def parameter_types(connection: Any, sql: str, examples: list[Value]) -> list[str]:
    """For each of $1, $2 and so on: "json", "json[]", or "" for any other type and where the server cannot tell."""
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
