"""What the importer needs of an XML Schema: the names, order, namespaces and types of elements."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath

from engine import UsageError
from importer.export import Element, Export, parse

_XS = "{http://www.w3.org/2001/XMLSchema}"
_CONVERSIONS = {
    "Int": "int integer long short byte nonNegativeInteger positiveInteger unsignedInt unsignedLong unsignedShort",
    "Double": "decimal double float",
    "Bool": "boolean",
    "String": "string",
}
_MOST_PARTS = 5000


class Schema:
    """A file of the export, with those that it includes and imports."""

    def __init__(self, export: Export, name: str) -> None:
        self._named: dict[tuple[str, str], Element] = {}
        for file in (names := [PurePosixPath(name).name]):
            try:
                root = parse(export.schemas[file], file)
            except (KeyError, UsageError):
                continue
            for part in root:
                self._named.setdefault((part.tag.removeprefix(_XS), part.get("name")), part)
                if (other := PurePosixPath(part.get("schemaLocation", "")).name) and other not in names:
                    names.append(other)

    def find(self, kind: str, name: str | None) -> Element:
        return self._named.get((kind, name.rpartition(":")[2])) if name else None

    def root(self, name: str) -> Node | None:
        element = self.find("element", name)
        return None if element is None else Node(self, element)


class Node:
    def __init__(self, schema: Schema, element: Element) -> None:
        self._schema = schema
        referred = schema.find("element", element.get("ref"))
        self._element = element = element if referred is None else referred
        self.name: str = element.get("name", "")
        self.type_name: str = element.get("type", "").rpartition(":")[2]
        top = element.getroottree().getroot()
        is_qualified = element.getparent() is top or element.get("form", top.get("elementFormDefault")) == "qualified"
        self.namespace: str = top.get("targetNamespace", "") if is_qualified else ""

    def _parts(self) -> Iterator[Element]:
        """Its type's elements and attributes in order, and the names of the types that it builds on."""
        pending, count = [self._element], 0
        while pending and (count := count + 1) < _MOST_PARTS:
            part = pending.pop()
            tag = part.tag.removeprefix(_XS)
            if tag in ("element", "attribute") and part is not self._element:
                yield part
                continue
            name = part.get("type") or part.get("base")
            named = [self._schema.find(kind, name) for kind in ("complexType", "simpleType")]
            named.append(self._schema.find(tag, part.get("ref")))
            if name:
                yield part
            pending += [*reversed(part), *(one for one in named if one is not None)]

    @cached_property
    def children(self) -> dict[str, Node]:
        nodes = (
            Node(self._schema, one) for one in self._parts() if one.tag == f"{_XS}element" and one is not self._element
        )
        return {node.name: node for node in nodes}

    @cached_property
    def attributes(self) -> dict[str, Node]:
        nodes = (
            Node(self._schema, one)
            for one in self._parts()
            if one.tag == f"{_XS}attribute" and one is not self._element
        )
        return {node.name: node for node in nodes}

    @cached_property
    def conversion(self) -> str | None:
        """The script function that gives a value of its type."""
        own = (one for one in self._parts() if one is self._element or one.get("base"))
        names = {(one.get("base") or one.get("type")).rpartition(":")[2] for one in own}
        return next((name for name, types in _CONVERSIONS.items() if names & set(types.split())), None)
