"""Compares text as a person would: in any letter case, in any of its Unicode forms, and without its escapes."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from html import unescape
from unicodedata import normalize
from urllib.parse import unquote, unquote_plus

# A tool's result is JSON in the JSON of a request, and may itself hold a URL.
_DEEPEST = 4
_SHORT_ESCAPES = {'\\"': '"', "\\/": "/", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_UNICODE_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")
_PERCENT = re.compile(r"%[0-9a-fA-F]{2}")
_FORM = re.compile(r"[^\s=]+=\S*")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-fA-F]{1,6}|[A-Za-z]{2,8});")
_STRIDE_CHARS = 4096
_BEFORE_CHARS = 30
_AFTER_CHARS = 70


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = normalize("NFKC", normalize("NFKC", text).casefold())
    # Turkish pairs its dotted and dotless i differently, and the language of a text is not known.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")


def readings(text: str) -> list[str]:
    """The text with each layer of escapes removed, the plainest first and itself last.

    All are kept, because what looks like an escape may be none, as in `C:\\new`.
    """
    found = [text]
    while len(found) <= _DEEPEST and (plainer := _unescaped(found[0])) != found[0]:
        found.insert(0, plainer)
    return found


def _unescaped(text: str) -> str:
    if "\\" in text and (plainer := "\\".join(map(_without_json_escapes, text.split("\\\\")))) != text:
        return plainer
    if "+" in text and _FORM.fullmatch(text):
        return unquote_plus(text)
    if "%" in text and _PERCENT.search(text):
        return unquote(text)
    return _ENTITY.sub(lambda entity: unescape(entity[0]), text) if "&" in text else text


def _without_json_escapes(text: str) -> str:
    for escape, character in _SHORT_ESCAPES.items():
        text = text.replace(escape, character)
    return _UNICODE_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text) if "\\u" in text else text


def excerpt(text: str, wanted: str) -> str | None:
    """One line from around the first place where the text has `wanted`, which is folded. None if there is none."""
    at = fold(text).find(wanted)
    if at < 0:
        return None
    at = _unfolded_place(text, at)
    start, end = max(at - _BEFORE_CHARS, 0), at + min(len(wanted), _STRIDE_CHARS) + _AFTER_CHARS
    return "…" * (start > 0) + re.sub(r"\s+", " ", text[start:end]).strip() + "…" * (end < len(text))


def _unfolded_place(text: str, at: int) -> int:
    """Folding changes lengths, as from "ß" to "ss"."""
    if text.isascii():
        return at
    for start in range(0, len(text), _STRIDE_CHARS):
        part = text[start : start + _STRIDE_CHARS]
        if (length := len(fold(part))) > at:
            break
        at -= length
    return start + bisect_right(range(len(part)), at, key=lambda end: len(fold(part[:end]))) - 1
