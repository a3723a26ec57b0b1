"""What the JSON Schema of project files, or that of a service's operation, says about a place in a document."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from engine.data.values import Json
from engine.project.loading.settings import HOLDS


class Shape(NamedTuple):
    """All schemas that a value may fit. `root` has what they refer to."""

    schemas: list[Json]
    root: Json

    @classmethod
    def of(cls, root: Json) -> Shape:
        return cls([], root)._expanded([root])

    def _expanded(self, schemas: Iterable[Any]) -> Shape:
        found: list[Json] = []
        for schema in (pending := list(schemas)):
            if isinstance(schema, dict) and not any(schema is other for other in found):
                found.append(schema)
                pending += [one for key in ("anyOf", "oneOf", "allOf") for one in schema.get(key, ())]
                if isinstance(address := schema.get("$ref"), str):
                    pending.append(self.root.get("$defs", {}).get(address.rpartition("/")[2]))
        return Shape(found, self.root)

    def fitting(self, value: Any) -> Shape:
        """Without the schemas of other types of connection."""
        kind = value.get("type") if isinstance(value, dict) else None
        own = [one for one in self.schemas if _member(one, "type").get("const", kind) == kind]
        return Shape(own, self.root) if kind and any("properties" in one for one in own) else self

    def member(self, key: str | int) -> Shape:
        return self._expanded(part for schema in self.schemas for part in _parts(schema, key))

    def at(self, path: Sequence[str | int], holders: Sequence[Any] = ()) -> Shape:
        shape = self
        for index, key in enumerate(path):
            shape = shape.fitting(holders[index] if index < len(holders) else None).member(key)
        return shape

    @property
    def keys(self) -> dict[str, str]:
        """Each with its description."""
        names = (name for schema in self.schemas for name in schema.get("properties", ()))
        return {name: self.member(name).description for name in dict.fromkeys(names)}

    @property
    def description(self) -> str:
        return next((str(one["description"]) for one in self.schemas if one.get("description")), "")

    @property
    def holds(self) -> set[str]:
        return {one[HOLDS] for one in self.schemas if HOLDS in one}

    @property
    def names(self) -> Shape:
        """That of its keys."""
        return self._expanded(schema.get("propertyNames") for schema in self.schemas)

    @property
    def constants(self) -> list[Any]:
        found = [value for one in self.schemas for value in one.get("enum", [one["const"]] if "const" in one else [])]
        return found + [True, False] * any(one.get("type") == "boolean" for one in self.schemas)


def _member(schema: Json, key: str) -> Json:
    found = schema.get("properties", {}).get(key)
    return found if isinstance(found, dict) else {}


def _parts(schema: Json, key: str | int) -> Iterator[Any]:
    if schema.get(HOLDS) == "script" and "object" in schema.get("type", ()) and "properties" not in schema:
        # A mapping has scripts at any depth.
        yield schema
    elif isinstance(key, int):
        yield schema.get("items")
    else:
        yield _member(schema, key) or schema.get("additionalProperties")


@cache
def project_shape() -> Shape:
    from engine.project.schema import project_schema

    return Shape.of(project_schema())
