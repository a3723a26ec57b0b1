"""Marks text that the project has percent-encoded itself, so that building a URL does not encode it twice."""

from __future__ import annotations

import re
from collections.abc import Sequence

_FIELD_OF_AN_ADDRESS = re.compile(r"\?(?:[^\s?]*&)?[^\s?&=]+=\Z")


class Encoded(str):
    """Ordinary text, except that a URL is built from `plain`, the text before it was encoded."""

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
    """Joins texts, of which some may be encoded. A query value of a URL inside the text stays encoded in `plain`."""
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
