"""The terms by which the index narrows a search to a few blocks of runs: stretches of 1, 2, 3 and 5 characters.

Three would not do, because a few runs' ids and numbers hold nearly every three digits. SQLite removes a block by its
terms, which are computed again for that, so a change here or in `fold` needs a migration that empties the index.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from zlib import crc32

_LONG = 5
# These are longer than any stretch, so no text can pass for them.
EVERY_BLOCK = "everyblock"
# Stands for all stretches in a block that has too many to write in a short transaction, so every search reads it.
DENSE = "denseblock"
_MOST_TERMS = 400_000
_MOST_ASKED = 64
_WINDOW_CHARS = 50_000
# Text is cut at commas and line ends, because most of the pieces between them recur in other runs.
_CUTS = b"\0\n"
# A term cannot hold these. Bytes are translated many times faster than text.
_UNFIT = bytes(range(33)).translate(None, _CUTS) + b"\x7f\"'\\"
_PLAIN = bytes.maketrans(_CUTS + _UNFIT, b"," * len(_CUTS) + b"_" * len(_UNFIT))


def block_terms(folded: Iterable[str], marks: Iterable[str]) -> set[str]:
    always = {EVERY_BLOCK, *map(mark_term, marks)}
    terms: set[str] = set()
    for piece in {piece for text in folded for piece in _pieces(text)}:
        for first in range(0, len(piece), _WINDOW_CHARS):
            terms.update([piece[at : at + _LONG] for at in range(first, min(len(piece), first + _WINDOW_CHARS))])
            if len(terms) > _MOST_TERMS:
                return always | {DENSE}
    threes = {term[:3] for term in terms}
    twos = {term[:2] for term in threes}
    return always | terms | threes | twos | {term[0] for term in twos}


def text_terms(folded: str) -> list[str]:
    """Terms that every block with this text has, unless it is dense."""
    terms: dict[str, None] = {}
    for piece in filter(None, _pieces(folded)):
        length = _LONG if len(piece) >= _LONG else min(len(piece), 3)
        terms |= dict.fromkeys(piece[at : at + length] for at in range(len(piece) - length + 1))
    return list(islice(terms, 0, None, len(terms) // _MOST_ASKED + 1))


def mark_term(mark: str) -> str:
    return f"mark{crc32(mark.encode()):08x}"


def _pieces(text: str) -> list[str]:
    return text.encode().translate(_PLAIN).decode().split(",")
