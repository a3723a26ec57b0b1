"""A model call that an `http` step makes, as project tests see it."""

from contextlib import suppress

from engine import Value, as_text, from_json
from operations.http.exchange import HttpExchange
from operations.http.transport import Response

_REPLY_KEYS = {"text", "calls"}


class ModelExchange(HttpExchange):
    """Besides a whole response, an answer may be `text` or `calls`, which become one in Chat Completions' shape."""

    example: Value = {"text": "What the model says."}  # noqa: RUF012

    def compared(self, request: Value, *, prompts: bool) -> Value:
        """The body is the prompt, whose wording changes too often to fail a test by default."""
        parts = super().compared(request, prompts=prompts)
        return parts if prompts else {"method": parts["method"], "path": parts["path"]}

    def from_answer(self, request: Value, answer: Value) -> Response:
        answer = {"text": answer} if isinstance(answer, str) else answer
        if not isinstance(answer, dict) or not answer.keys() & _REPLY_KEYS:
            return super().from_answer(request, answer)
        for key in answer.keys() - _REPLY_KEYS:
            raise ValueError(f'has "{key}" beside "text" or "calls"; give the whole response as "json" instead')
        if "/chat/completions" not in request["url"]:
            raise ValueError('takes "text" and "calls" only for /chat/completions; give the response as "json"')
        return super().from_answer(request, {"json": _completion(_sent(request), answer)})


def _sent(request: Value) -> dict[str, Value]:
    with suppress(ValueError):
        if isinstance(body := from_json(as_text(request["body"])), dict):
            return body
    return {}


def _completion(sent: dict[str, Value], reply: dict[str, Value]) -> dict[str, Value]:
    calls = reply.get("calls", [])
    if not isinstance(calls, list) or not all(_is_call(call) for call in calls):
        raise ValueError('takes as "calls" a list such as [{name: look_up, arguments: {key: a}}]')
    # The conversation grows with each turn, so its length keeps the ids apart.
    turn = len(sent["messages"]) if isinstance(sent.get("messages"), list) else 0
    message: dict[str, Value] = {"role": "assistant", "content": as_text(reply["text"]) if "text" in reply else None}
    if calls:
        message["tool_calls"] = [
            {
                "id": call.get("id", f"call_{turn}_{number}"),
                "type": "function",
                "function": {"name": call["name"], "arguments": as_text(call.get("arguments", {}))},
            }
            for number, call in enumerate(calls, 1)
        ]
    return {
        "id": f"chatcmpl-{turn}",
        "object": "chat.completion",
        "model": sent.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def _is_call(call: Value) -> bool:
    return isinstance(call, dict) and "name" in call and call.keys() <= {"id", "name", "arguments"}


MODEL_EXCHANGE = ModelExchange("http")
