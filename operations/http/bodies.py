"""A response's bytes to its text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import httpx

_CHARSET = re.compile(r"""; *charset *= *["']?([\w.:-]+)""", re.IGNORECASE)
_GZIP_START = b"\x1f\x8b"
_PIECE_BYTES = 1 << 20


class Damaged(Exception):
    """Its text says what is wrong with the body."""


def chunks_of(response: httpx.Response, coding: str) -> Iterator[bytes]:
    """httpx would accept a compressed body that ends early, and would inflate each chunk whole, however large."""
    if coding.strip().lower() in ("gzip", "x-gzip", "deflate"):
        return _inflated(response.iter_raw())
    return response.iter_bytes()


def _inflated(chunks: Iterable[bytes]) -> Iterator[bytes]:
    import zlib

    stream, data = None, b""
    try:
        for chunk in chunks:
            data += chunk
            while data:
                if stream is None or stream.eof:
                    if len(data) < 2:
                        break
                    # gzip may have several members. Anything else after the end is padding.
                    if stream and not data.startswith(_GZIP_START):
                        data = b""
                        break
                    stream = zlib.decompressobj(_window_bits(data))
                while piece := stream.decompress(data, _PIECE_BYTES):
                    yield piece
                    data = stream.unconsumed_tail
                    if stream.eof:
                        break
                data = stream.unused_data
    except zlib.error:
        raise Damaged("the response is not compressed as its Content-Encoding says") from None
    if not stream.eof if stream else data:
        raise Damaged("the compressed response ends too early")


def _window_bits(start: bytes) -> int:
    """Servers send "deflate" both with zlib's header and without."""
    if start.startswith(_GZIP_START):
        return 31
    return 15 if start[0] & 0x0F == 8 and int.from_bytes(start[:2]) % 31 == 0 else -15


def text_of(body: bytes, content_type: str) -> str:
    """A charset that is unknown, or that is no encoding of text, counts as UTF-8."""
    charset = _CHARSET.search(content_type)
    try:
        return body.decode(charset[1] if charset else "utf-8", errors="replace")
    except (LookupError, ValueError):
        return body.decode(errors="replace")
