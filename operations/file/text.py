"""Bytes to text and back. The encoding is UTF-8 unless the project names another; it is never guessed."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import BinaryIO

from engine import codec_of
from operations.file.errors import FileFault, TooLarge, quoted

DEFAULT_ENCODING = "utf-8"
_START_BYTES = 256 * 1024


def codec_for(encoding: str) -> str:
    """A label means what browsers take it to mean. Files also come in encodings that only Python names, as cp850."""
    with suppress(ValueError):
        return codec_of(encoding)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise FileFault(f'its encoding {quoted(encoding)} is unknown; set "encoding" to the one it has') from None
    with suppress(ValueError):
        return codec_of(codecs.lookup(encoding).name)
    return encoding


def known_encoding(name: str) -> str:
    try:
        codec_for(name)
    except FileFault:
        raise ValueError(f'should be an encoding such as utf-8, windows-1252 or utf-16, not "{name}"') from None
    return name


def _as_marked(data: bytes, encoding: str) -> str:
    """As in a browser, the byte-order mark of UTF-8 outranks a label."""
    return DEFAULT_ENCODING if data.startswith(codecs.BOM_UTF8) else encoding


def decode(data: bytes, encoding: str, *, whole: bool = True) -> str:
    """The text, without any byte-order mark. Unless `whole`, the data may end in the middle of a character."""
    return "".join(decoded([data], encoding, whole=whole))


def decoded(chunks: Iterable[bytes], encoding: str, *, whole: bool = True) -> Iterator[str]:
    """As `decode`, chunk by chunk."""
    advice = 'save it as UTF-8, or set "encoding" to the one it has, such as windows-1252 or utf-16'
    decoder, lines = None, 0
    for data in chain(filter(None, chunks), [b""] * whole):
        is_first = decoder is None
        if decoder is None:
            encoding = _as_marked(data, encoding)
            decoder = codecs.getincrementaldecoder(codec_for(encoding))()
        try:
            text = decoder.decode(data, not data)
        except UnicodeError as error:
            line = lines + data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise FileFault(f"line {line} is not {encoding} text; {advice}") from None
        if "\0" in text:
            line = lines + len(re.split(r"\r\n?|\n", text.partition("\0")[0]))
            # In UTF-16 and in binary files they are everywhere.
            if text.count("\0") > max(len(text) // 10, 1):
                raise FileFault(f"line {line} has NUL characters, so the file is not {encoding} text; {advice}")
            raise FileFault(f"line {line} has a NUL character, which text cannot hold; remove it")
        lines += text.count("\n")
        yield text.removeprefix("\ufeff") if is_first else text


def in_whole_lines(texts: Iterable[str], most_chars: int) -> Iterator[str]:
    """The same text, in parts that end with a line."""
    held: list[str] = []
    for text in texts:
        # A CR at the very end may be the first half of a CRLF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        if end:
            yield "".join([*held, text[:end]])
            held.clear()
        held.append(text[end:])
        if sum(map(len, held)) > most_chars:
            raise TooLarge(f"a line has more than {most_chars:,} characters (limits.value_size)")
    yield "".join(held)


def encode(text: str, encoding: str, *, continuing: bool = False, lines_before: int = 0) -> bytes:
    """`continuing` leaves out the byte-order mark that some encodings start with."""
    # Browsers read more than ASCII under that label, but a program that asks for ASCII may not.
    codec = "ascii" if encoding.lower() in ("ascii", "us-ascii") else codec_for(encoding)
    try:
        return text.encode(codec)[len("".encode(codec)) if continuing else 0 :]
    except UnicodeEncodeError as error:
        character = f"U+{ord(text[error.start]):04X}"
        line = lines_before + text.count("\n", 0, error.start) + 1
        raise FileFault(f"line {line} would have the character {character}, which {encoding} cannot hold") from None


def encoded(texts: Iterable[str], encoding: str, *, continuing: bool = False) -> Iterator[bytes]:
    """As `encode`, part by part."""
    lines = 0
    yield encode("", encoding, continuing=continuing)
    for text in texts:
        yield encode(text, encoding, continuing=True, lines_before=lines)
        lines += text.count("\n")


class Existing:
    """What an append has to know of the text that a file holds already."""

    def __init__(self, file: BinaryIO, encoding: str) -> None:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        start = file.read(_START_BYTES)
        file.seek(max(size - 4, 0))
        end = file.read()
        self.start = decode(start, encoding, whole=size <= _START_BYTES)
        is_big_endian = start.startswith(codecs.BOM_UTF16_BE) and codec_for(encoding) == "utf-16"
        self._encoding = "utf-16-be" if is_big_endian else _as_marked(start, encoding)
        self._has_bytes = size > 0
        self.line_is_open = bool(self.start) and not end.endswith((self.continued("\n"), self.continued("\r")))

    def continued(self, text: str) -> bytes:
        return encode(text, self._encoding, continuing=self._has_bytes)

    def added(self, texts: Iterable[str]) -> Iterator[bytes]:
        return encoded(texts, self._encoding, continuing=self._has_bytes)
