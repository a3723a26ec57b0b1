"""What can be told from SQL text alone: its parameters, and whether it only reads.

Parameters are found here and not by SQLAlchemy, which also sees them in quoted text and misreads `:id::int`.
"""

from __future__ import annotations

import re
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<text> \be'(?:[^'\\]|\\.|'')*+'? | '[^']*+'? | (?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?(?:\$(?P=tag)\$|\Z) )
    | (?P<quoted> "[^"]*+"? | `[^`]*+`? )
    | \b(?P<test>(?:not\s+)?in) \s*+ (?P<open>\(\s*+)? :(?P<member>[^\W\d]\w*+) (?(open)\s*\))
    | (?<![:\w]) :(?P<name>[^\W\d]\w*)
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
# In quotes, an array such as '{{1,2},{3,4}}' is SQL's own.
_TEMPLATE = re.compile(r"\{\{(?:\s*[^\W\d][^{},]*|\s[^{}]*)\}\}")
_MEMBER = re.compile(r"(\.[^\W\d]\w*)+")
_READS = re.compile(r"[\s(]*(select|with|values)\b")
_WRITES = re.compile(r"\b(insert|update|delete|merge|into|share|nextval|next\s+value)\b|;\s*\S")
_CALLED = re.compile(r"([\w.$\]]++)\s*\(")
# Keywords that a bracket may follow, and standard functions. Any other function might write.
_HARMLESS = re.compile(
    "abs|all|and|any|array_agg|as|avg|between|by|case|cast|ceil|char|coalesce|concat|count|date|date_trunc|datetime"
    "|decimal|distinct|else|except|exists|extract|filter|floor|from|group_concat|having|ifnull|in|intersect|join|left"
    "|length|like|lower|ltrim|max|min|not|now|nullif|numeric|on|or|over|rank|replace|right|round|row_number|rtrim"
    "|select|strftime|string_agg|substr|substring|sum|then|to_char|trim|union|upper|using|values|varchar|when|where"
)
_TRANSACTION_CONTROL = re.compile(
    r"(^|;)\s*(begin|start|commit|rollback|^end)(\s+(transaction|tran|work|immediate))?\s*(;|$)"
)
_OUTSIDE_TRANSACTION = re.compile(
    r"(vacuum|pragma|alter\s+system|(create|drop)\s+(database|tablespace|(unique\s+)?index\s+concurrently))\b"
)


class Parameter(NamedTuple):
    name: str
    # "in" or "not in" if the parameter is all that follows that operator, which is then part of it.
    test: str = ""


class Statement:
    def __init__(self, text: str) -> None:
        self.text = text
        self.parts: list[str | Parameter] = []
        end = 0
        for token in _TOKEN.finditer(text):
            if name := token["name"] or token["member"]:
                test = " ".join((token["test"] or "").lower().split())
                self.parts += [text[end : token.start()], Parameter(name, test)]
                end = token.end()
        self.parts.append(text[end:])
        self.names = list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Parameter)))
        self._code = _TOKEN.sub(_blank, text).strip().lower()

    @cached_property
    def is_query(self) -> bool:
        """It writes nothing itself, though a function that it calls may."""
        return bool(_READS.match(self._code) and not _WRITES.search(self._code))

    @cached_property
    def only_reads(self) -> bool:
        """False whenever there is doubt."""
        return self.is_query and all(map(_HARMLESS.fullmatch, _CALLED.findall(self._code)))

    @property
    def has_template(self) -> bool:
        return bool(_TEMPLATE.search(self.text) or "{{" in self._code or "{%" in self._code)

    @property
    def dotted_parameter(self) -> str | None:
        """The first that is written as `:address.city`."""
        for part, after in pairwise(self.parts):
            if isinstance(part, Parameter) and (member := _MEMBER.match(str(after))):
                return part.name + member[0]
        return None

    @property
    def is_empty(self) -> bool:
        return not self._code.strip("; \n")

    @property
    def controls_transaction(self) -> bool:
        return bool(_TRANSACTION_CONTROL.search(self._code))

    @property
    def refuses_transaction(self) -> bool:
        return bool(_OUTSIDE_TRANSACTION.match(self._code))


def _blank(token: re.Match[str]) -> str:
    return " " if token["comment"] else " _ " if token["quoted"] else " ? "
