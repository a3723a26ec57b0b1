"""Bytes to text and back. The encoding is UTF-8 unless the project names another; it is never guessed."""

import codecs
import os
from io import FileIO

from operations.file.errors import FileFault

DEFAULT_ENCODING = "utf-8"
_START_BYTES = 256 * 1024


def known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f'should be an encoding such as utf-8, windows-1252 or utf-16, not "{name}"') from None
    return name


def decode(data: bytes, encoding: str, *, whole: bool = True) -> str:
    """Without a byte-order mark."""
    advice = 'save it as UTF-8, or set "encoding" to the one it has, such as windows-1252 or utf-16'
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(data, whole)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FileFault(f"line {line} is not {encoding} text; {advice}") from None
    if "\0" in text:
        raise FileFault(f"it has NUL characters, so it is not {encoding} text; {advice}")
    return text.removeprefix("\ufeff")


def encode(text: str, encoding: str, *, continuing: bool = False) -> bytes:
    """`continuing` leaves out the byte-order mark that some encodings start with."""
    try:
        return text.encode(encoding)[len("".encode(encoding)) if continuing else 0 :]
    except UnicodeEncodeError as error:
        character = f"U+{ord(text[error.start]):04X}"
        line = text.count("\n", 0, error.start) + 1
        raise FileFault(f"line {line} would have the character {character}, which {encoding} cannot hold") from None


class Existing:
    """What an append has to know of the text that a file holds already."""

    def __init__(self, file: FileIO, encoding: str) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(_START_BYTES)
        file.seek(max(size - 4, 0))
        end = file.read()
        self.start = decode(start, encoding, whole=size <= _START_BYTES)
        is_big_endian = start.startswith(codecs.BOM_UTF16_BE) and codecs.lookup(encoding).name == "utf-16"
        self._encoding = "utf-16-be" if is_big_endian else encoding
        self._has_bytes = size > 0
        self.line_is_open = bool(self.start) and not end.endswith((self.continued("\n"), self.continued("\r")))

    def continued(self, text: str) -> bytes:
        return encode(text, self._encoding, continuing=self._has_bytes)
