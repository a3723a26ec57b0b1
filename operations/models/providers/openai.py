"""Chat Completions: OpenAI, Azure and the many servers that imitate them."""

from collections.abc import Sequence
from urllib.parse import quote

from operations.models.providers.attachments import PDF, Media
from operations.models.providers.base import CHOICE_KEYWORDS, Reading, SentCall, Settings, as_chat_tool
from operations.models.providers.errors import error_from_body
from operations.models.providers.messages import AssistantMessage, Call, Json, ToolResult, Usage, as_chat_message
from operations.models.providers.openai_platform import OpenAIPlatform, platform_endpoint
from operations.models.providers.openai_stream import ChatStream, content_text
from operations.models.providers.schemas import asking_for, has_plain_root
from operations.models.providers.shapes import count_tokens, object_at, objects_at, text_at, unreadable, without

_DEEPSEEK = "api.deepseek.com"
_GOOGLE = "googleapis.com"
_MISTRAL = "mistral.ai"


class ChatCompletions(OpenAIPlatform):
    name = "openai"
    history_key = "messages"

    def stream(self) -> ChatStream:
        return ChatStream()

    def endpoint(self, settings: Settings) -> tuple[str, dict[str, str]]:
        needs_deployment = settings.api_version and settings.base_path in ("", "openai")
        deployment = f"/deployments/{quote(settings.model, safe='')}" if needs_deployment else ""
        return platform_endpoint(settings, f"{deployment}/chat/completions")

    def body(self, settings: Settings, tool_choice: str | None) -> Json:
        body: Json = {"model": settings.model}
        if settings.tools:
            body["tools"] = [as_chat_tool(tool) for tool in settings.tools]
            if settings.parallel_tool_calls is not None:
                body["parallel_tool_calls"] = settings.parallel_tool_calls
        if tool_choice:
            named = {"type": "function", "function": {"name": tool_choice}}
            body["tool_choice"] = tool_choice if tool_choice in CHOICE_KEYWORDS else named
        if _enforces_output(settings):
            schema = {"name": "answer", "schema": settings.output}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif settings.output and has_plain_root(settings.output):
            body["response_format"] = {"type": "json_object"}
        if settings.stream:
            body["stream"] = True
            if not settings.host.endswith(_MISTRAL):  # It refuses the field, and sends usage unasked.
                body["stream_options"] = {"include_usage": True}
        return body

    def opening_items(self, settings: Settings) -> list[Json]:
        system = settings.system
        if settings.output and not _enforces_output(settings):
            system = asking_for(settings.output, system)
        return [{"role": "system", "content": system}] if system else []

    def user_items(self, text: str, previous: Json | None, media: Sequence[Media] = ()) -> list[Json]:
        # Mistral's models, on any server, refuse a user's message directly after a result.
        bridge = [{"role": "assistant", "content": "OK."}] if previous and previous["role"] == "tool" else []
        return [*bridge, {"role": "user", "content": _content(text, media) if media else text}]

    def replayed_items(self, parts: list[Json], settings: Settings, same_prefix: bool) -> list[Json]:
        return [message for message in parts if message.get("content") or message.get("tool_calls")]

    def rebuilt_items(self, message: AssistantMessage, settings: Settings) -> list[Json]:
        item = as_chat_message(message)
        if not message["calls"]:
            return [item] if message["text"] else []
        if settings.host == _DEEPSEEK:
            item["reasoning_content"] = ""
        elif settings.host.endswith(_GOOGLE):
            from operations.models.providers.gemini import SKIP_SIGNATURE

            item["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": SKIP_SIGNATURE}}
        return [item]

    def result_items(self, results: list[ToolResult], asking: list[Json]) -> list[Json]:
        return [as_chat_message(result) for result in results]

    def read(self, body: Json) -> Reading:
        choices = objects_at(body, "choices")
        if not choices:
            raise unreadable('it has no "choices"', body)
        if error := choices[0].get("error"):
            raise error_from_body(error)
        message, finish = object_at(choices[0], "message"), text_at(choices[0], "finish_reason")
        calls = []
        for call in objects_at(message, "tool_calls"):
            function = object_at(call, "function")
            calls.append(SentCall(call.get("id"), function.get("name"), function.get("arguments")))
        counts = body.get("usage") or object_at(body, "x_groq").get("usage")
        usage = Usage(count_tokens(counts, "prompt_tokens"), count_tokens(counts, "completion_tokens"))
        # DeepSeek has a name of its own for the count.
        details = counts.get("prompt_tokens_details") if isinstance(counts, dict) else None
        cached = count_tokens(details, "cached_tokens") or count_tokens(counts, "prompt_cache_hit_tokens")
        reading = Reading(content_text(message), calls, [{**message, "role": "assistant"}], usage, cached_tokens=cached)

        if (refusal := text_at(message, "refusal")) or finish == "content_filter":
            return reading._replace(ending="refused", reason=refusal or finish)
        if finish in ("length", "model_length"):
            return reading._replace(ending="cut_off", reason=finish)
        if finish in ("error", "insufficient_system_resource") or "MALFORMED" in finish:
            return reading._replace(ending="bad_generation", reason=finish)
        if not message:
            raise unreadable('its choice has no "message"', choices[0])
        if finish == "tool_calls" and not calls and not reading.text:
            return reading._replace(ending="bad_generation", reason="calls were announced, but none came")
        return reading

    def with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        [message] = parts
        if not calls:
            return [without(message, "tool_calls")]
        kept = [_repaired(sent, call) for sent, call in zip(message["tool_calls"], calls, strict=False)]
        return [{**message, "tool_calls": kept}]


def _content(text: str, media: Sequence[Media]) -> list[Json]:
    files = [
        {"type": "file", "file": {"filename": one.name, "file_data": one.url}}
        if one.type == PDF
        else {"type": "image_url", "image_url": {"url": one.url}}
        for one in media
    ]
    return [*files, *([{"type": "text", "text": text}] if text else [])]


def _enforces_output(settings: Settings) -> bool:
    return settings.output is not None and has_plain_root(settings.output) and settings.host != _DEEPSEEK


def _repaired(sent: Json, call: Call) -> Json:
    function = {**object_at(sent, "function"), "name": call["name"], "arguments": call["arguments"]}
    return {**sent, "id": call["id"], "type": "function", "function": function}


PROVIDER = ChatCompletions()
