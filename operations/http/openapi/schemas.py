"""Turns the schemas of any OpenAPI version into JSON Schema that stands alone.

Real documents are often invalid or too strict. So only well-formed keywords are kept, and any doubt makes a schema
looser, never stricter: a request that the service would take must not be refused here.
"""

from __future__ import annotations

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from engine import Schema
from operations.http.openapi.source import Part, Source

Json = dict[str, Any]

_TYPES = {"string": str, "integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_DEFINITIONS = "#/$defs/"
_DESCRIPTION_CHARS = 1000
_MOST_DEPTH = 40
# Past this many schemas, an operation's further references take any value. Some APIs link all their types.
_MOST_SCHEMAS = 3000
_MOST_INLINED_DEPTH = 12


class _Converted(NamedTuple):
    schema: Json
    # The names of the definitions that it refers to, as often as it does, and the number of schemas in it.
    refers_to: list[str]
    size: int


class Schemas:
    """Those of one document. Each definition is converted once."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._names: dict[tuple[str, str], str] = {}
        self._targets: dict[str, Part] = {}
        self._converted: dict[str, _Converted] = {}
        self._size = 0

    def converted(self, part: Part) -> Json:
        """It may refer to definitions, which `standing_alone` adds. Raises Flaw."""
        self._size = 0
        return self._convert(part, 0)

    def standing_alone(self, schema: Json) -> Json:
        """With all that it refers to: in place if that is used once, and else under `$defs`. Raises Flaw."""
        kept: dict[str, Json] = {}
        pending, room = deque(_references(schema)), _MOST_SCHEMAS
        uses = Counter(pending)
        while pending and room > 0:
            if (name := pending.popleft()) not in kept:
                kept[name], refers_to, size = self._definition(name)
                pending += refers_to
                uses.update(refers_to)
                room -= size
        return _Assembly(kept, uses).whole(schema)

    def _definition(self, name: str) -> _Converted:
        if name not in self._converted:
            schema = self.converted(self._targets[name])
            self._converted[name] = _Converted(schema, list(_references(schema)), self._size)
        return self._converted[name]

    def _name(self, target: Part) -> str:
        if (place := (target.file, target.pointer)) not in self._names:
            name = stem = (
                re.sub(r"[^A-Za-z0-9_.-]+", "_", (target.pointer or target.file).rpartition("/")[2])[:60] or "_"
            )
            name = f"{stem}_{len(self._targets)}" if name in self._targets else name
            self._names[place], self._targets[name] = name, target
        return self._names[place]

    def _convert(self, part: Part, depth: int) -> Json:
        raw, self._size = part.value, self._size + 1
        if not isinstance(raw, dict) or depth > _MOST_DEPTH or self._size > _MOST_SCHEMAS:
            return {}
        schema = _described(raw)
        if isinstance(raw.get("$ref"), str):
            schema["$ref"] = _DEFINITIONS + self._name(self._source.followed(part))
        else:
            schema |= _kind(raw) | _bounds(raw) | self._parts(part, depth + 1)
        return _or_null(schema) if raw.get("nullable") is True or raw.get("x-nullable") is True else schema

    def _parts(self, part: Part, depth: int) -> Json:
        raw, schema = part.value, Json()
        is_closed = raw.get("additionalProperties") is False and not raw.get("patternProperties")
        members = part["properties"].members() if "properties" in raw else {}
        # A service fills in its read-only members itself, though it lists them as required.
        read_only = {name for name, member in members.items() if self._is_read_only(member)}
        if members:
            shown = {name: member for name, member in members.items() if is_closed or name not in read_only}
            schema["properties"] = {
                name: {"readOnly": True} if name in read_only else self._convert(member, depth)
                for name, member in shown.items()
            }
        if isinstance(raw.get("required"), list):
            names = dict.fromkeys(name for name in raw["required"] if isinstance(name, str) and name not in read_only)
            schema |= {"required": list(names)} if names else {}
        # Beside `allOf`, a closed object would refuse the members that the other parts add.
        if is_closed and "allOf" not in raw:
            schema["additionalProperties"] = False
        elif isinstance(raw.get("additionalProperties"), dict) and not (raw.get("patternProperties") or read_only):
            schema["additionalProperties"] = self._convert(part["additionalProperties"], depth)
        if isinstance(raw.get("items"), dict) and "prefixItems" not in raw:
            schema["items"] = self._convert(part["items"], depth)
        # The branches of a real `oneOf` often overlap.
        for own, keyword in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
            if own in raw and (branches := part[own].items()):
                schema[keyword] = [self._convert(branch, depth) for branch in branches]
        return schema

    def _is_read_only(self, member: Part) -> bool:
        return isinstance(member.value, dict) and member.value.get("readOnly") is True


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def readable(text: Any, length: int = _DESCRIPTION_CHARS) -> str:
    text = text.encode(errors="replace").decode().strip() if isinstance(text, str) else ""
    return text if len(text) <= length else f"{text[:length]}…"


def _described(raw: Json) -> Json:
    return {"description": text} if (text := readable(raw.get("description"))) else {}


def _kind(raw: Json) -> Json:
    written, schema = raw.get("type"), Json()
    if written == "file" or "contentMediaType" in raw:
        return {"type": "string", "format": "binary"}
    names = written if isinstance(written, list) else [written]
    is_known = all(name is None or (isinstance(name, str) and name in (*_TYPES, "null")) for name in names)
    kinds = list(dict.fromkeys(name or "null" for name in names)) if written and is_known else []
    choices = [raw["const"]] if "const" in raw else raw.get("enum")
    if isinstance(choices, list) and choices and all(map(_is_scalar, choices)):
        fits = [one for one in choices if one is None or any(isinstance(one, _TYPES.get(kind, ())) for kind in kinds)]
        # A list of choices beside "array" is meant for its items, and one of another type is a slip.
        if len(fits) == len(choices) or not kinds:
            schema["enum"] = choices
            kinds += ["null"] if kinds and None in choices and "null" not in kinds else []
    if kinds:
        schema = {"type": kinds[0] if len(kinds) == 1 else kinds} | schema
    if isinstance(raw.get("format"), str):
        schema["format"] = raw["format"]
    if raw.get("default") is not None and _is_scalar(raw["default"]):
        schema["default"] = raw["default"]
    return schema


def _bounds(raw: Json) -> Json:
    schema: Json = {key: raw[key] for key in _COUNTS if type(raw.get(key)) is int and 0 <= raw[key] < 2**31}
    for plain, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if _is_number(raw.get(plain)):
            schema[exclusive if raw.get(exclusive) is True else plain] = raw[plain]
        if _is_number(raw.get(exclusive)):
            schema[exclusive] = raw[exclusive]
    if type(raw.get("multipleOf")) is int and 0 < raw["multipleOf"] < 2**31:
        schema["multipleOf"] = raw["multipleOf"]
    if raw.get("uniqueItems") is True:
        schema["uniqueItems"] = True
    if isinstance(raw.get("pattern"), str) and _is_pattern(raw["pattern"]):
        schema["pattern"] = raw["pattern"]
    return schema


@lru_cache(maxsize=4096)
def _is_pattern(pattern: str) -> bool:
    """Not one of another dialect, nor one that is written between slashes."""
    try:
        Schema({"pattern": pattern})
    except ValueError:
        return False
    return not re.fullmatch(r"/.*/[a-z]*", pattern, re.DOTALL)


def _or_null(schema: Json) -> Json:
    if not schema.keys().isdisjoint(("$ref", "allOf", "anyOf")):
        described = {"description": schema.pop("description")} if "description" in schema else {}
        return described | {"anyOf": [schema, {"type": "null"}]}
    if "type" in schema:
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        schema["type"] = list(dict.fromkeys([*kinds, "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema


def _with_inner(schema: Json, change: Callable[[Json, bool], Json]) -> Json:
    """A copy in which `change` has replaced each inner schema. It is told whether that describes the same value."""
    copy = dict(schema)
    if "properties" in schema:
        copy["properties"] = {name: change(member, False) for name, member in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            copy[key] = change(schema[key], False)
    for key in ("allOf", "anyOf"):
        if key in schema:
            copy[key] = [change(branch, True) for branch in schema[key]]
    return copy


def _references(schema: Json, *, in_place: bool = False) -> Iterator[str]:
    """The names that it refers to. `in_place` leaves out those that describe its members and items."""
    if "$ref" in schema:
        yield schema["$ref"].removeprefix(_DEFINITIONS)
    inner = [*schema.get("allOf", ()), *schema.get("anyOf", ())]
    if not in_place:
        inner += [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    for one in filter(None, inner):
        yield from _references(one, in_place=in_place)


class _Assembly:
    def __init__(self, kept: dict[str, Json], uses: Counter[str]) -> None:
        self._kept, self._uses = kept, uses
        self._definitions: dict[str, Json] = {}
        self._pending: list[str] = []
        self._circular = self._circular_references()

    def whole(self, schema: Json) -> Json:
        root = self._built(schema, None, 0)
        while self._pending:
            name = self._pending.pop()
            self._definitions[name] = self._built(self._kept[name], name, 0)
        return root | ({"$defs": self._definitions} if self._definitions else {})

    def _built(self, schema: Json, owner: str | None, depth: int) -> Json:
        """`owner` is the definition whose own value the schema describes, if any."""
        if "$ref" not in schema:
            return _with_inner(schema, lambda one, in_place: self._built(one, owner if in_place else None, depth + 1))
        name, rest = schema["$ref"].removeprefix(_DEFINITIONS), _described(schema)
        if name not in self._kept or (owner, name) in self._circular:
            return rest
        target = self._kept[name]
        if (self._uses[name] == 1 and depth < _MOST_INLINED_DEPTH) or not any(map(_is_nested, target.values())):
            return self._built(target, name, depth + 1) | rest
        if name not in self._definitions:
            self._definitions[name] = {}
            self._pending.append(name)
        return schema

    def _circular_references(self) -> set[tuple[str | None, str]]:
        """Those by which a type is said to be itself, as when a parent lists its children. They would never end."""
        circular, is_open = set[tuple[str | None, str]](), dict[str, bool]()
        for first in self._kept:
            stack = [] if first in is_open else [(first, _references(self._kept[first], in_place=True))]
            while stack:
                name, targets = stack[-1]
                is_open[name] = (target := next(targets, None)) is not None
                if target is None:
                    stack.pop()
                elif is_open.get(target):
                    circular.add((name, target))
                elif target in self._kept and target not in is_open:
                    stack.append((target, _references(self._kept[target], in_place=True)))
        return circular


def _is_nested(part: Any) -> bool:
    return isinstance(part, dict) or (isinstance(part, list) and (len(part) > 10 or isinstance(part[0], dict)))
