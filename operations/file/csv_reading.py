"""Reads CSV as spreadsheets save it. What could be read in two ways is refused."""

import csv
import re
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice

from engine import Batch, RecordsWriter, as_columns
from operations.file.errors import FileFault, quoted
from operations.file.formats import Options, Reject
from operations.file.tables import all_but_last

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

# A cell is bounded by limits.value_size. The module's own limit is 128 KiB, and can only be set for the process.
csv.field_size_limit(2**31 - 1)


def _refuse(number: int, record: object, fault: str) -> None:
    raise FileFault(fault)


class Table:
    """The layout of CSV text, and its records."""

    def __init__(self, text: str, options: Options, rest: Iterable[str] = (), most_chars: int = 0) -> None:
        """The layout is taken from `text`. `rest` follows it in whole lines, and no row may exceed `most_chars`."""
        lines = StringIO(text, newline="")
        self._skipped = sum(1 for _ in islice(lines, options.skip_lines))
        start = lines.tell()
        if declared := _SEP_LINE.fullmatch(lines.readline()):
            self._skipped, start = self._skipped + 1, lines.tell()
        sample = _outline(text[start : start + _SAMPLE_CHARS])
        given = options.delimiter or (declared[1] if declared else None)
        self.delimiter = given or _find_delimiter(sample) or options.usual_delimiter
        is_spaced = _is_spaced(text, start, sample[0] if sample else "", self.delimiter)
        self._last_good, has_quotes = 0, options.quoting != "none"
        texts: Iterable[str] = chain([text[start:]], self._bounded(rest, most_chars))
        if self.delimiter == "\t" and has_quotes:
            texts = _with_cells_quoted(texts, is_spaced=is_spaced)
        self._reader = csv.reader(
            chain.from_iterable(StringIO(part, newline="") for part in texts),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if has_quotes else csv.QUOTE_NONE,
            skipinitialspace=is_spaced,
            strict=True,
        )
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

    def _bounded(self, texts: Iterable[str], most_chars: int) -> Iterator[str]:
        """A quote that is never closed would make one cell of all the rest."""
        line, size = 0, 0
        for text in texts:
            line, size = self._last_good, size + len(text) if line == self._last_good else 0
            if size > most_chars:
                raise self._bad_quote(f"is not closed within {most_chars:,} characters (limits.value_size)")
            yield text

    def _bad_quote(self, fault: str) -> FileFault:
        advice = 'put the whole cell in quotes, and write a quote inside it as ""'
        return FileFault(f"the row at line {self._skipped + self._last_good + 1} has a quote that {fault}; {advice}")

    def _filled_rows(self) -> Iterator[list[str]]:
        reader = self._reader
        try:
            for row in reader:
                self._last_good = reader.line_num
                if row and (row[0].strip() or "".join(row).strip()):
                    yield row
        except csv.Error as error:
            is_open = "end of data" in str(error)
            raise self._bad_quote("is never closed" if is_open else "is followed by more text in its cell") from None

    def records(self, reject: Reject = _refuse) -> list[dict[str, str]]:
        names = [name for name in self.header if name]
        return [dict(zip(names, row)) for row in self._fitting_rows(reject)]  # noqa: B905

    def write_to(self, writer: RecordsWriter, reject: Reject) -> None:
        names, rows = [name for name in self.header if name], self._fitting_rows(reject)
        while some := list(islice(rows, writer.batch_length)):
            writer.add(Batch.of_columns(names, list(zip(*some, strict=True))))

    def _fitting_rows(self, reject: Reject) -> Iterator[list[str]]:
        """Each has a cell for each column with a name."""
        width, rows, line = len(self.header) if all(self.header) else -1, self._rows, 0

        def without_last(count: int) -> Iterator[list[str]]:
            nonlocal line
            for row, line in all_but_last(((row, self._line) for row in self._rows), count):  # noqa: B007
                yield row

        for number, row in enumerate(without_last(skip) if (skip := self._options.skip_last) else rows, 1):
            if len(row) == width:
                yield row
                continue
            try:
                yield list(self._checked_record(row, line or self._line).values())
            except FileFault as fault:
                reject(number, row, str(fault))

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


def _with_cells_quoted(texts: Iterable[str], *, is_spaced: bool) -> Iterator[str]:
    """Many programs write tab-separated text without quoting, so a cell such as `"Big" box` is what it says."""
    quoted_cell = r'"(?:[^"]++|"")*+"(?![^\t\r\n])'
    bare_cell = r'"(?:[^"\t\r\n]++|"")*+"[^\t\r\n]++'
    open_cell = r'"(?:[^"]++|"")*+\Z'
    cells = re.compile(rf"(?<![^\t\r\n]){' *+' * is_spaced}(?:{quoted_cell}|({bare_cell})|({open_cell}))")
    rest = ""
    for part in texts:
        text, rest = rest + part, ""
        if '"' in text:
            found = list(cells.finditer(text))
            if found and found[-1][2]:
                # That cell goes on in the next part, so its row is held back. Other cells may hold line breaks too.
                start = found[-1].start()
                for cell in reversed(found):
                    if re.search("[\r\n]", text[cell.end() : start]):
                        break
                    start = cell.start()
                start = max(text.rfind("\n", 0, start), text.rfind("\r", 0, start)) + 1
                text, rest = text[:start], text[start:]
            text = cells.sub(lambda cell: '"' + cell[1].replace('"', '""') + '"' if cell[1] else cell[0], text)
        yield text
    yield rest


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
