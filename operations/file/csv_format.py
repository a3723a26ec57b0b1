"""CSV as a format. No text that is written can become a formula in a spreadsheet."""

import csv
import re
from collections.abc import Sequence
from types import SimpleNamespace

from engine import Value, as_columns, as_text, describe, suggest
from operations.file.csv_reading import DELIMITERS, Table
from operations.file.csv_totals import refuse_totals
from operations.file.errors import FileFault, quoted
from operations.file.formats import Format, refuse_text
from operations.file.text import Existing, encode

# Spreadsheets skip white space before the sign.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# Without an operator after the sign, there is nothing to calculate or to call.
_NUMBER = re.compile(r" *(?:[-+][.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? *|\+ *[0-9][0-9 ]*)")
_LINE_END = "\r\n"


class Csv(Format):
    def parse(self, text: str) -> list[dict[str, str]]:
        return Table(text, self.options).records()

    def refuse_doubtful(self, data: Value) -> None:
        if self.options.skip_last is None:
            refuse_totals(data)

    def adopt(self, data: Value) -> Value:
        if not isinstance(data, list) or not all(isinstance(row, dict) for row in data):
            return data
        # A row that is written by hand may leave its empty cells out.
        columns = as_columns({name: None for row in data for name in row})
        return [{name: row.get(name, "") for name in columns} for row in data]

    def write(self, content: Value) -> bytes:
        return encode(self._table(_records(content)), self.encoding)

    def append(self, content: Value, existing: Existing) -> bytes:
        records, table = _records(content), Table(existing.start, self.options._replace(columns=()))
        if not table.header:
            return existing.continued("\n" * existing.line_is_open + self._table(records))
        line_end = found[0] if (found := re.search(r"\r\n?|\n", existing.start)) else _LINE_END
        names = [name[1:] if name[:1] == "'" and _FORMULA.match(name, 1) else name for name in table.header]
        rows = _rows(records, names, "the file's header")
        text = _lines(rows, table.delimiter, line_end, is_quoted=len(names) == 1 and _has_delimiters(rows))
        return existing.continued(line_end * existing.line_is_open + text)

    def _table(self, records: list[dict[str, Value]]) -> str:
        names = self.options.columns or list({name: None for record in records for name in record})
        if not names:
            return ""
        delimiter = self.options.delimiter or ","
        rows = [[_cell(name) for name in names], *_rows(records, names, '"columns"')]
        return _lines(rows, delimiter, _LINE_END, is_quoted=_has_delimiters(rows[:1] if len(names) > 1 else rows))


def _has_delimiters(rows: list[list[str]]) -> bool:
    """In a header or a lone column, such cells need quotes, or a reader could detect the wrong delimiter."""
    return any(other in cell for row in rows for cell in row for other in (*DELIMITERS, "|"))


def _records(content: Value) -> list[dict[str, Value]]:
    refuse_text(content)
    records = content if isinstance(content, list) else [content]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            what = f"row {number}" if records is content else '"content"'
            raise FileFault(f"{what} is {describe(record)}; CSV is written from a list of dictionaries, or from one")
    return records


def _rows(records: list[dict[str, Value]], names: Sequence[str], source: str) -> list[list[str]]:
    known = set(names)
    for number, record in enumerate(records, 1):
        if not known.issuperset(record):
            extra = next(name for name in record if name not in known)
            raise FileFault(f"row {number} has the field {quoted(extra)}, which {source} lacks{suggest(extra, known)}")
    return [[_cell(record.get(name)) for name in names] for record in records]


def _cell(value: Value) -> str:
    if isinstance(value, str | bytes):
        text = as_text(value)
        return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
    return str(value) if type(value) is int else as_text(value)


def _lines(rows: list[list[str]], delimiter: str, line_end: str, *, is_quoted: bool) -> str:
    lines: list[str] = []
    # `csv.writer` quotes a cell for CR or LF only if its line end has that character. So CRLF is replaced afterwards.
    sink = SimpleNamespace(write=lines.append)
    csv.writer(sink, delimiter=delimiter, quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL).writerows(rows)
    return "".join([line.removesuffix(_LINE_END) + line_end for line in lines])
