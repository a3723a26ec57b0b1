"""Model calls that `http` steps make, as project tests see them. They may be on a plain `http` connection."""

import re
from itertools import takewhile

from engine import Value, as_text

REPLY_KEYS = {"text", "calls"}
_ONLY_FOR_MODELS = re.compile(r"(/chat/completions|[gG]enerateContent)$")


def is_model_call(path: str, sent: dict[str, Value]) -> bool:
    return bool(_ONLY_FOR_MODELS.search(path)) or (path.endswith(("/messages", "/responses")) and "model" in sent)


def tool_results(sent: dict[str, Value]) -> list[Value]:
    """The results that a Chat Completions request carries for the model's latest calls."""
    messages = sent["messages"] if isinstance(sent.get("messages"), list) else []
    latest = takewhile(lambda message: isinstance(message, dict) and message.get("role") == "tool", reversed(messages))
    return [message.get("content") for message in latest][::-1]


def completion(sent: dict[str, Value], reply: dict[str, Value]) -> dict[str, Value]:
    """The Chat Completions response for an answer with `text` or `calls`. Raises ValueError."""
    for key in reply.keys() - REPLY_KEYS:
        raise ValueError(f'has "{key}" beside "text" or "calls"; give the whole response as "json" instead')
    calls = calls_of(reply)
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


def calls_of(reply: dict[str, Value]) -> list[dict[str, Value]]:
    """The `calls` of a test's answer. Raises ValueError."""
    calls, keys = reply.get("calls", []), {"id", "name", "arguments"}
    if isinstance(calls, list) and all(isinstance(one, dict) and "name" in one and one.keys() <= keys for one in calls):
        return calls
    raise ValueError('takes as "calls" a list such as [{name: look_up, arguments: {key: a}}]')
