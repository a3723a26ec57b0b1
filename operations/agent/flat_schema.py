"""Flattens a schema with `$ref`, `allOf`, `anyOf` or `oneOf` at its top into the plain object that providers take.

The result is looser than the original, against which the arguments are still validated.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from engine import to_json
from operations.models.providers.messages import Json

_CHOICES = ("anyOf", "oneOf")
COMBINERS = ("$ref", "allOf", *_CHOICES)
_DEFINITIONS = ("#/$defs/", "#/definitions/")


class _Shape(NamedTuple):
    """`notes` tell the model in words what the plain object cannot say."""

    properties: Json
    required: list[str]
    notes: list[str]


def flattened(schema: Json) -> Json:
    entered: set[str] = set()

    @cache
    def referred(reference: str) -> _Shape:
        if reference in entered:
            return _Shape({}, [], [])
        entered.add(reference)
        return shape_of(_target(schema, reference))

    def shape_of(node: Any) -> _Shape:
        if not isinstance(node, dict):
            return _Shape({}, [], [])
        notes = [node["description"]] if node.get("description") else []
        shape = _Shape(node.get("properties", {}), node.get("required", []), notes)
        for part in ([referred(node["$ref"])] if "$ref" in node else []) + [*map(shape_of, node.get("allOf", ()))]:
            shape = _both(shape, part)
        for keyword in _CHOICES:
            if branches := [shape_of(branch) for branch in node.get(keyword, ()) if _may_be_object(branch)]:
                shape = _both(shape, _either(branches, shape.properties))
        return shape

    properties, required, notes = shape_of(schema)
    flat = {key: value for key, value in schema.items() if key not in (*COMBINERS, "discriminator")}
    flat |= {"type": "object", "properties": properties, "required": required}
    return _with_moved_targets(flat | ({"description": " ".join(notes)} if notes else {}), schema)


def _may_be_object(branch: Any) -> bool:
    return "object" in branch.get("type", "object") if isinstance(branch, dict) else bool(branch)


def _both(first: _Shape, second: _Shape) -> _Shape:
    properties = dict(first.properties)
    for name, member in second.properties.items():
        earlier = properties.setdefault(name, member)
        if isinstance(earlier, dict) and isinstance(member, dict):
            agree = all(earlier[key] == member[key] for key in earlier.keys() & member.keys() - {"description"})
            properties[name] = member | earlier if agree else {"allOf": [earlier, member]}
    return _Shape(properties, _distinct(first.required + second.required), _distinct(first.notes + second.notes))


def _either(branches: list[_Shape], shared: Json) -> _Shape:
    if len(branches) == 1:
        return branches[0]
    properties = {}
    for name in _distinct(name for branch in branches for name in branch.properties):
        forms = [branch.properties[name] for branch in branches if name in branch.properties]
        # A branch that is silent about a shared parameter takes it in any form.
        if (name not in shared or len(forms) == len(branches)) and any(form is not False for form in forms):
            properties[name] = _any_of(_distinct(form for form in forms if form is not False))
    required = [name for name in branches[0].required if all(name in branch.required for branch in branches)]
    ways = "; or ".join(_distinct(map(_in_words, branches)))
    return _Shape(properties, required, [f"Give one of these sets of parameters: {ways}."])


def _any_of(forms: list[Any]) -> Any:
    if len(forms) == 1:
        return forms[0]
    if not all(isinstance(form, dict) and ("const" in form or "enum" in form) for form in forms):
        return {"anyOf": forms}
    merged: Json = {"enum": _distinct(value for form in forms for value in form.get("enum", [form.get("const")]))}
    if "type" in forms[0] and all(form.get("type") == forms[0]["type"] for form in forms):
        merged["type"] = forms[0]["type"]
    if descriptions := _distinct(form["description"] for form in forms if form.get("description")):
        merged["description"] = " / ".join(descriptions)
    return merged


def _in_words(branch: _Shape) -> str:
    words = []
    for name, member in (dict.fromkeys(branch.required, True) | branch.properties).items():
        if member is not False:
            values = member.get("enum", [member["const"]] if "const" in member else []) if member is not True else []
            fixed = f" = {to_json(values[0])}" if len(values) == 1 else ""
            words.append(name + fixed if name in branch.required else f"optionally {name}{fixed}")
    return (", ".join(words) or "none") + "".join(f" ({note})" for note in branch.notes)


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list({to_json(value): value for value in values}.values())


def _target(root: Json, reference: str) -> Any:
    """Raises ValueError unless the reference is a path, or the name of a definition, within the schema."""
    if reference == "#" or reference.startswith("#/"):
        node: Any = root
        try:
            for part in unquote(reference).split("/")[1:]:
                node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError):
            raise ValueError(f'its reference "{reference}" leads nowhere') from None
        return node
    for node in (root.get("definitions", {}) | root.get("$defs", {})).values():
        if isinstance(node, dict) and reference in (node.get("$id"), f"#{node.get('$anchor')}"):
            return node
    raise ValueError(f'its reference "{reference}" cannot be followed')


def _with_moved_targets(flat: Json, original: Json) -> Json:
    """A reference may point into a branch, which the plain object no longer has. Its target becomes a definition."""
    names: dict[str, str] = {}
    moved: Json = {}

    def rewritten(node: Any) -> Any:
        if isinstance(node, list):
            return [rewritten(part) for part in node]
        if not isinstance(node, dict):
            return node
        copy, reference = {key: rewritten(part) for key, part in node.items()}, node.get("$ref")
        if isinstance(reference, str) and reference.startswith("#/") and not reference.startswith(_DEFINITIONS):
            if reference not in names:
                name = names[reference] = f"moved_part_{len(names) + 1}"
                moved[name] = rewritten(_target(original, reference))
            copy["$ref"] = f"#/$defs/{names[reference]}"
        return copy

    result: Json = rewritten(flat)
    return result | {"$defs": result.get("$defs", {}) | moved} if moved else result
