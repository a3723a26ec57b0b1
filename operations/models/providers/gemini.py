"""Google's generateContent API."""

from collections.abc import Sequence
from urllib.parse import quote

from engine import from_json, to_json
from operations.models.providers.attachments import PDF, Media
from operations.models.providers.base import EMPTY_TEXT, Provider, Reading, SentCall, Settings
from operations.models.providers.messages import AssistantMessage, Call, Ending, Json, ToolResult, Usage
from operations.models.providers.repairs import arguments_object
from operations.models.providers.schemas import asking_for
from operations.models.providers.shapes import count_tokens, object_at, objects_at, text_at, unreadable, without
from operations.models.providers.streams import Stream

# Gemini accepts this in place of a signature, for a call that another model made.
SKIP_SIGNATURE = "skip_thought_signature_validator"

_SIGNATURE = "thoughtSignature"
_MODES = {"auto": "AUTO", "none": "NONE", "required": "ANY"}
# Any other reason counts as a refusal, because most of them are filters and none is a success.
_ENDINGS: dict[str, Ending] = {
    "MAX_TOKENS": "cut_off",
    "CONTINUATION": "cut_off",
    "MALFORMED_FUNCTION_CALL": "bad_generation",
    "MALFORMED_RESPONSE": "bad_generation",
    "UNEXPECTED_TOOL_CALL": "bad_generation",
    "TOO_MANY_TOOL_CALLS": "bad_generation",
    "OTHER": "bad_generation",
}


class GenerateContent(Provider):
    name = "gemini"
    vendor = "gcp.gemini"
    base_url = "https://generativelanguage.googleapis.com/v1beta"
    history_key = "contents"
    parameter_name = r"[A-Za-z_][A-Za-z0-9_]{0,63}"
    model_key = "modelVersion"
    media_types = ("image/png", "image/jpeg", "image/webp", "image/heic", "image/heif", PDF)

    def headers(self, api_key: str | None, api_version: str = "") -> dict[str, str]:
        return {"x-goog-api-key": api_key} if api_key else {}

    def stream(self) -> Stream:
        return GenerateContentStream()

    def endpoint(self, settings: Settings) -> tuple[str, dict[str, str]]:
        version = "/v1beta" if settings.base_url and not settings.base_path else ""
        model = f"{version}/models/{quote(settings.model.removeprefix('models/'), safe='')}"
        if settings.stream:
            return f"{model}:streamGenerateContent", {"alt": "sse"}
        return f"{model}:generateContent", {}

    def body(self, settings: Settings, tool_choice: str | None) -> Json:
        body: Json = {}
        system = settings.system
        if settings.output and settings.tools and "gemini-2" in settings.model:  # These refuse a schema beside tools.
            system = asking_for(settings.output, system)
        elif settings.output:
            body["generationConfig"] = {"responseMimeType": "application/json", "responseJsonSchema": settings.output}
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        if settings.tools:
            declarations = [tool.declared("parametersJsonSchema") for tool in settings.tools]
            body["tools"] = [{"functionDeclarations": declarations}]
        if tool_choice:
            named = {"mode": "ANY", "allowedFunctionNames": [tool_choice]}
            config = {"mode": _MODES[tool_choice]} if tool_choice in _MODES else named
            body["toolConfig"] = {"functionCallingConfig": config}
        return body

    def beside_built_in_tools(self, body: Json, settings: Settings) -> Json:
        has_built_in = any(isinstance(tool, dict) and without(tool, "functionDeclarations") for tool in body["tools"])
        config = body.get("toolConfig") or {}
        # Vertex AI does not know the flag.
        if not has_built_in or not isinstance(config, dict) or settings.host.endswith("aiplatform.googleapis.com"):
            return body
        if config.get("functionCallingConfig") == {"mode": "AUTO"}:
            # With the flag the API has a default mode of its own, which also leaves the choice to the model.
            config = without(config, "functionCallingConfig")
        return {**body, "toolConfig": {"includeServerSideToolInvocations": True, **config}}

    def continuing(self, request: str, token: str) -> str:
        return f'{{"continuationToken":{to_json(token)},{request[1:]}'

    def user_items(self, text: str, previous: Json | None, media: Sequence[Media] = ()) -> list[Json]:
        files = [{"inlineData": {"mimeType": one.type, "data": one.data}} for one in media]
        return [{"role": "user", "parts": [*files, {"text": text or EMPTY_TEXT}]}]

    def replayed_items(self, parts: list[Json], settings: Settings, same_prefix: bool) -> list[Json]:
        return _turn_of(parts)

    def rebuilt_items(self, message: AssistantMessage, settings: Settings) -> list[Json]:
        # Results are matched by position, so the calls need no ids.
        calls: list[Json] = [
            {"functionCall": {"name": call["name"], "args": from_json(call["arguments"])}} for call in message["calls"]
        ]
        if calls:
            calls[0][_SIGNATURE] = SKIP_SIGNATURE
        return _turn_of([{"text": message["text"]}, *calls])

    def result_items(self, results: list[ToolResult], asking: list[Json]) -> list[Json]:
        parts = []
        for result, call in zip(results, _calls_in(asking[0]["parts"]), strict=True):
            identity: Json = {key: call[key] for key in ("id", "name") if key in call}
            response = {"error" if result["is_error"] else "output": result["text"]}
            parts.append({"functionResponse": {**identity, "response": response}})
        return [{"role": "user", "parts": parts}]

    def read(self, body: Json) -> Reading:
        counts = body.get("usageMetadata")
        output_tokens = count_tokens(counts, "candidatesTokenCount", "thoughtsTokenCount")
        usage = Usage(count_tokens(counts, "promptTokenCount", "toolUsePromptTokenCount"), output_tokens)
        if blocked := _block_reason(body):
            return Reading("", [], [], usage, "refused", f"the prompt was blocked: {blocked}")
        candidates = objects_at(body, "candidates")
        if not candidates:
            raise unreadable('it has no "candidates"', body)
        parts, finish = _parts_of(candidates[0]), text_at(candidates[0], "finishReason")
        if not parts and not finish:
            raise unreadable('its candidate has no "content"', candidates[0])
        calls = [SentCall(call.get("id"), call.get("name"), call.get("args")) for call in _calls_in(parts)]
        reading = Reading(
            _answer_text(parts), calls, parts, usage, cached_tokens=count_tokens(counts, "cachedContentTokenCount")
        )
        if finish in ("CONTINUATION", "") and (token := text_at(candidates[0], "continuationToken")):
            return reading._replace(ending="continued", reason="CONTINUATION", continuation=token)
        if finish in ("STOP", ""):
            return reading
        explanation = text_at(candidates[0], "finishMessage")
        reason = f"{finish}: {explanation}" if explanation else finish
        return reading._replace(ending=_ENDINGS.get(finish, "refused"), reason=reason)

    def with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        remaining = iter(calls)
        kept: list[Json] = []
        for part in parts:
            if not _is_call(part):
                kept.append(part)
            elif call := next(remaining, None):
                kept.append({**part, "functionCall": _repaired(part["functionCall"], call)})
            elif _SIGNATURE in part and (first := next(filter(_is_call, kept), None)):
                first.setdefault(_SIGNATURE, part[_SIGNATURE])
        return kept


class GenerateContentStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._envelope: Json = {}
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def _take(self, event: Json) -> str:
        self._envelope |= without(event, "candidates")
        candidate = next((each for each in objects_at(event, "candidates") if not each.get("index")), {})
        self._candidate |= without(candidate, "content")
        self._closed |= bool(candidate.get("finishReason") or _block_reason(event))
        parts = _parts_of(candidate)
        text = _answer_text(parts)
        for part in parts:
            self._add_part(part)
        return text

    def _add_part(self, part: Json) -> None:
        last = self._parts[-1] if self._parts else {}
        first_call = next(filter(_is_call, self._parts), None)
        continues_text = _is_text(part) and _is_text(last) and last.get("thought") == part.get("thought")
        if _is_text(part) and not part.get("text") and first_call and _SIGNATURE not in first_call:
            # The signature of the calls can trail them, in a part that has nothing else.
            first_call |= without(part, "text", "thought")
        elif continues_text and _SIGNATURE not in last:
            last |= {**part, "text": text_at(last, "text") + text_at(part, "text")}
        elif not _is_empty(part):
            self._parts.append(part)

    def _body(self) -> Json:
        content = {"content": {"role": "model", "parts": self._parts}} if self._parts else {}
        candidate = content | self._candidate
        return {"candidates": [candidate], **self._envelope} if candidate else self._envelope


def _block_reason(body: Json) -> str:
    return text_at(object_at(body, "promptFeedback"), "blockReason")


def _parts_of(candidate: Json) -> list[Json]:
    return objects_at(object_at(candidate, "content"), "parts")


def _answer_text(parts: list[Json]) -> str:
    return "".join(text_at(part, "text") for part in parts if not part.get("thought"))


def _is_call(part: Json) -> bool:
    return part.get("functionCall") is not None


def _is_text(part: Json) -> bool:
    return bool(part) and part.keys() <= {"text", "thought", _SIGNATURE}


def _is_empty(part: Json) -> bool:
    return not any(without(part, "thought").values()) and not _is_call(part)


def _calls_in(parts: list[Json]) -> list[Json]:
    return [object_at(part, "functionCall") for part in parts if _is_call(part)]


def _turn_of(parts: list[Json]) -> list[Json]:
    kept = [part for part in parts if not _is_empty(part)]
    return [{"role": "model", "parts": kept}] if kept else []


def _repaired(sent: Json, call: Call) -> Json:
    """The call as sent, with the repairs in `call`. An absent id or `args` is valid here, and stays absent."""
    repaired = {"id": call["id"], "args": arguments_object(sent.get("args"), call)}
    return {**sent, "name": call["name"]} | {key: value for key, value in repaired.items() if key in sent}


PROVIDER = GenerateContent()
