"""The statements with which `DBLoad` puts the rows of a file into a table."""

from __future__ import annotations

import re

from engine import StepError
from operations.sql.statement import Statement

_PART = r'(?:[^\W\d][\w$]*|"[^"\0]+"|`[^`\0]+`|\[[\w ]+\])'
_NAME = re.compile(rf"{_PART}(?:\.{_PART}){{0,2}}")
_UPSERT, _INSERT, _UPDATE = 1, 2, 3


def checked_name(name: str, what: str) -> str:
    """A name goes into the SQL itself, so it must be nothing else."""
    if not _NAME.fullmatch(name := name.strip()):
        advice = "put a name with spaces or signs in double quotes"
        raise StepError(f'"{name}" is not the name of a {what}; {advice}', retryable=False)
    return name


def names_in(columns: str) -> list[str]:
    return [checked_name(name, "column") for name in columns.split(",")] if columns.strip() else []


def load_statements(mode: int, table: str, columns: list[str], keys: list[str]) -> tuple[Statement, Statement | None]:
    """The statement for each row, and the one for a row that it does not find. The parameters are c1, c2 and so on."""
    if mode not in (_UPSERT, _INSERT, _UPDATE):
        raise StepError(f"the mode is 1 (upsert), 2 (insert) or 3 (update), not {mode}", retryable=False)
    marks = {column.lower(): f":c{number}" for number, column in enumerate(columns, 1)}
    if not columns or len(marks) < len(columns):
        raise StepError("name each column of the file once, with commas between them", retryable=False)
    insert = Statement(f"insert into {table} ({', '.join(columns)}) values ({', '.join(marks.values())})")
    if mode == _INSERT:
        return insert, None
    folded_keys = {key.lower() for key in keys}
    if not keys or not folded_keys <= marks.keys():
        raise StepError(f"the mode {mode} needs key columns, from among: {', '.join(columns)}", retryable=False)

    def pairs(names: list[str]) -> list[str]:
        return [f"{name} = {marks[name.lower()]}" for name in names]

    changed = [column for column in columns if column.lower() not in folded_keys] or keys
    update = Statement(f"update {table} set {', '.join(pairs(changed))} where {' and '.join(pairs(keys))}")
    return update, insert if mode == _UPSERT else None
