"""A response's bytes to its text."""

import re
from collections.abc import Iterator
from io import BytesIO

_CHARSET = re.compile(r"""; *charset *= *["']?([\w.:-]+)""", re.IGNORECASE)
_PIECE_BYTES = 1 << 20


class Damaged(Exception):
    """Its text says what is wrong with the body."""


def gunzipped(body: bytes) -> Iterator[bytes]:
    """httpx would accept a body that ends early, and would inflate each chunk whole, however large."""
    import gzip
    import zlib

    try:
        with gzip.open(BytesIO(body)) as file:
            while piece := file.read(_PIECE_BYTES):
                yield piece
    except EOFError:
        raise Damaged("the compressed response ends too early") from None
    except (OSError, zlib.error):
        raise Damaged("the response is not compressed as its Content-Encoding says") from None


def text_of(body: bytes, content_type: str) -> str:
    """A charset that is unknown, or that is no encoding of text, counts as UTF-8."""
    charset = _CHARSET.search(content_type)
    try:
        return body.decode(charset[1] if charset else "utf-8", errors="replace")
    except (LookupError, ValueError):
        return body.decode(errors="replace")
