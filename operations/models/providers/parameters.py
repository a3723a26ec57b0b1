"""Renames the parameters whose names a provider refuses, and translates a call's arguments in both directions."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from engine import to_json
from operations.models.providers.messages import Json
from operations.models.providers.schemas import IN_PLACE, mapped, with_items
from operations.models.providers.shapes import json_or_none

_MOST_KEPT = 512
_NAME_CHARS = 64
_kept: dict[tuple[int, str], "Parameters"] = {}


def parameters_of(schema: Json, legal: str) -> "Parameters":
    """An operation's schema is one object for all runs, so it is looked through only once."""
    # An entry holds its schema, so no other object can get that id.
    if (known := _kept.get((id(schema), legal))) is None:
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        known = _kept[id(schema), legal] = Parameters(schema, legal)
    return known


class Parameters:
    """`legal` is the pattern of the names that may stay. `schema` is what the provider gets."""

    def __init__(self, schema: Json, legal: str) -> None:
        self._own_schema = schema
        names: Json = {}

        def collect(node: Json) -> Json:
            names.update(_object(node.get("properties")))
            return node

        mapped(schema, collect)
        self.wire_names: dict[str, str] = {}
        for name in [name for name in names if not re.fullmatch(legal, name)]:
            self.wire_names[name] = wire_name = _free_name(name, names)
            names[wire_name] = None
        self._own_names = {wire_name: name for name, wire_name in self.wire_names.items()}
        self.schema = with_items(mapped(schema, self._renamed) if self.wire_names else schema)

    def to_wire(self, arguments: str) -> str:
        return to_json(self._translated(json_or_none(arguments), [self._own_schema], is_back=False))

    def from_wire(self, arguments: Any) -> Any:
        """Arguments that are no object stay as they are, for the repairs to refuse."""
        value = json_or_none(arguments) if isinstance(arguments, str) else arguments
        return self._translated(value, [self._own_schema], is_back=True) if isinstance(value, dict) else arguments

    def _renamed(self, node: Json) -> Json:
        node = dict(node)
        for name, member in _object(node.get("properties")).items():
            if name in self.wire_names and isinstance(member, dict):
                # The new name may have lost the meaning, and errors use the old one.
                node["properties"] = {**node["properties"], name: {"title": name, **member}}
        for key in ("properties", "dependentSchemas", "dependentRequired"):
            if isinstance(node.get(key), dict):
                node[key] = {self._name(name): self._names(member) for name, member in node[key].items()}
        if "required" in node:
            node["required"] = self._names(node["required"])
        if isinstance(node.get("$ref"), str):
            node["$ref"] = re.sub(r"(?<=/properties/)[^/]+", self._pointed_at, node["$ref"])
        return node

    def _name(self, name: str) -> str:
        return self.wire_names.get(name, name)

    def _names(self, names: Any) -> Any:
        return [self._name(name) for name in names] if isinstance(names, list) else names

    def _pointed_at(self, segment: re.Match[str]) -> str:
        return self.wire_names.get(_unescaped(segment[0]), segment[0])

    def _translated(self, value: Any, schemas: list[Any], is_back: bool) -> Any:
        """Only declared members are renamed, since the keys of a free-form object are data."""
        data = json_or_none(value) if isinstance(value, str) and value.lstrip()[:1] in ("{", "[") else value
        if not schemas or not isinstance(data, dict | list):
            return value
        nodes, inner = list(self._applying(schemas, set())), partial(self._translated, is_back=is_back)
        if isinstance(value, str):
            # A model may write data as text, which is converted later unless the schema takes text.
            if any("string" in node.get("type", ()) for node in nodes) or (renamed := inner(data, schemas)) == data:
                return value
            return to_json(renamed)
        if isinstance(value, list):
            items = [node[key] for node in nodes for key in ("items", "prefixItems") if key in node]
            return [inner(item, items) for item in value]
        result = {}
        for key, member in value.items():
            other = (self._own_names if is_back else self.wire_names).get(key, key)
            own = other if is_back else key
            if declared := [node["properties"][own] for node in nodes if own in _object(node.get("properties"))]:
                result[other] = inner(member, declared)
            else:
                rest = [node.get("additionalProperties") for node in nodes]
                rest += [each for node in nodes for each in _object(node.get("patternProperties")).values()]
                result[key] = inner(member, list(filter(None, rest)))
        return result

    def _applying(self, schemas: Any, seen: set[int]) -> Iterator[Json]:
        """These schemas, and those that they refer to or combine."""
        if isinstance(schemas, list):
            for schema in schemas:
                yield from self._applying(schema, seen)
        elif isinstance(schemas, dict) and id(schemas) not in seen:
            seen.add(id(schemas))
            yield schemas
            yield from self._applying([self._target(schemas.get("$ref")), *map(schemas.get, IN_PLACE)], seen)

    def _target(self, reference: Any) -> Any:
        if not isinstance(reference, str) or not reference.startswith("#"):
            return None
        node: Any = self._own_schema
        for segment in reference.split("/")[1:]:
            members = {str(index): item for index, item in enumerate(node)} if isinstance(node, list) else node
            node = _object(members).get(_unescaped(segment))
        return node


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _unescaped(segment: str) -> str:
    return unquote(segment).replace("~1", "/").replace("~0", "~")


def _free_name(name: str, taken: Json) -> str:
    import unicodedata

    letters = unicodedata.normalize("NFKD", name.replace("ß", "ss"))
    stem = "_".join(re.findall(r"[A-Za-z0-9_]+", "".join(char for char in letters if not unicodedata.combining(char))))
    stem = stem if stem[:1].isalpha() else f"p_{stem}".rstrip("_")
    free, number = stem[:_NAME_CHARS], 1
    while free in taken:
        number += 1
        free = f"{stem[: _NAME_CHARS - 1 - len(str(number))]}_{number}"
    return free
