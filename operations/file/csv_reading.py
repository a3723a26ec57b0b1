"""Reads CSV as spreadsheets save it. What could be read in two ways is refused."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import islice

from engine import as_columns
from operations.file.errors import FileFault, quoted
from operations.file.formats import Options

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs"}
_SAMPLE_CHARS = 256 * 1024
_SAMPLE_LINES = 20
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<![^,;\t\r\n ])"(?:[^"]++|"")*+"')
# With one column, only a comment sign, a Markdown fence or an empty row under it gives a title away.
_TITLE = re.compile(r'# |```|[^\r\n]++\r?\n(?:(?:"")?\r?\n)++[^\r\n]++\r?\n(?!""\r?\n)[^\r\n]')
_TITLE_ADVICE = 'if there are lines above the header, set "skip_lines"'
_DELIMITER_ADVICE = f'{_TITLE_ADVICE}; otherwise set "delimiter"'
_EDGES_ADVICE = f'{_TITLE_ADVICE}, and for notes below the table, "skip_last"'

# A cell is bounded by limits.file_bytes. The module's own limit is 128 KiB, and can only be set for the process.
csv.field_size_limit(2**31 - 1)


class Table:
    """The layout of CSV text, and its records."""

    def __init__(self, text: str, options: Options) -> None:
        lines = StringIO(text, newline="")
        self._skipped = sum(1 for _ in islice(lines, options.skip_lines))
        start = lines.tell()
        if declared := _SEP_LINE.fullmatch(lines.readline()):
            self._skipped, start = self._skipped + 1, lines.tell()
        lines.seek(start)
        sample = _outline(text[start : start + _SAMPLE_CHARS])
        given = options.delimiter or (declared[1] if declared else None)
        self.delimiter = given or _find_delimiter(sample) or options.usual_delimiter
        is_spaced = _is_spaced(text, start, sample[0] if sample else "", self.delimiter)
        if self.delimiter == "\t" and '"' in text:
            lines = StringIO(_with_cells_quoted(text[start:], is_spaced=is_spaced), newline="")
        self._reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=is_spaced, strict=True)
        self._rows = self._filled_rows()
        self._options = options
        self.header = as_columns(options.columns or [name.strip() for name in next(self._rows, [])])
        self._header_line = self._line
        if len(self.header) == 1 and not (options.delimiter or options.columns) and _TITLE.match(text, start):
            raise FileFault(f"line {self._line} could be a title, or the header of one column; {_DELIMITER_ADVICE}")
        names = [name for name in self.header if name]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            advice = f'rename one, or give "columns" and skip the header; {_TITLE_ADVICE}'
            raise FileFault(f"line {self._line} has two columns called {quoted(twice)}; {advice}")

    @property
    def _line(self) -> int:
        return self._skipped + self._reader.line_num

    def _filled_rows(self) -> Iterator[list[str]]:
        last_good = 0
        try:
            for row in self._reader:
                last_good = self._reader.line_num
                if row and (row[0].strip() or "".join(row).strip()):
                    yield row
        except csv.Error as error:
            fault = "is never closed" if "end of data" in str(error) else "is followed by more text in its cell"
            advice = 'put the whole cell in quotes, and write a quote inside it as ""'
            line = self._skipped + last_good + 1
            raise FileFault(f"the row at line {line} has a quote that {fault}; {advice}") from None

    def records(self) -> list[dict[str, str]]:
        header = self.header
        width = len(header) if all(header) else -1
        if skip_last := self._options.skip_last:
            rows = [(row, self._line) for row in self._rows][:-skip_last]
            return [self._checked_record(row, line) for row, line in rows]
        return [
            dict(zip(header, row)) if len(row) == width else self._checked_record(row, self._line)  # noqa: B905
            for row in self._rows
        ]

    def _checked_record(self, row: list[str], line: int) -> dict[str, str]:
        """Spreadsheets pad rows with empty cells under no name. Any other mismatch would lose or shift a value."""
        header = self.header
        has_stray = any(cell.strip() for cell in row[len(header) :])
        if has_stray or any(header[len(row) :]):
            source = '"columns" has' if self._options.columns else f"the header at line {self._header_line} has"
            advice = "put cells that hold the delimiter in quotes" if has_stray else "give each row all its cells"
            cells = "1 cell" if len(row) == 1 else f"{len(row)} cells"
            raise FileFault(f"line {line} has {cells}, but {source} {len(header)}; {advice}; {_EDGES_ADVICE}")
        for number, (name, cell) in enumerate(zip(header, row, strict=False), 1):
            if cell.strip() and not name:
                fault = f"column {number} has a value at line {line}, but no name at line {self._header_line}"
                raise FileFault(f'{fault}; name it, or give "columns" and skip the header; {_TITLE_ADVICE}')
        return {name: cell for name, cell in zip(header, row, strict=False) if name}


def _with_cells_quoted(text: str, *, is_spaced: bool) -> str:
    """Many programs write tab-separated text without quoting, so a cell such as `"Big" box` is what it says."""
    quoted_cell = r'"(?:[^"]++|"")*+"(?![^\t\r\n])'
    bare_cell = r'"(?:[^"\t\r\n]++|"")*+"[^\t\r\n]++'
    cells = re.compile(rf"(?<![^\t\r\n]){' *+' * is_spaced}(?:{quoted_cell}|({bare_cell}))")
    return cells.sub(lambda cell: '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0], text)


def _outline(text: str) -> list[str]:
    """The first lines that are not empty, with an x for all that cannot be a delimiter."""
    lines = (line[0] for line in re.finditer(r"[^\r\n]+", _QUOTED_CELL.sub("x", text)))
    return list(islice((line for line in lines if line.strip(",;\t ")), _SAMPLE_LINES))


def _is_spaced(text: str, start: int, first_line: str, delimiter: str) -> bool:
    """Whether spaces after a delimiter are padding: the header has one after each, or a quoted cell follows one.

    `skipinitialspace` alone would also strip values that start with a space, which `csv.writer` does not quote.
    """
    if first_line.count(delimiter + " ") == first_line.count(delimiter) > 0:
        return True
    mark = re.escape(delimiter)
    if delimiter == " " or not re.search(f'{mark} ++"', text):
        return False
    quotes = re.compile(rf'(?<![^{mark}\r\n])( *+)"(?:[^"]++|"")*+"(?![^{mark}\r\n])')
    return any(cell[1] for cell in quotes.finditer(text, start))


def _splits_evenly(sample: list[str], delimiter: str) -> bool:
    try:
        csv.Sniffer().sniff(re.sub(r"[^,;\t\n]+", "x", "\n".join(sample)), delimiter)
    except csv.Error:
        return False
    return True


def _find_delimiter(sample: list[str]) -> str | None:
    found = [delimiter for delimiter in DELIMITERS if sample and delimiter in sample[0]]
    if len(found) > 1:
        found = [delimiter for delimiter in found if _splits_evenly(sample, delimiter)] or found
    if len(found) > 1:
        choices = " or by ".join(DELIMITERS[delimiter] for delimiter in found)
        raise FileFault(f'its cells could be separated by {choices}; set "delimiter"; {_TITLE_ADVICE}')
    if found:
        return found[0]
    for delimiter, words in (*DELIMITERS.items(), ("|", '"|"')):
        if 2 * sum(delimiter in line for line in sample) >= len(sample) > 0:
            raise FileFault(f"its first line reads as one cell, but its lines hold {words}; {_DELIMITER_ADVICE}")
    return None
