"""What can be told from SQL text alone: its parameters, and whether it only reads.

Parameters are found here and not by SQLAlchemy, which also sees them in quoted text and misreads `:id::int`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from operations.sql.dialects import Dialect, tokens

# In quotes, an array such as '{{1,2},{3,4}}' is SQL's own.
_TEMPLATE = re.compile(r"\{\{(?:\s*[^\W\d][^{},]*|\s[^{}]*)\}\}")
_MEMBER = re.compile(r"(\.[^\W\d]\w*)+")
_ORDERED = re.compile(
    r"(?:(?:(?<![<>-])>|<(?!>))=?|\bbetween)\s*\0(\w+)\0(?:\s*and\s*\0(\w+)\0)?|\0(\w+)\0\s*(?=>|<(?!>)|between\b)",
    re.IGNORECASE,
)
_READS = re.compile(r"[\s(]*(select|with|values)\b")
_WRITES = re.compile(r"\b(insert|update|delete|merge|into|share|nextval|next\s+value)\b|;\s*\S")
_CHANGES = re.compile(r"(with|insert|update|delete|merge)\b")
_RETURNING = re.compile(r"(?<![.:])\breturning\b")
_LOCKING = re.compile(r"\bfor\s+(no\s+key\s+)?update\b")
_NO_ROWS = re.compile(r"\b(insert|update|delete|merge|into)\b")
_BLANKS = {"comment": " ", "quoted": " _ "}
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
_SETTING = re.compile(r"\s*(use\s|set\s+(?!(local|transaction|constraints|global|persist|password|statement)\b))")
_SESSION_STATE = re.compile(rf"(^|;){_SETTING.pattern}|\btemp(orary)?\s+(table|view)\b|\bset_config\s*\(")
_OUTSIDE_TRANSACTION = re.compile(
    r"(vacuum|pragma|alter\s+system|(create|drop)\s+(database|tablespace|(unique\s+)?index\s+concurrently))\b"
)


class Parameter(NamedTuple):
    name: str
    # "in" or "not in" if the parameter is all that follows that operator, which is then part of it.
    test: str = ""


class Statement:
    def __init__(self, text: str, dialect: Dialect = "other") -> None:
        self.text = text
        self.dialect = dialect
        self.parts: list[str | Parameter] = []
        self._tokens = list(tokens(text, dialect))
        self._readings: dict[Dialect, Statement] = {}
        code, end, part_start = [], 0, 0
        for token in self._tokens:
            code += [text[end : token.start], _BLANKS.get(token.kind, " ? ")]
            end = token.end
            if token.name:
                self.parts += [text[part_start : token.start], Parameter(token.name, token.test)]
                part_start = end
        self.parts.append(text[part_start:])
        self.names = list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Parameter)))
        # In lower case, without comments and quoted text.
        self.code = "".join([*code, text[end:]]).strip().lower()

    def read_as(self, dialect: Dialect) -> Statement:
        if dialect == "mysql_plain" and "\\" not in self.text:
            dialect = "mysql"
        if dialect == self.dialect:
            return self
        if dialect not in self._readings:
            self._readings[dialect] = Statement(self.text, dialect)
        return self._readings[dialect]

    def readings(self, dialects: Iterable[Dialect]) -> list[Statement]:
        """How a database with one of these dialects may read it. One with an unclosed quote is a last resort."""
        readings = list(dict.fromkeys(map(self.read_as, dialects)))
        return [one for one in readings if not one._tokens or one._tokens[-1].kind != "unclosed"] or readings

    @cached_property
    def last(self) -> Statement:
        """The last of the statements that the text holds."""
        if ";" not in self.code.rstrip("; \t\r\n"):
            return self
        pieces, end = [], 0
        for token in self._tokens:
            blank = " " if token.kind == "comment" else "_"
            pieces += [self.text[end : token.start], blank * (token.end - token.start)]
            end = token.end
        start = "".join([*pieces, self.text[end:]]).rstrip("; \t\r\n").rfind(";") + 1
        return Statement(self.text[start:], self.dialect)

    @cached_property
    def gives_rows(self) -> bool:
        """Its last statement is known to give rows, even if it also writes."""
        code, outer, depth = self.last.code, "", 0
        if self.last.is_query:
            return code.count("(") == code.count(")")
        if not (_READS.match(code) or "returning" in code):
            return False
        for piece in re.split(r"([()])", code):
            depth += (piece == "(") - (piece == ")")
            outer += "" if depth else piece
        if depth:
            return False
        if _CHANGES.match(code) and _RETURNING.search(outer):
            return True
        return bool(_READS.match(code)) and not _NO_ROWS.search(_LOCKING.sub("", outer))

    @cached_property
    def is_query(self) -> bool:
        """It writes nothing itself, though a function that it calls may."""
        return bool(_READS.match(self.code) and not _WRITES.search(self.code))

    @cached_property
    def only_reads(self) -> bool:
        """It is certain to write nothing: it is a query, and calls only standard functions."""
        return self.is_query and all(map(_HARMLESS.fullmatch, _CALLED.findall(self.code)))

    @cached_property
    def ordered(self) -> set[str]:
        """The parameters that stand beside `<`, `>` or `between`."""
        marked = "".join(part if isinstance(part, str) else f"\0{part.name}\0" for part in self.parts)
        return {name for found in _ORDERED.findall(marked) for name in found if name}

    @property
    def has_template(self) -> bool:
        return bool(_TEMPLATE.search(self.text) or "{{" in self.code or "{%" in self.code)

    @property
    def dotted_parameter(self) -> str | None:
        """The first that is written as `:address.city`."""
        for part, after in pairwise(self.parts):
            if isinstance(part, Parameter) and (member := _MEMBER.match(str(after))):
                return part.name + member[0]
        return None

    @property
    def is_empty(self) -> bool:
        return not self.code.strip("; \n")

    @property
    def controls_transaction(self) -> bool:
        return bool(_TRANSACTION_CONTROL.search(self.code))

    @cached_property
    def changes_session(self) -> bool:
        """It leaves something on its connection, such as a setting or a temporary table."""
        return bool(_SESSION_STATE.search(self.code))

    @property
    def only_sets(self) -> bool:
        """All that it does would end with its connection."""
        return self.changes_session and all(map(_SETTING.match, filter(str.strip, self.code.split(";"))))

    @property
    def refuses_transaction(self) -> bool:
        return bool(_OUTSIDE_TRANSACTION.match(self.code))
