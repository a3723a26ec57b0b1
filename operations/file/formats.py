"""What every format offers, and the simple formats: text, JSON and JSON Lines."""

import json
from collections.abc import Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple

from engine import Value, as_text, from_json, to_json
from operations.file.errors import FileFault
from operations.file.text import DEFAULT_ENCODING, Existing, decode, encode

FormatName = Literal["text", "json", "jsonl", "csv", "xml"]

_EXTENSIONS: dict[str, FormatName] = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".xml": "xml",
}


class Options(NamedTuple):
    encoding: str | None = None
    delimiter: str | None = None
    skip_lines: int = 0
    skip_last: int | None = None
    columns: Sequence[str] = ()
    lists: Sequence[str] = ()
    # The delimiter of a table with one column, whose text has none.
    usual_delimiter: str = ","


class Format:
    """Plain text, and the base of the others. Each method raises FileFault."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.encoding = options.encoding or DEFAULT_ENCODING

    def text_of(self, data: bytes) -> str:
        return decode(data, self.encoding)

    def parse(self, text: str) -> Value:
        return text

    def refuse_doubtful(self, data: Value) -> None:
        """Raises if the result of `parse` is well-formed, but most likely not what the project expects."""

    def adopt(self, data: Value) -> Value:
        """Data that a project test gives in place of the file's text, with the marks that `parse` would set."""
        return data

    def write(self, content: Value) -> bytes:
        return content if isinstance(content, bytes) else encode(as_text(content), self.encoding)

    def append(self, content: Value, existing: Existing) -> bytes:
        return content if isinstance(content, bytes) else existing.continued(as_text(content))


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

    def write(self, content: Value) -> bytes:
        refuse_text(content)
        return encode(to_json(content, indent=2) + "\n", self.encoding)


class JsonLines(Format):
    def parse(self, text: str) -> list[Value]:
        # Not `splitlines`, which also splits at characters that a JSON string may hold.
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        advice = '; each line must be one whole value, or else use "format: json"'
        return [_parse_json(line, number, advice) for number, line in enumerate(lines, 1) if line.strip()]

    def write(self, content: Value) -> bytes:
        return encode(self._lines(content), self.encoding)

    def append(self, content: Value, existing: Existing) -> bytes:
        return existing.continued("\n" * existing.line_is_open + self._lines(content))

    def _lines(self, content: Value) -> str:
        refuse_text(content)
        return "".join([to_json(record) + "\n" for record in (content if isinstance(content, list) else [content])])


def format_of(path: str) -> FormatName:
    return _EXTENSIONS.get(PurePath(path).suffix.lower(), "text")
