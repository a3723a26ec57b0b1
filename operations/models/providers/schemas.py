"""JSON Schemas as providers accept them. What is loosened here, the caller still validates against the original."""

from typing import Any

from engine import to_json
from operations.models.providers.messages import Json
from operations.models.providers.shapes import without

_COMBINERS = ("allOf", "anyOf", "oneOf")
_SCHEMA_MAPS = ("properties", "$defs", "definitions")
_GRAMMAR_KEYWORDS = ("type", "title", "description", "required", "enum", "const", "$ref")


def with_plain_root(schema: Json) -> Json:
    """A tool's schema as a plain object, which is the only root that every provider takes."""
    properties: Json = {}
    for combiner in _COMBINERS:
        for branch in schema.get(combiner, ()):
            if isinstance(branch, dict):
                properties |= branch.get("properties", {})
    return {**without(schema, *_COMBINERS), "type": "object", "properties": properties | schema.get("properties", {})}


def has_plain_root(schema: Json) -> bool:
    return schema.get("type") == "object" and "properties" in schema and not any(key in schema for key in _COMBINERS)


def asking_for(schema: Json, system: str) -> str:
    """A system prompt that asks for the schema in words, where the provider cannot enforce it."""
    return f"{system}\n\nGive your final answer as JSON alone, valid for this JSON Schema: {to_json(schema)}".lstrip()


class _OpenEnded(Exception):
    pass


def closed(schema: Json) -> Json | None:
    """The schema with its objects closed and its limits moved into descriptions; None if it allows free-form data."""
    try:
        return _close(schema)
    except _OpenEnded:
        return None


def _close(schema: Any) -> Json:
    if not isinstance(schema, dict) or not any(key in schema for key in ("type", "enum", "const", "$ref", *_COMBINERS)):
        raise _OpenEnded
    result: Json = {}
    limits: Json = {}
    for key, value in without(schema, "additionalProperties", "$schema").items():
        if key in _SCHEMA_MAPS:
            result[key] = {name: _close(member) for name, member in value.items()}
        elif key in _COMBINERS:
            result["anyOf" if key == "oneOf" else key] = [_close(branch) for branch in value]
        elif key == "items":
            result[key] = _close(value)
        else:
            (result if key in _GRAMMAR_KEYWORDS else limits)[key] = value
    if "object" in schema.get("type", ()):
        if "properties" not in schema or schema.get("additionalProperties"):
            raise _OpenEnded
        result["additionalProperties"] = False
    if limits:
        result["description"] = f"{result.get('description', '')} {to_json(limits)}".lstrip()
    return result
