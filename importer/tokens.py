"""A script in pieces, as far as the importer has to know it. Joined again, they are its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<space>   \s+ )
    | (?P<comment> //[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<string>  "(?:[^"\\]++|\\.)*+" | '(?:[^'\\]++|\\.)*+' )
    | (?P<global>  \$[\w.`~@\#$%:?]+ )
    | (?P<number>  [0-9]+\.?[0-9]*(?:e[-+]?[0-9]+)?(?![\w?]) )
    | (?P<word>    [\w?][\w?:]* (?: (?:\$|\#[0-9]*\.|\.) [\w?:]* )* )
    | (?P<sign>    [-+<>=!]= | \+\+ | -- | && | \|\| | \\?. )
    """,
    re.VERBOSE | re.DOTALL,
)
# These run their first argument in any case, and the others perhaps not.
_CHOOSING = {"if", "case", "while", "eval", "ifempty", "ifnull"}


class Token(NamedTuple):
    """A word may be a whole source path."""

    kind: str
    text: str


class Call(NamedTuple):
    """The call that a token is an argument of. `is_sure` says whether it is evaluated whenever the script runs."""

    function: str
    argument: int
    is_sure: bool


def tokens_of(text: str) -> list[Token]:
    return [Token(found.lastgroup or "", found[0]) for found in _TOKEN.finditer(text)]


def tidied(text: str) -> str:
    """Without tabs, and without spaces before a line break."""
    *lines, last = text.replace("\t", "  ").split("\n")
    return "\n".join([*map(str.rstrip, lines), last])


def code_of(tokens: list[Token]) -> list[int]:
    """The indexes of those that are no space or comment."""
    return [index for index, token in enumerate(tokens) if token.kind not in ("space", "comment")]


def calls_around(tokens: list[Token]) -> Iterator[tuple[int, Call]]:
    """For each token of the code."""
    opened, before = [Call("", 0, True)], ""
    # For each open call: whether its start is sure to be evaluated.
    starts = [True]
    for index in code_of(tokens):
        text, call = tokens[index].text, opened[-1]
        yield index, call
        if text in ("(", "[", "{"):
            opened.append(Call(before.lower() if text == "(" else "", 0, call.is_sure))
            starts.append(call.is_sure)
        elif text in (")", "]", "}") and opened[1:]:
            del opened[-1], starts[-1]
        elif text == ",":
            starts[-1] = starts[-1] and call.function not in _CHOOSING
            opened[-1] = Call(call.function, call.argument + 1, starts[-1])
        elif text in (";", "&&", "||"):
            opened[-1] = call._replace(is_sure=starts[-1] and text == ";")
        before = text if tokens[index].kind == "word" else ""
