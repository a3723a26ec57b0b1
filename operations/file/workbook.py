"""Workbooks as a format: the rows of one sheet."""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from engine import Value, as_text, needs_extra
from operations.file.csv_totals import refuse_totals
from operations.file.errors import FileFault
from operations.file.formats import Format
from operations.file.streams import Content, bounded, spooled
from operations.file.tables import as_rows


def _part(name: str) -> Any:
    try:
        return import_module(f"operations.file.{name}")
    except ImportError:
        raise FileFault(f"a workbook {needs_extra('excel')}", kind="error") from None


class Workbook(Format):
    def load(self, content: Content) -> Value:
        read_sheet = _part("workbook_reading").read_sheet
        with spooled(bounded(content, "stream_bytes", self.step).chunks) as file, self.step.stored.records() as writer:
            for record in read_sheet(file, self.options, self.step, self.reject):
                writer.append(record)
            return writer.finish()

    def adopt(self, data: Value) -> Value:
        return as_rows(data, None)

    def refuse_doubtful(self, data: Value) -> None:
        if self.options.skip_last is None:
            refuse_totals(data, as_text)

    def write(self, content: Value) -> Iterator[bytes]:
        yield from _part("workbook_writing").write_sheet(content, self.options, self.step)
