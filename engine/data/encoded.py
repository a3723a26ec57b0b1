"""Text that the project has percent-encoded itself, so that an address, which encodes each value, does it once."""

from __future__ import annotations

import re
from collections.abc import Sequence

_FIELD_OF_AN_ADDRESS = re.compile(r"\?(?:[^\s?]*&)?[^\s?&=]+=\Z")


class Encoded(str):
    """Text like any other, but for an address, which encodes `plain` in its place."""

    plain: str | bytes


class EncodedQuery(Encoded):
    """Names and values with "=" and "&" between them."""


def encoded(text: str, plain: str | bytes, kind: type[Encoded] = Encoded) -> str:
    marked = kind(text)
    marked.plain = plain
    return marked


def unencoded(text: str) -> str | bytes:
    return text.plain if isinstance(text, Encoded) else text


def is_encoded_query(text: str) -> bool:
    return isinstance(text, EncodedQuery)


def joined(texts: Sequence[str], separator: str = "") -> str:
    """Joins texts, of which some may be encoded. A field of an address within the text is meant to stay so."""
    whole = separator.join(texts)
    if not any(isinstance(text, Encoded) for text in texts):
        return whole
    plain, end = [], 0
    for text in texts:
        part = unencoded(text)
        stays = part is not text and _FIELD_OF_AN_ADDRESS.search(whole, max(end - 2000, 0), end)
        plain.append(_as_bytes(text if stays else part))
        end += len(text) + len(separator)
    return encoded(whole, _as_bytes(separator).join(plain))


def _as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="replace")
