"""Joins the text blocks and the structured content of an MCP tool's result, leaving out what they repeat."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from engine import File, StepContext, StepError, Value, as_text, from_json

_ERROR_CHARS = 4000
_NO_JSON = object()


def value_of(result: Value, step: StepContext) -> Value:
    """The structured data if the rest only repeats it, and otherwise text. An error result raises StepError."""
    shown = [] if result["is_error"] else [block for block in result["content"] if _is_shown(block)]
    texts, data = [_text_of(block) for block in result["content"] if block not in shown], result["structured_content"]
    value = "\n".join(texts) if data is None else _together(data, texts)
    if result["is_error"]:
        reason = as_text(value) or "the tool failed and gave no reason"
        raise StepError(step.cut(reason, _ERROR_CHARS), retryable=False)
    files = [_file_of(block, number, step) for number, block in enumerate(shown, 1)]
    return {"content": value, "files": files} if files else value


def _is_shown(block: dict[str, Any]) -> bool:
    """Whether it is an image or a PDF, which a model can be sent."""
    part = block.get("resource") or block
    media_type = part.get("mime_type") or ""
    return bool(part.get("data") or part.get("blob")) and media_type.startswith(("image/", "application/pdf"))


def _file_of(block: dict[str, Any], number: int, step: StepContext) -> File:
    part = block.get("resource") or block
    try:
        data = b64decode(part.get("data") or part["blob"])
    except ValueError:
        raise StepError("the tool has run, but a file in its result is not Base64", retryable=False) from None
    return step.stored.file(f"file-{number}.{part['mime_type'].partition('/')[2]}", [data], part["mime_type"])


def _together(data: Value, texts: list[str]) -> Value:
    # Servers wrap what is not an object like this, and leave the wrapper out of their text.
    if isinstance(data, dict) and data.keys() == {"result"} and not any(_repeats(text, data) for text in texts):
        data = data["result"]
    members = list(data.values()) if isinstance(data, dict) else []
    # Structured content must be an object, so a list often comes as a member, and without the object in the text.
    lists = [member for member in members if isinstance(member, list)]
    # The official SDK writes a list as one block for each item.
    items, place, others = list(_leaves(lists or data)), 0, []
    for text in texts:
        if place < len(items) and _repeats(text, items[place]):
            place += 1
        elif text.strip() and not _repeats(text, data, *members):
            others.append(text)
    if not others:
        return data
    is_told = data in (None, "", {}) or any(_quotes(text, data) for text in others)
    return "\n".join(others if is_told else [as_text(data), *others])


def _leaves(data: Value) -> Iterator[Value]:
    if isinstance(data, list):
        for item in data:
            yield from _leaves(item)
    elif data is not None:
        yield data


def _repeats(text: str, *values: Value) -> bool:
    words = (str(value).strip() for value in values if isinstance(value, str | bool))
    return text.strip() in words or _parsed(text) in values


def _quotes(text: str, data: Value) -> bool:
    """Whether the text has the data's JSON among its words."""
    opening, closing = "{}" if isinstance(data, dict) else "[]"
    return bool(_parsed(text[text.find(opening) : text.rfind(closing) + 1]) == data)


def _parsed(text: str) -> Value:
    try:
        return from_json(text)
    except ValueError:
        return _NO_JSON


def _text_of(block: dict[str, Any]) -> str:
    part = block.get("resource") or block
    if isinstance(text := part.get("text"), str):
        return text
    if block["type"] == "resource_link":
        about = [block.get("title") or block.get("name"), block.get("description"), block.get("mime_type")]
        words = ", ".join(word for word in about if word and word != block["uri"])
        return f"(a link to {block['uri']}{f': {words}' if words else ''})"
    place = f" at {part['uri']}" if "uri" in part else ""
    return f"({part.get('mime_type') or block['type']} data{place}, which is not passed on)"
