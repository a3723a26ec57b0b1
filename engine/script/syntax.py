"""The syntax tree. Runs of operators, statements and indexes are flat, so only brackets make it deep."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from engine.data.values import Value
from engine.script.lexer import Token


class Markup(str):
    """Text that may count as XML, because the script wrote it or an XML function gave it. Data never is such text."""

    __slots__ = ()


class Constant(NamedTuple):
    offset: int
    value: Value


class Name(NamedTuple):
    offset: int
    name: str
    is_global: bool


class Array(NamedTuple):
    offset: int
    elements: list[Node]


class Element(NamedTuple):
    """`base[key].member[key]`"""

    offset: int
    base: Node
    keys: list[Node]


class Call(NamedTuple):
    offset: int
    name: str
    arguments: list[Node]


class Unary(NamedTuple):
    offset: int
    operator: str
    operand: Node


class Chain(NamedTuple):
    """Operands joined by operators of one level, applied from the left."""

    offset: int
    operands: list[Node]
    operators: list[Token]


class Assignment(NamedTuple):
    offset: int
    operator: str
    target: Node
    value: Node


class Increment(NamedTuple):
    offset: int
    operator: str
    target: Node
    gives_old_value: bool


class Block(NamedTuple):
    offset: int
    statements: list[Node]


class Unparsed(NamedTuple):
    """A statement with a syntax error."""

    offset: int
    tokens: list[Token]


Node: TypeAlias = Constant | Name | Array | Element | Call | Unary | Chain | Assignment | Increment | Block | Unparsed


def variable_of(node: Node) -> Name | None:
    """The variable that the node is, or is an element of."""
    base = node.base if isinstance(node, Element) else node
    return base if isinstance(base, Name) else None


def keys_of(node: Node) -> list[Node]:
    return node.keys if isinstance(node, Element) else []


def literal_text(node: Node) -> str | None:
    return node.value if isinstance(node, Constant) and isinstance(node.value, str) else None
