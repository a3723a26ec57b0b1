"""What to leave out of a request that is too long for the model's context."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from engine import Value
from operations.models.providers.base import Reading, Settings
from operations.models.providers.messages import Message

FULL_CONTEXT = "model_context_window_exceeded"
_CONTEXT_ENDINGS = (FULL_CONTEXT, "model_length")
# An image or a page takes about as many tokens as this much text.
_IMAGE_CHARS = 5000
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "n_predict")


def exchanges_to_drop(exchanges: Sequence[Sequence[Message]]) -> int:
    """How many of the oldest make up half of the text, so that few attempts are needed. The newest is dropped last."""
    totals = list(accumulate(sum(map(_size, exchange)) for exchange in exchanges))
    return max(1, min(bisect_left(totals, totals[-1] / 2) + 1, len(totals) - 1))


def _size(message: Message) -> int:
    calls = message["calls"] if message["role"] == "assistant" else []
    attachments = message.get("attachments", ()) if message["role"] != "assistant" else ()
    attached = sum(len(one["text"]) if "text" in one else _IMAGE_CHARS for one in attachments)
    return len(message["text"]) + attached + sum(len(call["arguments"]) for call in calls)


def filled_context(reading: Reading, body: Value, settings: Settings) -> bool:
    """Whether a reply was cut off because the request had left it too little room."""
    if reading.reason in _CONTEXT_ENDINGS:
        return True
    # llama.cpp, which is known by its timings, has no other limit unless one is set.
    is_limited = any((settings.options or {}).get(name) for name in _OUTPUT_LIMITS)
    return reading.reason == "length" and isinstance(body, dict) and "timings" in body and not is_limited
