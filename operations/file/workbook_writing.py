"""Writes records as a workbook, row by row. Text is always text, and so never a formula."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError, InvalidWorksheetName

from engine import StepContext, Value, as_text
from operations.file.errors import FileFault, quoted
from operations.file.formats import Options
from operations.file.streams import chunks_of, in_time, spooled
from operations.file.tables import names_in, rows_in

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARS = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15
_FIRST_DATE = date(1900, 3, 1)
_SHOWN_AS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
_LEAST_WIDTH = 19
# With a fixed time, the same records always give the same workbook.
_CREATED = datetime(2000, 1, 1, tzinfo=UTC)


def write_sheet(content: Value, options: Options, step: StepContext) -> Iterator[bytes]:
    names = list(options.columns or names_in(content))
    if len(names) > _MOST_COLUMNS:
        raise FileFault(f"it would have {len(names):,} columns, and a sheet holds {_MOST_COLUMNS:,}")
    with spooled() as file:
        try:
            with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
                book.set_properties({"created": _CREATED})
                _fill(book, names, content, options, step)
        except InvalidWorksheetName:
            raise FileFault("a sheet's name has at most 31 characters, and none of []:*?/\\") from None
        except FileCreateError as error:
            raise error.args[0] from None
        file.seek(0)
        yield from chunks_of(file)


def _fill(book: Any, names: list[str], content: Value, options: Options, step: StepContext) -> None:
    sheet, number = book.add_worksheet(None if options.sheet is None else str(options.sheet)), 0
    styles = {kind: book.add_format({"num_format": shown}) for kind, shown in _SHOWN_AS.items()}
    for column, name in enumerate(names):
        # In a narrower column, a date would show as ####.
        sheet.set_column(column, column, max(len(name) + 1, _LEAST_WIDTH))
    if options.header:
        sheet.freeze_panes(1, 0)
        bold, number = book.add_format({"bold": True}), 1
        for column, name in enumerate(names):
            sheet.write_string(0, column, name, bold)
    for rows in in_time(rows_in(content, names, '"columns"'), step):
        if number + len(rows) > _MOST_ROWS:
            raise FileFault(f"a sheet holds {_MOST_ROWS:,} rows; write a .csv file, or several workbooks")
        for row in rows:
            for column, value in enumerate(row):
                if value is not None and _write_cell(sheet, (number, column), value, styles):
                    where = f"row {number + (not options.header):,} has more than {_MOST_CHARS:,} characters"
                    raise FileFault(f"{where} in {quoted(names[column])}, which no cell can hold")
            number += 1


def _write_cell(sheet: Any, at: tuple[int, int], value: Value, styles: dict[type, Any]) -> int:
    """Gives 0 unless the value does not fit. What a cell would round or shift is written as text."""
    if isinstance(value, bool):
        return int(sheet.write_boolean(*at, value))
    if isinstance(value, int | float | Decimal) and _is_exact(value):
        return int(sheet.write_number(*at, value if isinstance(value, int) else float(value)))
    if isinstance(value, datetime) and value.tzinfo:
        value = value.astimezone(UTC).replace(tzinfo=None)
    is_dated = isinstance(value, date) and value.toordinal() >= _FIRST_DATE.toordinal()
    if is_dated or (isinstance(value, time) and not value.tzinfo):
        return int(sheet.write_datetime(*at, value, next(styles[kind] for kind in styles if isinstance(value, kind))))
    text = as_text(value)
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup.
        return int(sheet.write_rich_string(*at, text[:1], text[1:2], text[2:]))
    return int(sheet.write_string(*at, text))


def _is_exact(number: int | float | Decimal) -> bool:
    if isinstance(number, float):
        return math.isfinite(number)
    exact = Decimal(number)
    return exact.is_finite() and len("".join(map(str, exact.as_tuple().digits)).rstrip("0")) <= _EXACT_DIGITS
