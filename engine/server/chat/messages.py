"""Reads the messages of a request for a chat completion."""

from __future__ import annotations

import binascii
import re
from base64 import b64decode
from hashlib import sha256
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from engine import MOST_ATTACHED_BYTES, MOST_ATTACHMENTS, File, Project
from engine.api.project import intake_of
from engine.data.stored import plain_name
from engine.data.values import Value

_DATA_URL = re.compile(r"data:(image/[\w.+-]{1,60}|application/pdf|text/[\w.+-]{1,60})(?:;[\w=-]{1,60})*;base64,")


class Sent(NamedTuple):
    name: str
    type: str
    data: bytes


class Message(NamedTuple):
    role: str
    text: str
    files: list[Sent]


def read_messages(given: Any, most_chars: int) -> list[Message]:
    """Those of the user and of the assistant. The last is the user's. Raises HTTPException."""
    if not isinstance(given, list) or not all(isinstance(one, dict) for one in given):
        raise HTTPException(400, '"messages" should be a list of objects')
    messages = [_message(one) for one in given if one.get("role") in ("user", "assistant")]
    if not messages or messages[-1].role != "user" or not (messages[-1].text.strip() or messages[-1].files):
        raise HTTPException(400, '"messages" should end with a message of the user that is not empty')
    if sum(len(one.text) + len(one.role) for one in messages) > most_chars:
        raise HTTPException(413, f"the messages have more than {most_chars:,} characters")
    files = [file for message in messages for file in message.files]
    if len(files) > MOST_ATTACHMENTS or sum(len(file.data) for file in files) > MOST_ATTACHED_BYTES:
        raise HTTPException(
            413, f"the messages have more than {MOST_ATTACHMENTS} files, or {MOST_ATTACHED_BYTES:,} bytes in them"
        )
    return messages


def _message(given: dict[str, Any]) -> Message:
    content, texts, files = given.get("content") or "", list[str](), list[Sent]()
    for part in content if isinstance(content, list) else [{"type": "text", "text": content}]:
        kind = part.get("type") if isinstance(part, dict) else None
        inner = part.get(kind) if isinstance(kind, str) else None
        if kind in ("text", "refusal") and isinstance(inner, str):
            texts.append(inner)
        elif kind == "image_url":
            files.append(_file(inner.get("url") if isinstance(inner, dict) else inner, None))
        elif kind == "file" and isinstance(inner, dict):
            files.append(_file(inner.get("file_data"), inner.get("filename")))
        else:
            raise HTTPException(
                400, 'a message\'s "content" should be text, or parts of the types text, image_url and file'
            )
    return Message(given["role"], "\n".join(texts), files)


def _file(url: Any, name: Any) -> Sent:
    # Fetching an address would let any caller reach what this server can.
    if not isinstance(url, str) or not (start := _DATA_URL.match(url)):
        raise HTTPException(400, "a file should be a data URL with an image, a PDF or text in Base64; none is fetched")
    try:
        data = b64decode(url[start.end() :], validate=True)
    except (binascii.Error, ValueError):
        raise HTTPException(400, "a file's data is not Base64") from None
    return Sent(plain_name(name if isinstance(name, str) else start[1].replace("/", ".")), start[1], data)


def for_run(messages: list[Message], user: Any, project: Project) -> dict[str, Value]:
    """The `history`, `files` and `key` of `CHAT_REQUEST`. This puts the files into the store."""
    intake = intake_of(project)

    def kept(message: Message) -> list[File]:
        return [intake.file(name, [data], kind) for name, kind, data in message.files]

    # The protocol has no id for a conversation, but each of its requests begins with the same message.
    opening = next(one.text for one in messages if one.role == "user")
    return {
        "history": [{"role": one.role, "text": one.text, "files": kept(one)} for one in messages[:-1]],
        "files": kept(messages[-1]),
        "key": "chat-" + sha256(ascii([user, opening]).encode()).hexdigest()[:24],
    }
