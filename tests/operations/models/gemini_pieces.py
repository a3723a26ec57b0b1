"""A Gemini reply that may be continued by the next."""

from tests.fakes.providers import raw


def piece(text, token=None, stream="false"):
    ending = {"finishReason": "CONTINUATION", "continuationToken": token} if token else {"finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "toolUsePromptTokenCount": 5, "candidatesTokenCount": 1}
    body = {"candidates": [{"content": {"parts": [{"text": text}]}, **ending}], "usageMetadata": usage}
    return raw([body] if stream == "true" else body)
