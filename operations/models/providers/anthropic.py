"""Anthropic's Messages API."""

from collections.abc import Sequence

from engine import from_json
from operations.models.providers.attachments import PDF, Media
from operations.models.providers.base import EMPTY_TEXT, Provider, Reading, SentCall, Settings
from operations.models.providers.messages import AssistantMessage, Call, Ending, Json, ToolResult, Usage
from operations.models.providers.repairs import arguments_object
from operations.models.providers.schemas import asking_for, closed
from operations.models.providers.shapes import (
    count_tokens,
    index_at,
    json_or_none,
    object_at,
    objects_at,
    text_at,
    unreadable,
)
from operations.models.providers.streams import Stream

# Not the later version, because that refuses any temperature, and users set one through `options`.
API_VERSION = "2023-06-01"
# The API requires a limit. This one leaves room for thinking and is still allowed without streaming.
DEFAULT_MAX_TOKENS = 16_000

_THINKING = ("thinking", "redacted_thinking")
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_CACHE_MARK: Json = {"cache_control": {"type": "ephemeral"}}
_CHOICES = {"auto": "auto", "none": "none", "required": "any"}
_ENDINGS: dict[str, Ending] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
    "pause_turn": "pause",
    "schema_enforcement_failed": "bad_generation",
}


class Messages(Provider):
    name = vendor = "anthropic"
    base_url = "https://api.anthropic.com/v1"
    history_key = "messages"
    binds_prefix = True
    has_media_in_results = True

    def headers(self, api_key: str | None, api_version: str = "") -> dict[str, str]:
        return {"anthropic-version": api_version or API_VERSION} | ({"x-api-key": api_key} if api_key else {})

    def stream(self) -> Stream:
        return MessagesStream()

    def endpoint(self, settings: Settings) -> tuple[str, dict[str, str]]:
        # The vendor's SDKs take a base URL without the version, so users write it both ways.
        return "/v1/messages" if settings.base_url and not settings.base_path.endswith("v1") else "/messages", {}

    def body(self, settings: Settings, tool_choice: str | None) -> Json:
        body: Json = {"model": settings.model, "max_tokens": DEFAULT_MAX_TOKENS}
        if settings.system.strip():
            body["system"] = settings.system
        if settings.tools:
            body["tools"] = [tool.declared("input_schema") for tool in settings.tools]
            if choice := _choice(tool_choice, settings.parallel_tool_calls):
                body["tool_choice"] = choice
        if settings.output and (schema := closed(settings.output)):
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        elif settings.output:
            body["system"] = asking_for(settings.output, settings.system)
        # This mark serves other conversations too. The tools come before the system prompt.
        if settings.cache and "system" in body:
            body["system"] = [{"type": "text", "text": body["system"]} | _CACHE_MARK]
        elif settings.cache and settings.tools:
            body["tools"][-1] |= _CACHE_MARK
        if settings.stream:
            body["stream"] = True
        return body

    def user_items(self, text: str, previous: Json | None, media: Sequence[Media] = ()) -> list[Json]:
        return [{"role": "user", "content": _content(text, media) if media or text.strip() else EMPTY_TEXT}]

    def with_media(self, items: list[Json], media: Sequence[Sequence[Media]]) -> list[Json]:
        pairs = zip(items[0]["content"], media, strict=True)
        return [items[0] | {"content": [block | {"content": _content(block["content"], own)} for block, own in pairs]}]

    def marked_for_cache(self, item: Json) -> Json:
        if item["role"] != "user":
            return item
        content = item["content"]
        *blocks, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return item | {"content": [*blocks, last | _CACHE_MARK]}

    def replayed_items(self, parts: list[Json], settings: Settings, same_prefix: bool) -> list[Json]:
        # Thinking is signed together with all that came before it, and is refused once that has changed.
        return _turn_of([block for block in parts if same_prefix or block.get("type") not in _THINKING])

    def rebuilt_items(self, message: AssistantMessage, settings: Settings) -> list[Json]:
        calls = [
            {"type": "tool_use", "id": call["id"], "name": call["name"], "input": from_json(call["arguments"])}
            for call in message["calls"]
        ]
        return _turn_of([{"type": "text", "text": message["text"]}, *calls])

    def result_items(self, results: list[ToolResult], asking: list[Json]) -> list[Json]:
        return [{"role": "user", "content": [_result_block(result) for result in results]}]

    def read(self, body: Json) -> Reading:
        if body.get("content") is None:
            raise unreadable('it has no "content"', body)
        blocks = objects_at(body, "content")
        text = "".join(text_at(block, "text") for block in blocks if block.get("type") == "text")
        calls = [SentCall(call.get("id"), call.get("name"), call.get("input")) for call in filter(_is_call, blocks)]
        counts = body.get("usage")
        usage = Usage(count_tokens(counts, *_INPUT_COUNTS), count_tokens(counts, "output_tokens"))
        written, cached = (count_tokens(counts, name) for name in _INPUT_COUNTS[1:])
        reading = Reading(text, calls, blocks, usage, cached_tokens=cached, cache_write_tokens=written)
        stop = text_at(body, "stop_reason")
        if stop in _ENDINGS:
            details = object_at(body, "stop_details")
            reason = text_at(details, "explanation") or text_at(details, "category") or stop
            return reading._replace(ending=_ENDINGS[stop], reason=reason)
        if stop == "tool_use" and not calls and not text:
            return reading._replace(ending="bad_generation", reason="calls were announced, but none came")
        return reading

    def with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        remaining = iter(calls)
        blocks = []
        dropped_one = False
        for block in parts:
            if not _is_call(block):
                # Thinking is signed with all that precedes it, so the API refuses it after a dropped call.
                if not (dropped_one and block.get("type") in _THINKING):
                    blocks.append(block)
            elif call := next(remaining, None):
                arguments = arguments_object(block.get("input"), call)
                blocks.append({**block, "id": call["id"], "name": call["name"], "input": arguments})
            else:
                dropped_one = True
        return blocks


class MessagesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._blocks: dict[int | None, Json] = {}
        self._input_pieces: dict[int | None, list[str]] = {}

    def _take(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "content_block_delta":
            return self._take_delta(index_at(event), object_at(event, "delta"))
        if kind == "content_block_start":
            block = self._blocks[index_at(event)] = object_at(event, "content_block")
            return text_at(block, "text") if block.get("type") == "text" else ""
        if kind == "message_start":
            self._message = object_at(event, "message")
        elif kind == "message_delta":
            # The counts are running totals.
            counts = {key: count for key, count in object_at(event, "usage").items() if count is not None}
            self._message |= object_at(event, "delta") | {"usage": object_at(self._message, "usage") | counts}
            self._closed |= bool(self._message.get("stop_reason"))
        elif kind == "message_stop":
            self._closed = True
        return ""

    def _take_delta(self, index: int | None, delta: Json) -> str:
        if index not in self._blocks:
            raise unreadable("a delta belongs to no block", delta)
        block, kind = self._blocks[index], delta.get("type")
        if kind == "text_delta":
            block["text"] = text_at(block, "text") + text_at(delta, "text")
            return text_at(delta, "text")
        if kind == "input_json_delta":
            self._input_pieces.setdefault(index, []).append(text_at(delta, "partial_json"))
        elif kind == "thinking_delta":
            block["thinking"] = text_at(block, "thinking") + text_at(delta, "thinking")
        elif kind == "signature_delta":
            block["signature"] = text_at(delta, "signature")
        elif kind == "citations_delta":
            block["citations"] = [*objects_at(block, "citations"), object_at(delta, "citation")]
        return ""

    def _body(self) -> Json:
        for index, pieces in self._input_pieces.items():
            if text := "".join(pieces):
                # Broken input stays text, so that the reader marks the call invalid.
                parsed = json_or_none(text)
                self._blocks[index]["input"] = parsed if isinstance(parsed, dict) else text
        return {**self._message, "content": list(self._blocks.values())}


def _content(text: str, media: Sequence[Media]) -> str | list[Json]:
    files = [
        {
            "type": "document" if one.type == PDF else "image",
            "source": {"type": "base64", "media_type": one.type, "data": one.data},
        }
        for one in media
    ]
    return [*files, *([{"type": "text", "text": text}] if text.strip() else [])] if files else text


def _choice(tool_choice: str | None, parallel: bool | None) -> Json:
    choice: Json = {}
    if tool_choice:
        choice = {"type": _CHOICES[tool_choice]} if tool_choice in _CHOICES else {"type": "tool", "name": tool_choice}
    if parallel is False and tool_choice != "none":
        return {"type": "auto", **choice, "disable_parallel_tool_use": True}
    return choice


def _is_call(block: Json) -> bool:
    return block.get("type") == "tool_use"


def _turn_of(blocks: list[Json]) -> list[Json]:
    """The API refuses blank text, a turn that ends in thinking and an empty turn, although it sends all three."""
    content = [block for block in blocks if block.get("type") != "text" or text_at(block, "text").strip()]
    while content and content[-1].get("type") in _THINKING:
        content.pop()
    return [{"role": "assistant", "content": content}] if content else []


def _result_block(result: ToolResult) -> Json:
    block = {"type": "tool_result", "tool_use_id": result["call_id"], "content": result["text"]}
    return {**block, "content": result["text"] or EMPTY_TEXT, "is_error": True} if result["is_error"] else block


PROVIDER = Messages()
