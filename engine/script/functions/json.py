"""JSON"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from engine.data.values import Value, as_text, from_json, to_json
from engine.errors import ScriptError
from engine.script.host import Host
from engine.script.signature import script_function

_INDEX = re.compile(r"([0-9]{1,18})|\[([0-9]{1,18})\]")
_LONG_PART = 1000
_KEPT_PARTS = 4


class _Document(NamedTuple):
    value: Value
    # The JSON of the latest long parts by path, for a loop that asks for a list again before each of its items.
    parts: dict[str, str]


def _parse(text: str) -> _Document:
    try:
        return _Document(from_json(text), {})
    except ValueError as error:
        cause = error if text.strip() else "it is empty"
        raise ScriptError(f"the text is not valid JSON: {cause}") from None


@lru_cache(maxsize=256)
def _segments(path: str) -> list[tuple[str, int | None]]:
    """Each part of a path as a key, and as an index if it can be one."""
    parts = [(part, _INDEX.fullmatch(part)) for part in path.split("/") if part]
    return [(part, int(index[1] or index[2]) if index else None) for part, index in parts]


def _look_up(host: Host, json: Value, path: str, when_missing: Value) -> Value:
    if isinstance(json, list | dict):
        value, parts = _Document(json, {})
    else:
        text = json if isinstance(json, str) else "" if json is None else to_json(json)
        value, parts = host.globals.documents.parsed(text, _parse)
    if (known := parts.get(path)) is not None:
        return known
    for key, index in _segments(path):
        if isinstance(value, dict) and key in value:
            value = value[key]
        elif isinstance(value, list) and index is not None and index < len(value):
            value = value[index]
        else:
            return when_missing
    if isinstance(value, str | float):
        return as_text(value)
    if len(part := to_json(value)) >= _LONG_PART:
        parts[path] = part
        if len(kept := parts.copy()) > _KEPT_PARTS:
            parts.pop(min(kept, key=lambda other: len(kept[other])), None)
    return part


@script_function("GetJSONString")
def get_json_string(host: Host, json: Value, path: str) -> Value:
    """The value at a path in JSON text, as text. An index is written `/0` or `/[0]`.

    A string comes decoded and without quotes, and an array or object as compact JSON. A missing path gives the text
    `null`. A text is parsed once, however many values are taken from it.

    GetJSONString('{"tags": ["new", "sale"]}', "/tags/1")  // "sale"
    GetJSONString('{"size": {"w": 2, "h": 1}}', "/size")  // "{\\"w\\":2,\\"h\\":1}"
    GetJSONString("{}", "/tags/1")  // "null"
    """
    return _look_up(host, json, path, "null")


@script_function("GetJSONStringEx")
def get_json_string_ex(host: Host, json: Value, path: str, when_missing: str | None = "null") -> Value:
    """`GetJSONString` with a choice of what a missing path gives.

    GetJSONStringEx("{}", "/currency", "EUR")  // "EUR"
    """
    return _look_up(host, json, path, when_missing)


@script_function("JSONParser")
def json_parser(host: Host, json: str) -> Value:
    """Turns JSON text into dictionaries, arrays and single values. No number is rounded.

    JSONParser('{"ids": [9007199254740993]}').ids[0]  // 9007199254740993
    JSONParser("")  // error: not valid JSON: it is empty
    """
    return (host.globals.documents.parsed(json, _parse) if len(json) >= _LONG_PART else _parse(json)).value


@script_function("JSONStringify")
def json_stringify(value: Value) -> str:
    r"""Compact JSON for any value, with keys in the order in which they were added.

    AddToDict(reply, "ok", true); JSONStringify(reply)  // "{\"ok\":true}"
    JSONStringify("two\nlines")  // "\"two\\nlines\""
    """
    return to_json(value)
