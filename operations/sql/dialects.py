"""How each database writes comments and quotes. A `:name` inside one of those is no parameter.

sqlparse's lexer cannot do this. Whatever rules it is given, it reads `/* */` and `$a$ $a$` alike for all databases,
and so misreads PostgreSQL's nested comments, MySQL's `/*! */`, and names with dollar signs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple, get_args

# `mysql_plain` is MySQL in the mode NO_BACKSLASH_ESCAPES.
Dialect = Literal["other", "postgresql", "sqlite", "mysql", "mysql_plain"]

_BY_SCHEME: dict[str, tuple[Dialect, ...]] = {
    "postgres": ("postgresql",),
    "postgresql": ("postgresql",),
    "sqlite": ("sqlite",),
    "mysql": ("mysql", "mysql_plain"),
    "mariadb": ("mysql", "mysql_plain"),
}
ANY_DIALECT: tuple[Dialect, ...] = get_args(Dialect)
_SCHEME = re.compile(r"\s*(\w+)(?:\+|://)")

_BLOCK = r"/\*.*?(?:\*/|\Z)"
# MySQL runs what stands in /*! */, and reads 1--1 as a subtraction.
_MYSQL_COMMENT = r"(?:\#|--(?![^\0-\x20]))[^\n]*|/\*(?!M?!).*?(?:\*/|\Z)"
_PLAIN = r"'[^']*+'"
_ESCAPED = r"'(?:[^'\\]++|\\.|'')*+'"
_POSTGRES_TEXT = rf"\be{_ESCAPED}|{_PLAIN}|(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z)"
_NAME = r'"[^"]*+"|`[^`]*+`'
# Comments, text, and quoted names.
_SYNTAX: dict[Dialect, tuple[str, str, str]] = {
    "other": (rf"--[^\n]*|{_BLOCK}", _POSTGRES_TEXT, _NAME),
    "postgresql": (r"--[^\r\n]*|(?P<nests>/\*)", _POSTGRES_TEXT, r'"[^"]*+"'),
    "sqlite": (rf"--[^\n]*|{_BLOCK}", _PLAIN, rf"{_NAME}|\[[^\]]*+\]"),
    "mysql": (_MYSQL_COMMENT, _ESCAPED, r'"(?:[^"\\]++|\\.)*+"|`[^`]*+`'),
    "mysql_plain": (_MYSQL_COMMENT, _PLAIN, _NAME),
}
_COMMENT_MARK = re.compile(r"/\*|\*/")


class Token(NamedTuple):
    start: int
    end: int
    # One of comment, text, quoted, unclosed and parameter.
    kind: str
    name: str = ""
    test: str = ""


def dialects_of(url: str) -> tuple[Dialect, ...]:
    """The dialects that the database may have: any, if the URL is a template or a project test's stand-in."""
    scheme = _SCHEME.match(url)
    return _BY_SCHEME.get(scheme[1], ("other",)) if scheme else ANY_DIALECT


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    comment, text, quoted = _SYNTAX[dialect]
    return re.compile(
        rf"""
          (?P<comment> {comment} ) | (?P<text> {text} ) | (?P<quoted> {quoted} ) | (?P<unclosed> ['"].* )
        | \b(?P<test>(?:not\s+)?in) \s*+ (?P<open>\(\s*+)? :(?P<member>[^\W\d]\w*+) (?(open)\s*\))
        | (?<![:\w]) :(?P<name>[^\W\d]\w*)
        """,
        re.VERBOSE | re.DOTALL | re.IGNORECASE,
    )


def tokens(text: str, dialect: Dialect) -> Iterator[Token]:
    pattern, end = _pattern(dialect), 0
    while found := pattern.search(text, end):
        start, end = found.span()
        if name := found["name"] or found["member"]:
            yield Token(start, end, "parameter", name, " ".join((found["test"] or "").lower().split()))
            continue
        if dialect == "postgresql" and found["nests"]:
            end = _end_of_nested(text, start)
        yield Token(start, end, str(found.lastgroup))


def _end_of_nested(text: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(text)
