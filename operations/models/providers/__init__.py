"""What each model provider expects and sends, as pure functions of data. Nothing here does I/O.

A round of the tool loop:

    conversation = Conversation(provider("anthropic"), origin, Settings(model, system, tools), history)
    conversation.add(user_message(prompt))
    request = conversation.request()
    turn = conversation.turn_of(conversation.reading(body))  # A response body, or what `provider.stream()` assembled.
    conversation.add(turn.message)
    conversation.add(tool_result(turn.calls[0], text))
"""

from importlib import import_module

from operations.models.providers.base import Provider


def provider(name: str) -> Provider:
    """The adapter for a connection type, imported on first use."""
    adapter: Provider = import_module(f"{__name__}.{name}").PROVIDER
    return adapter
