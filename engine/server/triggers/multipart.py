"""A multipart form, read as it arrives. Its parts wait in a temporary file until the sender is known to be allowed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException

from engine.data.charsets import media_type_of

MOST_FIELDS = 1000
_CHUNK_BYTES = 1 << 20
_HEAD_BYTES = 16 * 1024


@dataclass
class Part:
    start: int
    size: int = 0
    headers: dict[bytes, bytes] = field(default_factory=dict)
    name: str = ""
    # None for a part that is no file.
    file_name: str | None = None

    @property
    def content_type(self) -> str:
        return self.headers.get(b"content-type", b"").decode("latin-1")


def is_multipart(content_type: str) -> bool:
    return media_type_of(content_type) == "multipart/form-data"


class Form:
    """Its methods raise HTTPException. Close it after use."""

    def __init__(self, content_type: str) -> None:
        self.parts: list[Part] = []
        self._spool = SpooledTemporaryFile(_CHUNK_BYTES)  # noqa: SIM115
        self._head = [b"", b""]
        self._head_bytes = 0
        self._has_ended = False
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise _malformed()
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": self._begin_part,
                    "on_header_field": lambda data, start, end: self._add_to_head(0, data[start:end]),
                    "on_header_value": lambda data, start, end: self._add_to_head(1, data[start:end]),
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._name_part,
                    "on_part_data": lambda data, start, end: self._add_data(data[start:end]),
                    "on_end": lambda: setattr(self, "_has_ended", True),
                },
            )
        except FormParserError:
            raise _malformed() from None

    def write(self, chunk: bytes) -> None:
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise _malformed() from None
        except OSError as error:
            raise HTTPException(507, f"the server cannot keep the upload: {error.strerror}") from None

    def finish(self) -> None:
        if not self._has_ended:
            raise _malformed()

    def chunks(self, part: Part) -> Iterator[bytes]:
        self._spool.seek(part.start)
        for done in range(0, part.size, _CHUNK_BYTES):
            yield self._spool.read(min(part.size - done, _CHUNK_BYTES))

    def close(self) -> None:
        self._spool.close()

    def _begin_part(self) -> None:
        if len(self.parts) == MOST_FIELDS:
            raise HTTPException(400, f"the form has more than {MOST_FIELDS:,} fields")
        self.parts.append(Part(self._spool.tell()))
        self._head_bytes = 0

    def _add_to_head(self, side: int, data: bytes) -> None:
        self._head[side] += data
        self._head_bytes += len(data)
        if self._head_bytes > _HEAD_BYTES:
            raise _malformed()

    def _end_header(self) -> None:
        (name, value), self._head = self._head, [b"", b""]
        self.parts[-1].headers[name.lower()] = value

    def _name_part(self) -> None:
        part = self.parts[-1]
        options = parse_options_header(part.headers.get(b"content-disposition", b""))[1]
        if b"name" not in options:
            raise _malformed()
        part.name = options[b"name"].decode(errors="replace")
        if b"filename" in options:
            part.file_name = options[b"filename"].decode(errors="replace").replace("%22", '"')

    def _add_data(self, data: bytes) -> None:
        self.parts[-1].size += self._spool.write(data)


def _malformed() -> HTTPException:
    return HTTPException(400, "the body is not the multipart form that its Content-Type says")
