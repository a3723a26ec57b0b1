"""Turns a failure to read a stored row into an error that names the row."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import DamagedRow
from engine.store.records import RunRecord


@contextmanager
def reading(run: RunRecord, row: int | str, table: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, OSError) as error:
        raise DamagedRow(
            f'the run {run.id} cannot be shown, because its row {row} in the table "{table}" is damaged'
            f" ({error}); restore the store from a backup"
        ) from None
