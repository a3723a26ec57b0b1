"""The fields of a form, a query or a path, which are all text, as an operation's typed inputs."""

import re
from collections.abc import Mapping
from typing import Any

from engine.data.absent import NOT_GIVEN
from engine.data.values import Value
from engine.project.model.inputs import Input, text_as_data, types_of

Fields = dict[str, list[str]]
# The keys in brackets after a field's name, and one of its values.
_Part = tuple[list[str], str]

_BRACKETS = re.compile(r"([^\[\]]+)\[((?:[^\[\]]*\]\[){0,9}[^\[\]]*)\]")
_INDEX = re.compile(r"[0-9]{1,9}")
# A browser sends a number as it was typed, such as .5, -07 or 01.50.
_NUMBER = re.compile(r"(-?)(?=\.?[0-9])([0-9]*)((?:\.[0-9]+)?)")
_TRUTHS = dict.fromkeys(("true", "on", "yes", "1"), True) | dict.fromkeys(("false", "off", "no", "0"), False)


def typed(fields: Fields, inputs: Mapping[str, Input]) -> dict[str, Value]:
    """A value for each input that the fields give. Text that does not fit stays text, for the input to refuse."""
    names = {name.lower(): str(name) for name in inputs}
    parts: dict[str, list[_Part]] = {}
    for field, texts in fields.items():
        nested = _BRACKETS.fullmatch(field)
        name, keys = (nested[1], nested[2].split("][")) if nested else (field, [])
        if name.lower() in names:
            parts.setdefault(names[name.lower()], []).extend((keys, text) for text in texts)
    values = {name: _input(own, inputs[name]) for name, own in parts.items()}
    return {name: value for name, value in values.items() if value is not NOT_GIVEN}


def _input(parts: list[_Part], declared: Input) -> Value:
    if any(keys for keys, _ in parts):
        return _member(parts, declared.schema)
    text, kinds = parts[-1][1], types_of(declared.schema)
    value = declared.from_text(text)
    if "array" in kinds and "string" not in kinds and (parts[1:] or not isinstance(value, list | None)):
        return _member(parts, declared.schema) or NOT_GIVEN
    if not declared.faults(value):
        return value
    if not text.strip():
        # A form sends every field, also those that nobody has filled in.
        return NOT_GIVEN
    return next((one for one in (_TRUTHS.get(text.lower(), text), _number(text)) if not declared.faults(one)), value)


def _member(parts: list[_Part], schema: Any) -> Value:
    schema = schema if isinstance(schema, dict) else {}
    if not any(keys for keys, _ in parts) and "array" not in types_of(schema):
        return _scalar(parts[-1][1], types_of(schema))
    if all(keys in ([], [""]) for keys, _ in parts):
        items = [_member([([], text)], _flat(schema.get("items"))) for _, text in parts]
        return [item for item in items if item is not NOT_GIVEN]
    groups: dict[str, list[_Part]] = {}
    for keys, text in parts:
        groups.setdefault(keys[0] if keys else "", []).append((keys[1:], text))
    if "object" not in types_of(schema) and all(map(_INDEX.fullmatch, groups)):
        items = [_member(groups[index], schema.get("items")) for index in sorted(groups, key=int)]
        return [item for item in items if item is not NOT_GIVEN]
    properties = schema.get("properties", {})
    members = {key: _member(own, properties.get(key)) for key, own in groups.items()}
    return {key: member for key, member in members.items() if member is not NOT_GIVEN}


def _flat(schema: Any) -> Any:
    """An item that is an array itself is written as JSON, as an object is."""
    return {"type": "object"} if isinstance(schema, dict) and "array" in types_of(schema) else schema


def _scalar(text: str, kinds: list[str]) -> Value:
    if not kinds or "string" in kinds:
        return text
    if not text.strip():
        return NOT_GIVEN
    return _TRUTHS[text.lower()] if "boolean" in kinds and text.lower() in _TRUTHS else _number(text)


def _number(text: str) -> Value:
    typed = _NUMBER.fullmatch(text)
    return text_as_data(f"{typed[1]}{typed[2].lstrip('0') or 0}{typed[3]}" if typed else text)
