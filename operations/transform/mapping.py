"""Reads a mapping from the project into nodes, and reports every mistake in it at its place."""

from __future__ import annotations

import re
from typing import Any, ClassVar, Self

from engine import Condition, Expression, FieldType, Loading, Value, describe, did_you_mean, nearest
from operations.transform.nodes import UNMAPPED, Conditional, Constant, Elements, Fields, Leaf, Loop, Node
from operations.transform.state import Transformation

_LOOP_KEYS = ("each", "as", "index", "where", "map", "flatten")
_ESCAPED_KEY = re.compile(r"\\+(each|where)")
_LOCAL_NAME = re.compile(r"(?!(?i:source|true|false)$)[A-Za-z_][A-Za-z0-9_]*")
# As a script, 2026-01-02 is a subtraction and 01234 loses its zero.
_MEANT_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d|0\d+")
_MEMBER = re.compile(r"""(?<![\w$.])(\w+)(?:\.(\w+)|\[["']([^"']+)["']\])""")
_LONGEST_SOURCE = 60


class Mapping(FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": ["object", "array", "string"], "x-holds": "script"}

    def __init__(self, root: Node, loop_names: list[str]) -> None:
        self._root = root
        self.loop_names = loop_names

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        reader = _Reader(loading)
        return cls(reader.node(raw, "", "", ()), reader.loop_names)

    def build(self, state: Transformation) -> Value:
        state.part = "field"
        value = self._root.build(state)
        return None if value is UNMAPPED else value


class _Reader:
    def __init__(self, loading: Loading) -> None:
        self._loading = loading
        self.loop_names: list[str] = []
        # For each loop around the node, the members of its item that scripts name.
        self._members: dict[str, set[str]] = {}

    def node(self, raw: Any, field: str, name: str, bound: tuple[str, ...]) -> Node:
        """`field` is the path in the target, `name` its last key, and `bound` the `as` names around it."""
        if isinstance(raw, str):
            return self._leaf(raw, field, bound)
        if isinstance(raw, list):
            return Elements([self.node(item, f"{field}[{index}]", name, bound) for index, item in enumerate(raw)])
        if not isinstance(raw, dict):
            return Constant(float(raw) if isinstance(raw, float) else raw)
        if "each" in raw:
            return self._loop(raw, field, name, bound)
        if raw.keys() == {"where", "map"}:
            return self._conditional(raw, field, self.node(raw["map"], field, name, bound), bound) or Constant(None)
        members = []
        for written, value in raw.items():
            key = written[1:] if _ESCAPED_KEY.fullmatch(written) else str(written)
            members.append((key, self.node(value, f"{field}.{key}" if field else key, key, bound)))
        return Fields(members)

    def _error(self, at: Any, message: str) -> None:
        self._loading.error(self._loading.where(at), message)

    def _leaf(self, raw: str, field: str, bound: tuple[str, ...]) -> Node:
        if not raw:
            return Constant("")
        if re.fullmatch(r"\s*\{\{[^{}]*\}\}\s*", raw) and "," not in raw:
            self._error(raw, "a mapping is Jitterbit Script, not a template; write Source.name or $name, without {{ }}")
            return Constant(None)
        if _MEANT_AS_TEXT.fullmatch(raw):
            self._error(raw, f"""a mapping is Jitterbit Script, which reads {raw} as a number; write '"{raw}"'""")
        self._note_members(raw)
        lone_global = re.fullmatch(r"\s*\$([\w.]+)\s*", raw)
        return Leaf(field, Expression.read(raw, self._loading, bound), lone_global[1] if lone_global else None)

    def _note_members(self, script: str) -> None:
        for owner, dotted, indexed in _MEMBER.findall(script):
            self._members.get(owner, set()).add(dotted or indexed)

    def _conditional(self, raw: Any, field: str, node: Node, bound: tuple[str, ...]) -> Conditional | None:
        self._note_members(str(raw["where"]))
        try:
            return Conditional(field, Condition.read(raw["where"], self._loading, bound), node)
        except ValueError as error:
            self._error(_key(raw, "where"), f'"where" {error}')
            return None

    def _loop(self, raw: Any, field: str, name: str, bound: tuple[str, ...]) -> Node:
        escape = r"for a target field that is called each, write \each"
        unknown = [key for key in raw if key not in _LOOP_KEYS]
        for key in unknown:
            meant = nearest(key, _LOOP_KEYS)
            advice = did_you_mean(key, meant) if meant else f'; the fields of a loop go under "map"; {escape}'
            self._error(key, f'unknown key "{key}" beside "each"' + advice)
        if "map" not in raw and not unknown:
            self._error(_key(raw, "each"), f'a loop needs "map", which says what each record becomes; {escape}')
        item_name, each = raw.get("as", "item"), raw["each"]
        for key in ("as", "index"):
            if key in raw and not (isinstance(raw[key], str) and _LOCAL_NAME.fullmatch(raw[key])):
                advice = "should be a name of letters, digits and _, such as item, but not Source"
                self._error(_key(raw, key), f'"{key}" {advice}')
                return Constant(None)
        if (index := raw.get("index")) == item_name:
            self._error(_key(raw, "index"), '"index" needs another name than the item')
        if not isinstance(flatten := raw.get("flatten", False), bool):
            self._error(_key(raw, "flatten"), '"flatten" should be true or false')
        if not isinstance(each, str | list | dict):
            found = "empty" if each is None else describe(each)
            self._error(_key(raw, "each"), f'"each" should be a script that gives a list, not {found}')
        self.loop_names.append(name)
        inner = (*bound, *([str(index)] if index else []), str(item_name))
        items = self.node(each, field, name, bound)
        outer, members = self._members, set[str]()
        self._members = outer | {inner[-1]: members}
        node = self.node(raw.get("map"), field, name, inner)
        condition = self._conditional(raw, field, node, inner) if "where" in raw else None
        self._members = outer
        is_short = isinstance(each, str) and len(each) <= _LONGEST_SOURCE and "\n" not in each
        source = str(each) if is_short else f'"{name}"' if name else "the list"
        position = self._loading.where(_key(raw, "each"))
        return Loop(
            field, name, items, source, position, inner[-1], frozenset(members), condition, node, index, flatten
        )


def _key(raw: dict[str, Any], name: str) -> str:
    """The key as the file has it, with its position."""
    return next(key for key in raw if key == name)
