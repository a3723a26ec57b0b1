"""What every format offers, and the simple formats: text, binary, JSON and JSON Lines."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain
from pathlib import PurePath
from typing import Literal, NamedTuple

from engine import File, Records, RecordsWriter, StepContext, Value, as_text, from_json, to_json, type_by_name
from operations.file.errors import FileFault
from operations.file.streams import Content, bounded
from operations.file.text import DEFAULT_ENCODING, Existing, decode, decoded, encode, encoded, in_whole_lines
from operations.media_types import is_file_type
from operations.rejects import Rejects

FormatName = Literal["text", "json", "jsonl", "csv", "xml", "xlsx", "zip", "pdf", "binary"]
# Takes a bad record's number, the record and its fault. It raises unless the step has `rejects`.
Reject = Callable[[int, Value, str], None]

_EXTENSIONS: dict[str, FormatName] = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".xml": "xml",
    ".zip": "zip",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "xlsx"),
}
# These need no look into the table of types, which is slow to import.
_PLAIN_TEXT = ("", ".txt", ".md", ".log", ".html")
# A file of lines is journaled as its text up to this length.
_TEXT_CHARS = 4 * 1024 * 1024


class Options(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    skip_lines: int = 0
    skip_last: int | None = None
    columns: Sequence[str] = ()
    lists: Sequence[str] = ()
    sheet: str | int | None = None
    header: bool = True
    quoting: str = "minimal"
    formulas: str = "escape"
    # The delimiter of a table with one column, whose text has none.
    usual_delimiter: str = ","


class Format:
    """Plain text, and the base of the others. Each method raises FileFault."""

    def __init__(self, options: Options, step: StepContext, rejects: Rejects | None) -> None:
        self.options, self.step, self._rejects = options, step, rejects
        self.encoding = options.encoding or DEFAULT_ENCODING

    def load(self, content: Content) -> Value:
        """What the journal keeps of a file: its text, for `parse`, or else its data. Call this inside an effect."""
        return self.text_of(b"".join(bounded(content, "file_bytes", self.step).chunks))

    def text_of(self, data: bytes) -> str:
        return decode(data, self.encoding)

    def parse(self, text: str) -> Value:
        return text

    def reject(self, number: int, record: Value, fault: str) -> None:
        if self._rejects is None:
            raise FileFault(fault)
        self._rejects.add(number, record, fault)

    def refuse_doubtful(self, data: Value) -> None:
        """Raises if the data is well-formed, but most likely not what the project expects."""

    def adopt(self, data: Value) -> Value:
        """Data from the journal or from a project test, with the marks that `parse` would set."""
        return data

    def write(self, content: Value) -> Iterable[bytes]:
        return [content if isinstance(content, bytes) else encode(as_text(content), self.encoding)]

    def append(self, content: Value, existing: Existing) -> Iterable[bytes]:
        return [content if isinstance(content, bytes) else existing.continued(as_text(content))]


class Binary(Format):
    def load(self, content: Content) -> File:
        return self.step.stored.file(content.name, bounded(content, "stream_bytes", self.step).chunks)

    def write(self, content: Value) -> Iterable[bytes]:
        return content.chunks() if isinstance(content, File) else super().write(content)

    def append(self, content: Value, existing: Existing) -> Iterable[bytes]:
        return self.write(content)


class Streamed(Format):
    """A format of lines, of which a large file is read piece by piece."""

    def load(self, content: Content) -> Value:
        chunks, most = bounded(content, "stream_bytes", self.step).chunks, self.step.limits.value_size
        texts, start, size = in_whole_lines(decoded(chunks, self.encoding), most), [], 0
        for text in texts:
            start.append(text)
            if (size := size + len(text)) > _TEXT_CHARS:
                with self.step.stored.records() as writer:
                    self.stream("".join(start), texts, writer)
                    return writer.finish()
        return "".join(start)

    def stream(self, start: str, rest: Iterator[str], writer: RecordsWriter) -> None:
        """Each text ends with a line."""
        raise NotImplementedError


def refuse_text(content: Value) -> None:
    """Text could be one value or the finished file, and data is never parsed to find out."""
    if isinstance(content, str | bytes):
        raise FileFault('"content" is text, not data; to write it as it is, add "format: text"')


def _cause(error: json.JSONDecodeError, advice: str) -> str:
    if error.doc.startswith(("//", "/*", "#"), error.pos):
        return "JSON has no comments"
    if error.doc.startswith("```", error.pos):
        return "remove the Markdown fence around it"
    if error.doc.startswith(("]", "}"), error.pos) and error.doc[: error.pos].rstrip().endswith(","):
        return "remove the comma before the closing bracket"
    if error.msg == "Extra data" and not advice:
        advice = '; if each line is one value, add "format: jsonl"'
    return error.msg.removesuffix(" at") + advice


def _parse_json(text: str, first_line: int = 1, advice: str = "") -> Value:
    try:
        return from_json(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise FileFault(f"{place} is not JSON: {_cause(error, advice)}") from None
    except ValueError as error:
        raise FileFault(f"the JSON from line {first_line} cannot be used: {error}") from None


class Json(Format):
    def parse(self, text: str) -> Value:
        if not text.strip():
            raise FileFault("it is empty, and so not JSON")
        return _parse_json(text)

    def write(self, content: Value) -> Iterable[bytes]:
        refuse_text(content)
        if isinstance(content, Records):
            return encoded(_as_json_array(content), self.encoding)
        return [encode(to_json(content, indent=2) + "\n", self.encoding)]


def _as_json_array(records: Records) -> Iterator[str]:
    for index, batch in enumerate(records.batches()):
        yield ("," if index else "[") + to_json(list(batch.items), indent=2)[1:-2]
    yield "\n]\n"


class JsonLines(Streamed):
    def parse(self, text: str) -> list[Value]:
        return list(self._records([text]))

    def stream(self, start: str, rest: Iterator[str], writer: RecordsWriter) -> None:
        for record in self._records(chain([start], rest)):
            writer.append(record)

    def _records(self, texts: Iterable[str]) -> Iterator[Value]:
        # Not `splitlines`, which also splits at characters that a JSON string may hold.
        lines = (line.rstrip("\n") for text in texts for line in StringIO(text, newline=None))
        advice = '; each line must be one whole value, or else use "format: json"'
        filled = ((at, line) for at, line in enumerate(lines, 1) if line.strip())
        for number, (at, line) in enumerate(filled, 1):
            try:
                yield _parse_json(line, at, advice)
            except FileFault as fault:
                self.reject(number, line, str(fault))

    def write(self, content: Value) -> Iterable[bytes]:
        return encoded(self._lines(content), self.encoding)

    def append(self, content: Value, existing: Existing) -> Iterable[bytes]:
        return existing.added(chain(["\n" * existing.line_is_open], self._lines(content)))

    def _lines(self, content: Value) -> Iterator[str]:
        refuse_text(content)
        whole = [content if isinstance(content, list) else [content]]
        for records in (batch.items for batch in content.batches()) if isinstance(content, Records) else whole:
            yield "".join([to_json(record) + "\n" for record in records])


def format_of(path: str, *, parses: bool = False) -> FormatName:
    """By the extension, and for a .gz file by the one before. `parses` asks for the text of a PDF."""
    suffix = PurePath(path.lower().removesuffix(".gz")).suffix
    if suffix in _EXTENSIONS or (parses and suffix == ".pdf"):
        return _EXTENSIONS.get(suffix, "pdf")
    return "binary" if suffix not in _PLAIN_TEXT and is_file_type(type_by_name(suffix)) else "text"


def format_of_type(media_type: str) -> FormatName:
    """For a file whose name says nothing."""
    kind = media_type.partition(";")[0].strip().lower()
    for suffix, name in (_EXTENSIONS | {".pdf": "pdf"}).items():
        if kind == type_by_name(suffix) or kind.endswith((f"+{suffix[1:]}", f"/{suffix[1:]}")):
            return name  # type: ignore[return-value]
    return "binary" if is_file_type(kind) else "text"
