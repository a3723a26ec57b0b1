"""The replacement text of `RegExReplace`, in Boost's extended format."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from regex import Match

_TOKEN = re.compile(
    r"""
      \$(?P<group>[0-9]{1,9}) | \$\+?\{(?P<braced>\w{1,64})\} | \\(?P<digit>[0-9])
    | \?(?P<test>[0-9]{1,2}) | \?\{(?P<braced_test>\w{1,64})\}
    | \$(?P<special>[&`'$])
    | \\(?P<case>[ULEul]) | \\x(?P<hex>[0-9a-fA-F]{2}) | \\(?P<escaped>.)
    | (?P<plain>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


class Part(NamedTuple):
    kind: str
    text: str
    when_matched: tuple[Part, ...] = ()
    otherwise: tuple[Part, ...] = ()


@lru_cache(maxsize=256)
def read_replacement(text: str) -> tuple[Part, ...]:
    return _read(_TOKEN.finditer(text), "")[0]


def _read(tokens: Iterator[re.Match[str]], closers: str) -> tuple[tuple[Part, ...], str]:
    """The parts up to one of the closing characters, and the one that was found."""
    parts: list[Part] = []
    for token in tokens:
        kind = token.lastgroup or ""
        text = token[kind]
        if kind == "plain" and text in closers:
            return tuple(parts), text
        if token[0] == "(":
            parts += _read(tokens, ")")[0]
        elif kind in ("test", "braced_test"):
            # A choice runs to the end of whatever holds it.
            when_matched, closer = _read(tokens, ":" + closers)
            otherwise, closer = _read(tokens, closers) if closer == ":" else ((), closer)
            return (*parts, Part("choice", text, when_matched, otherwise)), closer
        elif kind in ("group", "braced", "digit"):
            parts.append(Part("group", text))
        elif kind == "hex":
            parts.append(Part("plain", chr(int(text, 16))))
        elif kind == "escaped":
            parts.append(Part("plain", _CONTROLS.get(text, text)))
        else:
            parts.append(Part(kind, text))
    return tuple(parts), ""


def _group(match: Match[str], name: str) -> str | None:
    try:
        return match[int(name) if name.isdecimal() else name]
    except IndexError:
        return None


def _pieces(parts: tuple[Part, ...], match: Match[str]) -> Iterator[Part]:
    for part in parts:
        if part.kind == "choice":
            yield from _pieces(part.otherwise if _group(match, part.text) is None else part.when_matched, match)
        elif part.kind == "group":
            yield Part("plain", _group(match, part.text) or "")
        elif part.kind == "special" and part.text != "$":
            start, end = {"&": match.span(), "`": (0, match.start()), "'": (match.end(), None)}[part.text]
            yield Part("plain", match.string[start:end])
        else:
            yield part


def expand(parts: tuple[Part, ...], match: Match[str]) -> str:
    texts = []
    lasting = once = ""
    for kind, text, _, _ in _pieces(parts, match):
        if kind == "case":
            lasting, once = (text, once) if text.isupper() else (lasting, text)
        elif text:
            text = text.upper() if lasting == "U" else text.lower() if lasting == "L" else text
            if once:
                text, once = (text[0].upper() if once == "u" else text[0].lower()) + text[1:], ""
            texts.append(text)
    return "".join(texts)
