"""Values as test files spell them. A mapping whose one key is a tag, such as `$date`, stands for what YAML lacks.

Data that has such a key itself is written as `$pairs`, so no data can pass for a secret.
"""

from __future__ import annotations

import re
from base64 import b64decode, b64encode
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from typing import Any

from engine.api.simulation import KnownSecrets, secret_forms
from engine.data.stored import File, Records, shown
from engine.data.value_types import VALUE_TYPES, type_of
from engine.data.values import Value, as_text, from_json, to_json
from engine.errors import Position, suggest
from engine.project.loading.explain import show
from engine.project.source.files import file_error
from engine.project.source.yaml_nodes import plain, position_of
from engine.project.source.yaml_reader import MAX_DEPTH, implicit_value
from engine.testing.attachments import Attachments, TestFolder

UNSET = {"$unset": True}
# Deeper values are written as `$json`. The rest of the YAML reader's depth is for the file's own keys and for tags.
_DEEPEST = MAX_DEPTH - 16
_SURROGATE = re.compile("([\ud800-\udfff])")
_EXAMPLES = {f"${kind.tag}": kind.example for kind in VALUE_TYPES} | {
    "$number": "nan",
    "$character": "55357",
    "$json": '"[1]"',
    "$text": '["Bearer ", {$secret: apiKey}]',
    "$pairs": "[[key, value]]",
    "$secret": "apiKey",
    "$file": "files/bill.pdf",
    "$records": "files/orders.jsonl",
}
# The keys that may stand beside a tag.
_OPTIONS = {"$secret": ("form",), "$file": ("name", "type")}


def _tag_of(mapping: dict[str, Any]) -> str | None:
    options = next((options for tag, options in _OPTIONS.items() if tag in mapping), ())
    keys = [key for key in mapping if key not in options]
    return keys[0] if len(keys) == 1 and keys[0] in _EXAMPLES else None


def with_tags(value: Value, secrets: KnownSecrets, attached: Attachments | None = None, depth: int = 0) -> Any:
    """Data that YAML can hold, with a reference in place of each secret.

    Files and long lists go to `attached`. Without that, they are only shown.
    """
    if isinstance(value, File) and attached:
        return attached.add_file(value)
    if isinstance(value, Records) and attached:
        return attached.add_records(value, lambda record: with_tags(record, secrets, attached))
    if isinstance(value, File | Records):
        value = shown(value)
    if isinstance(value, str):
        return _text(value, secrets)
    if isinstance(value, list | tuple | dict) and depth > _DEEPEST:
        return {"$json": _text(to_json(value), secrets)}
    if isinstance(value, list | tuple):
        return [with_tags(item, secrets, attached, depth + 1) for item in value]
    if isinstance(value, dict):
        keys = [with_tags(key, secrets) for key in value]
        if all(isinstance(key, str) for key in keys) and not _tag_of(value) and value != UNSET:
            return {key: with_tags(item, secrets, attached, depth + 1) for key, item in value.items()}
        items = (with_tags(item, secrets, attached, depth + 3) for item in value.values())
        return {"$pairs": [list(pair) for pair in zip(keys, items, strict=True)]}
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return {"$number": repr(value)} if isinstance(implicit_value(repr(value)), str) else value
    if isinstance(value, bytes):
        pieces = list(secrets.split(value.decode(errors="surrogateescape")))
        parts = [_in_base64(piece) if isinstance(piece, str) else _reference(*piece) for piece in pieces]
        return {"$bytes": parts if len(parts) > 1 else parts[0]}
    kind = type_of(value)
    assert kind
    return {f"${kind.tag}": kind.write(value)}


def _in_base64(piece: str) -> str:
    return b64encode(piece.encode(errors="surrogateescape")).decode()


def _reference(variable: str, form: str) -> dict[str, str]:
    return {"$secret": variable} | ({} if form == "raw" else {"form": form})


def _text(text: str, secrets: KnownSecrets) -> Any:
    parts: list[Any] = []
    for piece in secrets.split(text):
        if isinstance(piece, tuple):
            parts.append(_reference(*piece))
        else:
            split = enumerate(_SURROGATE.split(piece))
            parts += [{"$character": ord(part)} if index % 2 else part for index, part in split if part]
    return {"$text": parts} if len(parts) > 1 else parts[0] if parts else ""


def without_tags(node: Any, secrets: KnownSecrets, position: Position, folder: TestFolder) -> Value:
    """The value that YAML with tags stands for. Raises ProjectError."""
    position = position_of(node, position)
    if isinstance(node, list):
        return [without_tags(item, secrets, position, folder) for item in node]
    if not isinstance(node, dict):
        return plain(node)
    tag = _tag_of(node)
    if tag is None:
        return {str(key): without_tags(item, secrets, position, folder) for key, item in node.items()}
    if tag == "$secret":
        return _secret(node, secrets, position)

    def inner(part: Any) -> Value:
        return without_tags(part, secrets, position, folder)

    if tag in ("$file", "$records"):
        place, (name, kind) = str(node[tag]), (node.get(key) and str(node[key]) for key in _OPTIONS["$file"])
        try:
            return folder.file(place, name, kind) if tag == "$file" else folder.records(place, inner)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise file_error(position, f'cannot read "{folder.path.name}/{place}": {reason}') from None

    def binary(part: Any) -> bytes:
        return b64decode(part, validate=True) if isinstance(part, str) else str(inner(part)).encode()

    readers: dict[str, Callable[[Any], Value]] = {
        **{f"${kind.tag}": kind.read for kind in VALUE_TYPES},
        "$decimal": lambda number: Decimal(getattr(number, "written", str(number))),
        "$number": lambda text: int(text) if str(text).lstrip("-").isdecimal() else float(text),
        "$bytes": lambda parts: b"".join(map(binary, parts if isinstance(parts, list) else [parts])),
        "$character": chr,
        "$json": lambda text: from_json(as_text(inner(text))),
        "$text": lambda parts: "".join(as_text(inner(part)) for part in parts),
        "$pairs": lambda pairs: {as_text(inner(key)): inner(item) for key, item in pairs},
    }
    try:
        return readers[tag](str(node[tag]) if tag == "$datetime" else node[tag])
    except (ValueError, TypeError, OverflowError, InvalidOperation):
        message = f'"{tag}" cannot be {show(node[tag])}; write it like {{{tag}: {_EXAMPLES[tag]}}}'
        raise file_error(position, message) from None


def _secret(node: dict[str, Any], secrets: KnownSecrets, position: Position) -> str:
    name, form = str(node["$secret"]), str(node.get("form", "raw"))
    values = {variable.lower(): value for variable, value in secrets.values.items()}
    if name.lower() not in values:
        raise file_error(position, f'the project has no secret "{name}"{suggest(name, secrets.values)}')
    forms = secret_forms(values[name.lower()])
    if form not in forms:
        raise file_error(position, f'a secret has no form "{form}"{suggest(form, forms)}')
    return forms[form]
