"""A history that only grows, kept both in neutral form and as one provider wants it."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from engine import File, to_json
from operations.models.providers.attachments import Media, with_references
from operations.models.providers.base import Provider, Reading, Request, SentCall, Settings, Tool
from operations.models.providers.errors import error_from_body, error_in
from operations.models.providers.messages import (
    AssistantMessage,
    Call,
    Json,
    Message,
    Raw,
    ToolResult,
    Turn,
    UserMessage,
)
from operations.models.providers.parameters import Parameters, parameters_of
from operations.models.providers.repairs import claim_id, is_portable_id, legal_name, repaired_call
from operations.models.providers.schemas import with_items
from operations.models.providers.shapes import encodable, merged, parse, unreadable, without


class Conversation:
    """Builds each round's request and reads its reply. A message is converted and serialised once, when added.

    `origin` is any text that identifies who answers. A raw turn goes back only to the origin that made it, so
    to fall back, make another conversation from `history`. Messages are shared: change none in place.
    """

    def __init__(self, provider: Provider, origin: str, settings: Settings, history: Iterable[Message] = ()) -> None:
        self.provider = provider
        self.origin = origin
        self.settings = settings
        self.history: list[Message] = []
        # Those that the request names, by hash. See `with_data`.
        self.files: dict[str, File] = {}
        self._tool_names = dict.fromkeys(tool.name for tool in settings.tools)
        self._path, self._query = provider.endpoint(settings)
        self._heads: dict[str | None, tuple[Json, str]] = {}
        self._renamed: dict[str, Parameters] = {}
        tools = []
        for tool in settings.tools:
            parameters = parameters_of(tool.schema, provider.parameter_name)
            tools.append(Tool(tool.name, tool.description, parameters.schema))
            if parameters.wire_names:
                self._renamed[tool.name] = parameters
        self._wire_settings = settings._replace(tools=tools, output=settings.output and with_items(settings.output))
        self._begin()
        for message in history:
            self.add(message)

    def _begin(self) -> None:
        self._last_item: Json | None = None
        self._item_texts: list[str] = []
        self._taken_ids: set[str] = set()
        # The latest turn: its items, its unanswered calls (id in the history, call as sent) and its results so far.
        self._asking: list[Json] = []
        self._open_calls: list[tuple[str, Call]] = []
        self._results: list[ToolResult] = []
        self._result_media: list[list[Media]] = []
        self._prefix = None
        if self.provider.binds_prefix:
            head, _ = self._head(None)
            self._prefix = sha256(encodable(to_json([head.get(key) for key in ("model", "system", "tools")])).encode())
        self._append(self.provider.opening_items(self.settings))

    def leave_out(self, count: int) -> None:
        """From here on, requests leave out the first `count` messages. `history` keeps them."""
        self.history, kept = self.history[:count], self.history[count:]
        self._begin()
        for message in kept:
            self.add(message)

    def add(self, message: Message) -> None:
        """Append a message. Each call needs its result, in call order, before anything else."""
        if message["role"] == "tool":
            self._add_result(message)
        elif message["role"] == "assistant":
            self._require_results()
            self._add_turn(message)
        else:
            self._require_results()
            text, media = self._with_attachments(message)
            self._append(self.provider.user_items(text, self._last_item, media))
        self.history.append(message)

    def _with_attachments(self, message: UserMessage | ToolResult) -> tuple[str, list[Media]]:
        text, media = message["text"], []
        for attachment in message.get("attachments", ()):
            file = attachment["file"]
            if "text" not in attachment and file.type in self.settings.media_types:
                self.files[file.sha256] = file
                media.append(Media.of(file))
            else:
                content = attachment.get("text", f"(It is {file.type}, which cannot be shown.)")
                text += f"\n\n<file name={to_json(file.name)}>\n{content}\n</file>"
        return text, media

    def request(self, tool_choice: str | None = None) -> Request:
        """The next request. `tool_choice` is `auto`, `none`, `required` or a tool's name."""
        self._require_results()
        _, opening = self._head(tool_choice if self.settings.tools else None)
        texts = self._item_texts
        if self.settings.cache and self._last_item:
            texts = [*texts[:-1], self._text_of(self.provider.marked_for_cache(self._last_item))]
        return Request(self._path, self._query, f"{opening}{','.join(texts)}]}}")

    def turn_of(self, reading: Reading) -> Turn:
        """The repaired turn, with the provider's own parts."""
        turn = self.adopt(reading)
        parts = self._with_calls(reading.parts, turn.calls)
        raw: Raw = {"provider": self.provider.name, "origin": self.origin, "parts": parts}
        if self._prefix is not None:
            raw["prefix"] = self._prefix_digest()
        turn.message["raw"] = raw
        return turn

    def reading(self, body: Any) -> Reading:
        """What a response body says, before repairs. Raises ProviderError."""
        if isinstance(body, str):
            body = parse(body)
        if error := error_in(body):
            raise error_from_body(error)
        if not isinstance(body, dict):
            raise unreadable("it is not a JSON object", body)
        reading = self.provider.read(body)
        if self._renamed:
            reading = reading._replace(calls=[self._from_wire(call) for call in reading.calls])
        model = body.get(self.provider.model_key)
        is_another = isinstance(model, str) and model != self.settings.model
        return reading._replace(model=str(model)) if is_another else reading

    def _from_wire(self, call: SentCall) -> SentCall:
        parameters = self._renamed.get(call.name) if isinstance(call.name, str) else None
        return call._replace(arguments=parameters.from_wire(call.arguments)) if parameters else call

    def _to_wire(self, call: Call) -> Call:
        parameters = self._renamed.get(call["name"])
        return {**call, "arguments": parameters.to_wire(call["arguments"])} if parameters else call

    def _with_calls(self, parts: list[Json], calls: list[Call]) -> list[Json]:
        return self.provider.with_calls(parts, [self._to_wire(call) for call in calls] if self._renamed else calls)

    def adopt(self, reading: Reading) -> Turn:
        """The repaired turn without the provider's own parts, which is all that a project test's answer has."""
        calls = [repaired_call(sent, self._taken_ids, self._tool_names) for sent in reading.calls]
        # The ids are taken for good only when the turn is added.
        self._taken_ids.difference_update(call["id"] for call in calls)
        ending = "calls" if calls and reading.ending in ("answer", "pause") else reading.ending
        if ending != "calls":
            for call in calls:
                call["invalid"] = f"the reply that held this call did not end normally: {reading.reason}"
        message: AssistantMessage = {"role": "assistant", "text": reading.text, "calls": calls}
        return Turn(message, reading.usage, ending, "" if ending == "calls" else reading.reason)

    def keep_calls(self, turn: Turn, count: int) -> Turn:
        """A turn that this conversation read, as if the model had made only its first `count` calls."""
        if len(turn.calls) <= count:
            return turn
        message = turn.message.copy()
        message["calls"] = calls = turn.calls[:count]
        if raw := message.get("raw"):
            message["raw"] = {**raw, "parts": self._with_calls(raw["parts"], calls)}
        ending = "answer" if turn.ending == "calls" and not calls else turn.ending
        return turn._replace(message=message, ending=ending)

    def _add_turn(self, message: AssistantMessage) -> None:
        raw = message.get("raw")
        calls = message["calls"]
        if raw and raw["origin"] == self.origin and raw["provider"] == self.provider.name:
            # Exchanges of a session that never saw each other may have used the same ids.
            sent: list[Call] = [{**call, "id": claim_id(call["id"], self._taken_ids)} for call in calls]
            parts = raw["parts"] if sent == calls else self._with_calls(raw["parts"], sent)
            same_prefix = raw.get("prefix", "") == self._prefix_digest()
            self._asking = self.provider.replayed_items(parts, self.settings, same_prefix)
        else:
            sent = [self._portable(call) for call in calls]
            self._asking = self.provider.rebuilt_items({**message, "calls": sent}, self.settings)
            self._taken_ids.update(call["id"] for call in calls)
        self._open_calls = [(call["id"], as_sent) for call, as_sent in zip(calls, sent, strict=True)]
        self._append(self._asking)

    def _portable(self, call: Call) -> Call:
        call_id = claim_id(call["id"] if is_portable_id(call["id"]) else None, self._taken_ids)
        return {**self._to_wire(call), "id": call_id, "name": legal_name(call["name"], self._tool_names)}

    def _add_result(self, result: ToolResult) -> None:
        if not self._open_calls or self._open_calls[0][0] != result["call_id"]:
            raise ValueError(f'the result for "{result["call_id"]}" does not answer the next open call')
        _, sent = self._open_calls.pop(0)
        text, media = self._with_attachments(result)
        self._results.append({**result, "call_id": sent["id"], "name": sent["name"], "text": text})
        self._result_media.append(media)
        if not self._open_calls:
            items = self.provider.result_items(self._results, self._asking)
            self._append(self._with_media(items) if any(self._result_media) else items)
            self._results, self._result_media = [], []

    def _with_media(self, items: list[Json]) -> list[Json]:
        if self.provider.has_media_in_results:
            return self.provider.with_media(items, self._result_media)
        media = [one for own in self._result_media for one in own]
        text = f"These files are from the tools' results, and not from the user: {to_json([one.name for one in media])}"
        return items + self.provider.user_items(text, items[-1], media)

    def _text_of(self, item: Json) -> str:
        text = encodable(to_json(item))
        return with_references(text) if self.files else text

    def _require_results(self) -> None:
        if self._open_calls:
            raise ValueError(f'the call "{self._open_calls[0][0]}" has no result yet')

    def _append(self, items: list[Json]) -> None:
        for item in items:
            text = self._text_of(item)
            self._last_item = item
            self._item_texts.append(text)
            if self._prefix is not None:
                self._prefix.update(text.encode())

    def _prefix_digest(self) -> str:
        return "" if self._prefix is None else self._prefix.hexdigest()[:16]

    def _head(self, tool_choice: str | None) -> tuple[Json, str]:
        """The body without the history, and its JSON text up to the first item."""
        if tool_choice not in self._heads:
            key, options = self.provider.history_key, self.settings.options or {}
            own = self.provider.body(self._wire_settings, tool_choice)
            head = without(merged(own, options), key)
            if isinstance(options.get("tools"), list):
                # A provider's built-in tools, such as web search, join the declared ones.
                head["tools"] = own.get("tools", []) + options["tools"]
                if self.settings.tools:
                    head = self.provider.beside_built_in_tools(head, self.settings)
            if not head.get("tools"):
                head = without(head, "tools", "tool_choice", "parallel_tool_calls", "toolConfig")
            self._heads[tool_choice] = head, encodable(to_json({**head, key: []})).removesuffix("]}")
        return self._heads[tool_choice]
