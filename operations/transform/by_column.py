"""The quick way through a long list: a loop whose scripts have no effect is built a batch at a time, by column."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from engine import Batch, StepContext, Value

# Both give None for a batch that has to be built record by record.
ColumnCode = Callable[[StepContext, Batch], Sequence[Value] | None]
BatchCode = Callable[[StepContext, Batch], Batch | None]


def fields_code(names: list[str], codes: list[ColumnCode]) -> BatchCode:
    def build(step: StepContext, batch: Batch) -> Batch | None:
        columns = []
        for code in codes:
            if (column := code(step, batch)) is None:
                return None
            columns.append(column)
        return Batch.of_columns(names, columns)

    return build


def as_column(code: BatchCode) -> ColumnCode:
    return lambda step, batch: None if (built := code(step, batch)) is None else built.items


def as_batch(code: ColumnCode) -> BatchCode:
    return lambda step, batch: None if (column := code(step, batch)) is None else Batch.of_items(column)


def filtered(keep: BatchCode, code: BatchCode) -> BatchCode:
    def build(step: StepContext, batch: Batch) -> Batch | None:
        kept = keep(step, batch)
        return code(step, kept) if kept and kept.length else kept

    return build
