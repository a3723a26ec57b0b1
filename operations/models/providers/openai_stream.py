"""Assembles the chunks of a Chat Completions stream."""

from typing import Any

from operations.models.providers.errors import error_from_body
from operations.models.providers.messages import Json
from operations.models.providers.shapes import index_at, json_or_none, merged, object_at, objects_at, text_at, without
from operations.models.providers.streams import Stream

_GROWING_TEXTS = ("refusal", "reasoning", "reasoning_content")


def content_text(message: Json) -> str:
    """The answer text of a message or a delta. Mistral sends a list of text and thinking chunks."""
    if not isinstance(message.get("content"), list):
        return text_at(message, "content")
    return "".join(text_at(chunk, "text") for chunk in objects_at(message, "content") if chunk.get("type") == "text")


class ChatStream(Stream):
    ends_with_done = True

    def __init__(self) -> None:
        super().__init__()
        self._envelope: Json = {}
        self._message: Json = {"role": "assistant", "content": None}
        self._finish_reason = ""
        self._calls: list[tuple[int | None, Json]] = []

    def _take(self, event: Json) -> str:
        if error := object_at(event, "x_groq").get("error"):
            raise error_from_body(error)
        # Azure's filter events have empty members, which must not replace real ones.
        self._envelope |= {key: value for key, value in event.items() if value and key != "choices"}
        text = ""
        for choice in objects_at(event, "choices"):
            if choice.get("index"):
                continue
            if error := choice.get("error"):
                raise error_from_body(error)
            self._finish_reason = text_at(choice, "finish_reason") or self._finish_reason
            # Not every server sends `[DONE]` after it.
            self._closed |= bool(self._finish_reason)
            delta = object_at(choice, "delta")
            text += content_text(delta)
            self._take_delta(delta)
        return text

    def _body(self) -> Json:
        calls = {"tool_calls": [call for _, call in self._calls]} if self._calls else {}
        choice = {"index": 0, "message": self._message | calls, "finish_reason": self._finish_reason or None}
        return {**self._envelope, "object": "chat.completion", "choices": [choice]}

    def _take_delta(self, delta: Json) -> None:
        message = self._message
        for key, value in delta.items():
            # `channel` labels one of Groq's deltas, and is no member of a message.
            if value is None or key in ("role", "index", "channel"):
                continue
            if key == "tool_calls":
                for fragment in objects_at(delta, key):
                    self._take_call_fragment(fragment)
            elif key == "content":
                message[key] = _joined_content(message[key], value)
            elif key == "reasoning_details":
                for detail in objects_at(delta, key):
                    _add_reasoning_detail(message.setdefault(key, []), detail)
            elif key in _GROWING_TEXTS and isinstance(value, str):
                message[key] = text_at(message, key) + value
            else:
                message[key] = _grown(message.get(key), value)

    def _take_call_fragment(self, fragment: Json) -> None:
        call = self._continued_call(fragment)
        if call is None:
            call = {"id": "", "type": "function", "function": {"name": "", "arguments": ""}}
            self._calls.append((index_at(fragment), call))
        call["id"] = call["id"] or fragment.get("id") or ""
        for key, value in without(fragment, "index", "id", "type", "function").items():
            call[key] = _grown(call.get(key), value)
        function = call["function"]
        for key, value in object_at(fragment, "function").items():
            if key == "arguments" and isinstance(value, str) and isinstance(function[key], str):
                function[key] += value
            else:
                function[key] = _grown(function.get(key), value)

    def _continued_call(self, fragment: Json) -> Json | None:
        """The call that a fragment belongs to. Servers omit or reuse indexes, and some omit or repeat ids as well."""
        index, call_id, piece = index_at(fragment), fragment.get("id"), object_at(fragment, "function")
        for call_index, call in reversed(self._calls):
            gets_id_late = not call["id"] and not piece.get("name")
            if index in (None, call_index) and (not call_id or call_id == call["id"] or gets_id_late):
                return None if _starts_another_call(piece, call["function"]) else call
        return None


def _starts_another_call(piece: Json, function: Json) -> bool:
    if not piece.get("name") or not function["name"]:
        return False
    so_far = function["arguments"]
    if piece["name"] != function["name"]:
        return bool(so_far or piece.get("arguments"))
    complete = isinstance(so_far, dict) or (isinstance(so_far, str) and isinstance(json_or_none(so_far), dict))
    return complete and bool(str(piece.get("arguments") or "").strip())


def _grown(old: Any, new: Any) -> Any:
    """A member's value once a delta's is added. Text equal to the value so far is a repeat, and is not appended."""
    if isinstance(old, dict) and isinstance(new, dict):
        return merged(old, {key: value for key, value in new.items() if value is not None})
    if isinstance(old, str) and isinstance(new, str):
        return old if new == old else old + new
    if isinstance(old, list) and isinstance(new, list):
        return old + new
    return old if new is None or (new == "" and old is not None) else new


def _joined_content(old: str | list[Json] | None, new: str | list[Json]) -> str | list[Json]:
    if not isinstance(old, list) and isinstance(new, str):
        return (old or "") + new
    chunks = _as_chunks(old)
    for chunk in _as_chunks(new):
        kind = chunk.get("type")
        if not chunks or kind not in ("text", "thinking") or chunks[-1].get("type") != kind:
            chunks.append(chunk)
        elif kind == "text":
            chunks[-1][kind] = text_at(chunks[-1], kind) + text_at(chunk, kind)
        else:
            thinking = _joined_content(objects_at(chunks[-1], "thinking"), objects_at(chunk, "thinking"))
            chunks[-1] |= {**chunk, "thinking": thinking}
    return chunks


def _as_chunks(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _add_reasoning_detail(details: list[Json], piece: Json) -> None:
    """OpenRouter sends a block's text in pieces and then its signature, which holds only for the joined text."""
    key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(text_at(piece, "type"))
    last = details[-1] if details else {}
    continues = all(last.get(member) == piece.get(member) for member in ("type", "index"))
    if key and continues and not (last.get("signature") and piece.get(key)):
        text = text_at(last, key) + text_at(piece, key)
        last |= {name: value for name, value in piece.items() if value} | {key: text}
    else:
        details.append(piece)
