"""OpenAI's Responses API, used without state: every request carries the whole history."""

from collections.abc import Callable, Sequence

from operations.models.providers.attachments import PDF, Media
from operations.models.providers.base import CHOICE_KEYWORDS, Reading, SentCall, Settings
from operations.models.providers.errors import error_from_body
from operations.models.providers.messages import AssistantMessage, Call, Json, ToolResult, Usage
from operations.models.providers.openai_platform import OpenAIPlatform, platform_endpoint
from operations.models.providers.schemas import asking_for, has_plain_root
from operations.models.providers.shapes import count_tokens, object_at, objects_at, text_at, unreadable, without
from operations.models.providers.streams import Stream


class Responses(OpenAIPlatform):
    name = "openai_responses"
    history_key = "input"
    has_media_in_results = True

    def stream(self) -> Stream:
        return ResponsesStream()

    def endpoint(self, settings: Settings) -> tuple[str, dict[str, str]]:
        return platform_endpoint(settings, "/responses")

    def body(self, settings: Settings, tool_choice: str | None) -> Json:
        body: Json = {"model": settings.model, "store": False}
        if settings.system:
            body["instructions"] = settings.system
        if settings.tools:
            # Without `strict: false` the server makes every argument required, and the model invents the optional ones.
            body["tools"] = [
                {"type": "function", **tool.declared("parameters"), "strict": False} for tool in settings.tools
            ]
            if settings.parallel_tool_calls is not None:
                body["parallel_tool_calls"] = settings.parallel_tool_calls
        if tool_choice:
            named = {"type": "function", "name": tool_choice}
            body["tool_choice"] = tool_choice if tool_choice in CHOICE_KEYWORDS else named
        if settings.output and has_plain_root(settings.output):
            answer = {"type": "json_schema", "name": "answer", "schema": settings.output, "strict": False}
            body["text"] = {"format": answer}
        elif settings.output:
            body["instructions"] = asking_for(settings.output, settings.system)
        if settings.stream:
            body["stream"] = True
        return body

    def user_items(self, text: str, previous: Json | None, media: Sequence[Media] = ()) -> list[Json]:
        return [{"role": "user", "content": _content(text, media)}]

    def with_media(self, items: list[Json], media: Sequence[Sequence[Media]]) -> list[Json]:
        return [item | {"output": _content(item["output"], own)} for item, own in zip(items, media, strict=True)]

    def replayed_items(self, parts: list[Json], settings: Settings, same_prefix: bool) -> list[Json]:
        stored = (settings.options or {}).get("store")
        # Reasoning that comes as a bare id cannot be found again unless the server stored it.
        return _keeping(parts, lambda item: bool(stored) or not _is_bare_reasoning(item))

    def rebuilt_items(self, message: AssistantMessage, settings: Settings) -> list[Json]:
        content = [{"type": "output_text", "text": message["text"]}]
        said: list[Json] = [{"type": "message", "role": "assistant", "content": content}] if message["text"] else []
        return said + [_repaired({"type": "function_call"}, call) for call in message["calls"]]

    def result_items(self, results: list[ToolResult], asking: list[Json]) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": result["call_id"], "output": result["text"]}
            for result in results
        ]

    def read(self, body: Json) -> Reading:
        status = text_at(body, "status")
        if status not in ("completed", "incomplete", ""):
            raise error_from_body(f'the response has the status "{status}"')
        if body.get("output") is None:
            raise unreadable('it has no "output"', body)
        items = objects_at(body, "output")
        content = [part for item in items if item.get("type") == "message" for part in objects_at(item, "content")]
        text = "".join(_text_of(item) for item in items if not _is_commentary(item))
        commentary = "".join(_text_of(item) for item in items if _is_commentary(item))
        asked = [item for item in items if _is_call(item)]
        calls = [SentCall(item.get("call_id"), item.get("name"), item.get("arguments")) for item in asked]
        counts = body.get("usage")
        usage = Usage(count_tokens(counts, "input_tokens"), count_tokens(counts, "output_tokens"))
        details = counts.get("input_tokens_details") if isinstance(counts, dict) else None
        cached = count_tokens(details, "cached_tokens")
        reading = Reading(text, calls, items, usage, commentary=commentary, cached_tokens=cached)

        refusals = [text_at(part, "refusal") for part in content if part.get("type") == "refusal"]
        reason = text_at(object_at(body, "incomplete_details"), "reason")
        if refusals or reason == "content_filter":
            return reading._replace(ending="refused", reason="".join(refusals) or reason or "refusal")
        if status == "incomplete" or any(item.get("status") == "incomplete" for item in asked):
            return reading._replace(ending="cut_off", reason=reason or "incomplete")
        return reading

    def with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        remaining = iter(calls)
        items = [
            _repaired(item, call) if _is_call(item) and (call := next(remaining, None)) else item for item in parts
        ]
        surplus = [item for item in items if _is_call(item)][len(calls) :]
        return _keeping(items, lambda item: all(item is not dropped for dropped in surplus))


class ResponsesStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._items: list[Json] = []
        self._response: Json = {}
        self._in_commentary = False

    def _take(self, event: Json) -> str:
        kind = event.get("type")
        if kind == "response.output_text.delta":
            return "" if self._in_commentary else text_at(event, "delta")
        if kind == "response.output_item.added":
            if (item := object_at(event, "item")).get("type") == "message":
                self._in_commentary = _is_commentary(item)
        elif kind == "response.output_item.done":
            self._items.append(object_at(event, "item"))
        elif kind == "response.failed":
            raise error_from_body(object_at(event, "response").get("error") or "the response failed")
        elif kind in ("response.completed", "response.incomplete"):
            self._response = {"status": kind.removeprefix("response."), **object_at(event, "response")}
            self._closed = True
        return ""

    def _body(self) -> Json:
        # Some servers leave the closing event's output empty; others send no `done` for an item that was cut off.
        closing = objects_at(self._response, "output")
        return {**self._response, "output": closing if len(closing) > len(self._items) else self._items}


def _content(text: str, media: Sequence[Media]) -> str | list[Json]:
    files = [
        {"type": "input_file", "filename": one.name, "file_data": one.url}
        if one.type == PDF
        else {"type": "input_image", "image_url": one.url, "detail": "auto"}
        for one in media
    ]
    return [*files, *([{"type": "input_text", "text": text}] if text else [])] if files else text


def _is_commentary(item: Json) -> bool:
    return item.get("phase") not in (None, "", "final_answer")


def _text_of(item: Json) -> str:
    content = objects_at(item, "content") if item.get("type") == "message" else []
    return "".join(text_at(part, "text") for part in content if part.get("type") == "output_text")


def _is_call(item: Json) -> bool:
    return item.get("type") == "function_call"


def _repaired(item: Json, call: Call) -> Json:
    return {**item, "call_id": call["id"], "name": call["name"], "arguments": call["arguments"]}


def _is_bare_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning" and not item.get("encrypted_content") and not item.get("content")


def _keeping(items: list[Json], keep: Callable[[Json], bool]) -> list[Json]:
    """The wanted items, still validly paired.

    Reasoning needs the item that followed it, and the items after it need that reasoning if they carry their ids.
    """
    kept: list[Json] = []
    reasoning: list[Json] = []
    paired = True
    for item in items:
        if item.get("type") == "reasoning":
            reasoning.append(item)
            continue
        if reasoning:
            paired = keep(item) and all(map(keep, reasoning))
            kept += reasoning if paired else []
            reasoning = []
        if keep(item):
            kept.append(item if paired else without(item, "id"))
    return kept


PROVIDER = Responses()
