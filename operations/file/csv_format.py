"""CSV as a format. By default, no text that is written can become a formula in a spreadsheet."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from types import SimpleNamespace

from engine import RecordsWriter, Value, as_text
from operations.file.csv_reading import DELIMITERS, Table
from operations.file.csv_totals import refuse_totals
from operations.file.errors import FileFault
from operations.file.formats import Streamed
from operations.file.tables import as_rows, names_in, rows_in
from operations.file.text import Existing, encoded

# Spreadsheets skip white space before the sign.
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
# Without an operator after the sign, there is nothing to calculate or to call.
_NUMBER = re.compile(r" *(?:[-+][.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)? *|\+ *[0-9][0-9 ]*)")
_LINE_END = "\r\n"

Rows = list[list[str]]


class Csv(Streamed):
    def parse(self, text: str) -> list[dict[str, str]]:
        return Table(text, self.options).records(self.reject)

    def stream(self, start: str, rest: Iterator[str], writer: RecordsWriter) -> None:
        Table(start, self.options, rest, self.step.limits.value_size).write_to(writer, self.reject)

    def refuse_doubtful(self, data: Value) -> None:
        if self.options.skip_last is None:
            refuse_totals(data)

    def adopt(self, data: Value) -> Value:
        return as_rows(data, "")

    def write(self, content: Value) -> Iterator[bytes]:
        return encoded(self._table(content), self.encoding)

    def append(self, content: Value, existing: Existing) -> Iterator[bytes]:
        line_end = found[0] if (found := re.search(r"\r\n?|\n", existing.start)) else _LINE_END
        if not self.options.header:
            return existing.added(chain([line_end * existing.line_is_open], self._table(content, line_end)))
        table = Table(existing.start, self.options._replace(columns=()))
        if not table.header:
            return existing.added(chain(["\n" * existing.line_is_open], self._table(content)))
        names = [name[1:] if name[:1] == "'" and _FORMULA.match(name, 1) else name for name in table.header]
        texts = (
            self._lines(rows, table.delimiter, line_end, is_quoted=len(names) == 1 and _has_delimiters(rows))
            for rows in self._rows(content, names, "the file's header")
        )
        return existing.added(chain([line_end * existing.line_is_open], texts))

    def _table(self, content: Value, line_end: str = _LINE_END) -> Iterator[str]:
        names = self.options.columns or names_in(content)
        if not names:
            return
        delimiter, header = self.options.delimiter or ",", [[[self._cell(name) for name in names]]]
        telling = header if len(names) > 1 else chain(header, self._rows(content, names, '"columns"'))
        is_quoted = any(map(_has_delimiters, telling))
        for rows in chain(header * self.options.header, self._rows(content, names, '"columns"')):
            yield self._lines(rows, delimiter, line_end, is_quoted=is_quoted)

    def _rows(self, content: Value, names: Sequence[str], source: str) -> Iterator[Rows]:
        return ([list(map(self._cell, row)) for row in rows] for rows in rows_in(content, names, source))

    def _cell(self, value: Value) -> str:
        if isinstance(value, str | bytes):
            text = as_text(value)
            is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
            return "'" + text if is_formula and self.options.formulas == "escape" else text
        return str(value) if type(value) is int else as_text(value)

    def _lines(self, rows: Rows, delimiter: str, line_end: str, *, is_quoted: bool) -> str:
        if self.options.quoting == "none":
            if any(mark in cell for row in rows for cell in row for mark in (delimiter, "\r", "\n")):
                advice = 'remove it, or leave "quoting: none" out'
                raise FileFault(f"a cell holds the delimiter or a line break, which would shift the others; {advice}")
            return "".join([delimiter.join(row) + line_end for row in rows])
        lines: list[str] = []
        # `csv.writer` quotes a cell for CR or LF only if its line end has that character. So CRLF is replaced after.
        sink, is_quoted = SimpleNamespace(write=lines.append), is_quoted or self.options.quoting == "all"
        csv.writer(sink, delimiter=delimiter, quoting=csv.QUOTE_ALL if is_quoted else csv.QUOTE_MINIMAL).writerows(rows)
        return "".join([line.removesuffix(_LINE_END) + line_end for line in lines])


def _has_delimiters(rows: Rows) -> bool:
    """In a header or a lone column, such cells need quotes, or a reader could detect the wrong delimiter."""
    return any(other in cell for row in rows for cell in row for other in (*DELIMITERS, "|"))
