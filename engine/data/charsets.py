"""Bytes to text and back, in the charset that a message names. A label means what browsers take it to mean."""

from __future__ import annotations

import codecs
import re

UTF_8 = "utf-8"
_PARAMETER = re.compile(r"""; *charset *= *["']?([^\s;,"']+)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(r"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_DECLARATION_CHARS = 200
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def codec_of(label: str) -> str:
    """Python's name for the charset with this label, such as cp1252 for iso-8859-1. Raises ValueError."""
    if label == UTF_8:
        return UTF_8
    import webencodings

    found = webencodings.lookup(label) if label.isascii() else None
    # These two stand for bytes that browsers refuse to read as text.
    if found is None or found.name in ("replacement", "x-user-defined"):
        raise ValueError(f'the charset "{label[:40]}" is unknown')
    # Without its byte-order mark, a reader could not tell which UTF-16 it is.
    return "utf-16" if label.strip().lower() == "utf-16" else str(found.codec_info.name)


def media_type_of(content_type: str) -> str:
    """In lower case, without its parameters."""
    return content_type.partition(";")[0].strip().lower()


def charset_of(content_type: str, body: str | bytes = "") -> str | None:
    """The label in a Content-Type, or else in the declaration of an XML body."""
    if ";" in content_type and (found := _PARAMETER.search(content_type)):
        return found[1].lower()
    if body[:1] in ("{", b"{"):
        return None
    start = body[:_DECLARATION_CHARS]
    if not (found := _XML_DECLARATION.match(start if isinstance(start, str) else start.decode("latin-1"))):
        return None
    label = found[1].lower()
    # Bytes whose declaration reads as ASCII are not UTF-16, and browsers then take them as UTF-8.
    return UTF_8 if isinstance(body, bytes) and label.startswith("utf-16") else label


def decode_text(data: bytes, label: str | None, errors: str = "strict") -> str:
    """A byte-order mark outranks the label, and is not part of the text. No label means UTF-8. Raises ValueError."""
    if data.startswith(codecs.BOM_UTF8):
        label = UTF_8
    elif data.startswith(_UTF_16_MARKS):
        label = "utf-16"
    try:
        return data.decode(codec_of(label or UTF_8), errors).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise ValueError(f"byte {error.start + 1:,} is not {(label or UTF_8).upper()} text") from None


def encode_text(text: str, label: str | None) -> bytes:
    """No label means UTF-8. Raises ValueError."""
    try:
        return text.encode(codec_of(label or UTF_8))
    except UnicodeEncodeError as error:
        raise ValueError(f"{(label or UTF_8).upper()} has no character U+{ord(text[error.start]):04X}") from None
