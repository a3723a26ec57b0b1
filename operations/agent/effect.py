"""A model call as an effect, and how project tests write it: in the same way for every provider.

An outcome is the response: `status` and `body`, with `headers` if it failed. A test's answer has `reply` instead.
"""

from __future__ import annotations

from contextlib import suppress

from engine import EffectKind, Value, as_text, from_json, is_number, suggest, to_json
from operations.agent.costs import totals_of
from operations.http.model_calls import calls_of
from operations.models.overflow import FULL_CONTEXT, filled_context
from operations.models.providers.base import Reading, SentCall
from operations.models.providers.conversation import Conversation
from operations.models.providers.errors import ProviderError
from operations.models.providers.messages import Message, Usage

_REPLY_KEYS = ("text", "calls", "usage", "estimated", "cost", "ending", "reason")
_CACHE_COUNTS = ("cached_tokens", "cache_write_tokens")
_FAILURE_KEYS = ("status", "headers", "body")
_ENDINGS = ("cut_off", "refused", "pause", "continued", "bad_generation")
_RETRY_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry")
KEPT_HEADERS = (*_RETRY_HEADERS, "date", "location", "request-id", "x-request-id")


class ModelCall(EffectKind):
    """The call that a conversation makes next."""

    is_evaluated = True

    def __init__(self, conversation: Conversation) -> None:
        super().__init__("model")
        self._conversation = conversation
        self._length = len(conversation.history)
        self.has_old_answer = False

    def takes_old_answer(self, request: Value) -> bool:
        self.has_old_answer = True
        return True

    def summary(self, request: Value) -> str:
        return f"the model {self._conversation.settings.model} at {request['url'].partition('?')[0]}"

    def target(self, request: Value) -> Value:
        return request["url"].partition("?")[0]

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The messages since the model's last turn. An error's wording is left out, because it may name a host."""
        settings, news = self._conversation.settings, self._new_messages()
        results = [{"error": True} if one["is_error"] else one["text"] for one in news if one["role"] == "tool"]
        if results:
            return {"results": results}
        if not prompts:
            return {"tools": [tool.name for tool in settings.tools]}
        return {
            "model": settings.model,
            "system": settings.system,
            "prompt": "\n".join(message["text"] for message in news),
            "tools": [tool._asdict() for tool in settings.tools],
        }

    def background(self, request: Value) -> dict[str, Value]:
        earlier = self._conversation.history[: self._length - len(self._new_messages())]
        return {"history": [one["text"] for one in earlier if one["role"] != "tool" and one["text"]]}

    def _new_messages(self) -> list[Message]:
        history, start = self._conversation.history, self._length
        while start and history[start - 1]["role"] != "assistant":
            start -= 1
        return history[start : self._length]

    def to_answer(self, request: Value, outcome: Value) -> Value:
        if "reply" in outcome:
            return outcome["reply"]
        if outcome["status"] < 300:
            with suppress(ProviderError):
                reading = self._conversation.reading(outcome["body"])
                if filled_context(reading, outcome["body"], self._conversation.settings):
                    # A test's answer has no body from which `filled_context` could tell this again.
                    reading = reading._replace(reason=FULL_CONTEXT)
                reply = _as_reply(reading) | ({"cost": outcome["cost"]} if "cost" in outcome else {})
                return reply | {"usage": outcome["estimate"], "estimated": True} if "estimate" in outcome else reply
        headers = {name: value for name, value in outcome.get("headers", {}).items() if name in _RETRY_HEADERS}
        return {"status": outcome["status"], **({"headers": headers} if headers else {}), "body": outcome["body"]}

    def from_answer(self, request: Value, answer: Value) -> Value:
        if isinstance(answer, str):
            answer = {"text": answer}
        if not isinstance(answer, dict) or not answer:
            raise ValueError('should be a mapping with "text", "calls" or, for a failure, "status"')
        keys = _FAILURE_KEYS if "status" in answer else _REPLY_KEYS
        for key in answer.keys() - keys:
            raise ValueError(f'has the unknown key "{key}"{suggest(key, keys)}')
        if "status" not in answer:
            usage = reading_of(answer).usage
            if not (answer.get("cost") is None or is_number(answer["cost"])):
                raise ValueError('takes dollars as "cost"')
            cost = {"cost": answer["cost"] and float(answer["cost"])} if "cost" in answer else {}
            return {"reply": answer} | cost | ({"estimate": usage._asdict()} if answer.get("estimated") else {})
        headers = answer.get("headers", {})
        if type(answer["status"]) is not int or not isinstance(headers, dict):
            raise ValueError('takes a number as "status" and a mapping as "headers"')
        headers = {name.lower(): as_text(value) for name, value in headers.items()}
        return {"status": answer["status"], "headers": headers, "body": as_text(answer.get("body"))}


def reading_of(reply: dict[str, Value]) -> Reading:
    """Raises ValueError if the reply has the wrong shape."""
    calls, usage, ending = calls_of(reply), reply.get("usage", {}), reply.get("ending", "answer")
    if not isinstance(usage, dict) or not all(
        key in (*Usage._fields, *_CACHE_COUNTS) and type(usage[key]) is int for key in usage
    ):
        raise ValueError('takes as "usage" whole numbers, such as {input_tokens: 100, output_tokens: 10}')
    if "ending" in reply and ending not in _ENDINGS:
        raise ValueError(f'takes as "ending" one of: {", ".join(_ENDINGS)}')
    sent = [SentCall(call.get("id"), call["name"], call.get("arguments")) for call in calls]
    counts, cached = (
        (usage.get(name, 0) for name in Usage._fields),
        {name: usage.get(name, 0) for name in _CACHE_COUNTS},
    )
    return Reading(as_text(reply.get("text")), sent, [], Usage(*counts), ending, as_text(reply.get("reason")), **cached)


def _as_reply(reading: Reading) -> dict[str, Value]:
    reply: dict[str, Value] = {"text": reading.text} if reading.text or not reading.calls else {}
    if reading.calls:
        reply["calls"] = [
            {**({"id": call.id} if call.id else {}), "name": call.name, "arguments": _as_data(call.arguments)}
            for call in reading.calls
        ]
    if reading.ending != "answer":
        reply |= {"ending": reading.ending, "reason": reading.reason}
    return reply | {"usage": totals_of(reading)}


def _as_data(arguments: Value) -> Value:
    """Text stays text unless data gives the same text back, since a tool can read `$function_arguments`."""
    with suppress(ValueError):
        if isinstance(arguments, str) and isinstance(data := from_json(arguments), dict) and to_json(data) == arguments:
            return data
    return arguments
