"""Reads a sheet as people save it: with a title above the header, empty rows, and dates as text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from itertools import chain, islice
from typing import IO, Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from engine import StepContext, Value, as_columns, as_text, suggest
from operations.file.errors import FileFault, quoted
from operations.file.formats import Options, Reject
from operations.file.streams import in_time
from operations.file.tables import all_but_last
from operations.file.workbook_scan import column_letters, scan_sheet

_SAMPLE_ROWS = 1000
_MOST_TITLE_ROWS = 20
_LARGEST_EXACT = 2**53
_TITLE_ADVICE = 'if there are rows above the header, set "skip_lines"'
_TEXT_DATE = re.compile(r"\s*(\d{4}|\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d))?)?\s*")

_NAMED_DATES = [
    re.compile(r"\s*(?P<day>\d\d?)\.?[ -](?P<month>[A-Za-z]{3,9})\.?,?[ -](?P<year>\d{4})"),
    re.compile(r"\s*(?P<month>[A-Za-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})"),
]
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905


class _Row(NamedTuple):
    number: int
    cells: list[Value]

    @property
    def filled(self) -> int:
        return sum(not _is_blank(cell) for cell in self.cells)


def _is_blank(cell: Value) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def read_sheet(file: IO[bytes], options: Options, step: StepContext, reject: Reject) -> Iterator[dict[str, Value]]:
    rows = (row for row in _rows(file, options, step) if row.number > options.skip_lines and row.filled)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    left = min(next(at for at, cell in enumerate(row.cells) if not _is_blank(cell)) for row in sample)
    start = 0 if options.columns else _header_index(sample, options) + 1
    header = [""] * left + list(options.columns) if options.columns else _names(sample[start - 1])
    places = {name: at for at, name in enumerate(as_columns(header)) if name}
    dates = {at: read for name, at in places.items() if (read := _date_reader(name, sample[start:], at))}
    for number, row in enumerate(all_but_last(chain(sample[start:], rows), options.skip_last or 0), 1):
        cells = row.cells + [None] * (len(header) - len(row.cells))
        unnamed = (at for at, cell in enumerate(cells) if not _is_blank(cell) and not "".join(header[at : at + 1]))
        if (stray := next(unnamed, None)) is not None:
            fault = f"cell {column_letters(stray)}{row.number} has a value, but its column has no name"
            reject(number, cells[left:], f'{fault}; name it, or give "columns"; {_TITLE_ADVICE}')
            continue
        for at, read in dates.items():
            cells[at] = read(cells[at]) if isinstance(cells[at], str) else cells[at]
        yield {name: cells[at] for name, at in places.items()}


def _rows(file: IO[bytes], options: Options, step: StepContext) -> Iterator[_Row]:
    scan = scan_sheet(file, step)
    try:
        file.seek(0)
        with closing(CalamineWorkbook.from_filelike(file)) as book:
            name = _chosen(book, options.sheet)
            errors = scan(name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    except PasswordError:
        raise FileFault("it has a password") from None
    except CalamineError:
        raise FileFault('it is no workbook, or is damaged; if it is really CSV, add "format: csv"') from None
    if sheet.start is None:
        return
    margin = [None] * sheet.start[1]
    numbered = enumerate(sheet.iter_rows(), 1)
    for some in in_time(iter(lambda: list(islice(numbered, _SAMPLE_ROWS)), []), step):
        for number, cells in some:
            # The library leaves out the empty columns on the left, but not the rows above.
            row = (margin if len(cells) == sheet.width else []) + list(map(_value, cells))
            for at, text in errors.get(number, {}).items():
                row += [None] * (at + 1 - len(row))
                row[at] = text
            yield _Row(number, row)


def _chosen(book: Any, wanted: str | int | None) -> str:
    names: list[str] = book.sheet_names
    if wanted is None:
        visible = (one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible)
        return next(visible, names[0])
    found = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if found and (isinstance(wanted, str) or wanted > len(names)):
        return found[0]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise FileFault(f"it has no sheet {quoted(str(wanted))}{suggest(str(wanted), names)}")


def _value(cell: Value) -> Value:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) <= _LARGEST_EXACT else cell
    if type(cell) is timedelta:
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return None if cell == "" else cell


def _header_index(sample: list[_Row], options: Options) -> int:
    """Above the header, a row is a title if it has one cell, or if it is short and an empty row comes after it."""
    width = max(row.filled for row in sample)
    if width == 1 and not options.skip_lines and _is_set_off(sample, 0) and sample[2:] and not _is_set_off(sample, 1):
        raise FileFault(f"row {sample[0].number} could be a title, or the header of one column; {_TITLE_ADVICE}")
    short = next((at for at, row in enumerate(sample) if row.filled > max(width // 2, 1)), 0)
    for at in range(min(short, _MOST_TITLE_ROWS), 0, -1):
        is_title = _is_set_off(sample, at - 1) or all(row.filled == 1 for row in sample[:at])
        if is_title and sum(isinstance(cell, str) for cell in sample[at].cells) * 2 > sample[at].filled:
            return at
    return 0


def _is_set_off(rows: list[_Row], at: int) -> bool:
    return at + 1 < len(rows) and rows[at + 1].number > rows[at].number + 1


def _names(header: _Row) -> list[str]:
    names = [" ".join(as_text(cell).split()) for cell in header.cells]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        advice = f'rename one, or give "columns" and skip the header; {_TITLE_ADVICE}'
        raise FileFault(f"row {header.number} has two columns called {quoted(twice)}; {advice}")
    return names


def _date_reader(name: str, sample: list[_Row], at: int) -> Callable[[str], Value] | None:
    """For a column that has nothing but dates, of which some may be text."""
    cells = [row.cells[at] for row in sample if at < len(row.cells) and not _is_blank(row.cells[at])]
    texts = [cell for cell in cells if not isinstance(cell, date)]
    orders = [order for order in ("dmy", "mdy") if all(_date(cell, order) for cell in texts)]
    if not cells or not orders:
        return None
    if len(orders) == 2 and (unclear := next((one for one in texts if _date(one, "dmy") != _date(one, "mdy")), None)):
        if len(texts) == len(cells):
            return None
        fault = f"the column {quoted(name)} has dates, and the text {quoted(unclear)}, in which either may be the month"
        raise FileFault(f"{fault}; make that cell a date, or write it as 2026-03-01")
    is_known = len(orders) == 1

    def read(text: str) -> Value:
        readings = {_date(text, order) for order in (orders if is_known else ("dmy", "mdy"))} - {None}
        return readings.pop() if len(readings) == 1 else text

    return read


def _with_month_number(text: str) -> str:
    found = next(filter(None, (pattern.match(text) for pattern in _NAMED_DATES)), None)
    word = found["month"].lower() if found else ""
    month = next((number for number, name in enumerate(_MONTHS, 1) if word and name.startswith(word)), None)
    return f"{found['year']}-{month}-{found['day']}{text[found.end() :]}" if found and month else text


def _date(text: Value, order: str) -> date | None:
    """`order` is that of a date with slashes or dashes whose year comes last. With dots, the day comes first."""
    if not isinstance(text, str) or not (found := _TEXT_DATE.fullmatch(_with_month_number(text))):
        return None
    first, mark, second, third, *clock = found.groups()
    if (len(first) == 4) == (len(third) == 4):
        return None
    last_year = (third, second, first) if order == "dmy" or mark == "." else (third, first, second)
    parts = [int(part) for part in ((first, second, third) if len(first) == 4 else last_year)]
    with suppress(ValueError):
        return datetime(*parts, *(int(part or 0) for part in clock)) if clock[0] else date(*parts)  # type: ignore[arg-type]
    return None
