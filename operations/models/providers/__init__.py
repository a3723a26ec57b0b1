"""What each model provider expects and sends, as pure functions of data. Nothing here does I/O.

A round of the tool loop:

    conversation = Conversation(provider("anthropic"), origin, Settings(model, system, tools), history)
    conversation.add(user_message(prompt))
    request = conversation.request()
    turn = conversation.read(body)      # the response body, or what `provider.stream()` assembled
    conversation.add(turn.message)
    conversation.add(tool_result(turn.calls[0], text))
"""

from importlib import import_module

from operations.models.providers.base import (
    CHOICE_KEYWORDS,
    Provider,
    Reading,
    SentCall,
    Settings,
    Tool,
    as_chat_tool,
)
from operations.models.providers.conversation import Conversation
from operations.models.providers.errors import ProviderError, error_from_response
from operations.models.providers.messages import (
    Call,
    Message,
    Turn,
    Usage,
    as_chat_message,
    as_chat_response,
    assistant_message,
    tool_result,
    user_message,
)
from operations.models.providers.repairs import PORTABLE_NAME
from operations.models.providers.shapes import parsed_body

__all__ = [
    "CHOICE_KEYWORDS",
    "PORTABLE_NAME",
    "Call",
    "Conversation",
    "Message",
    "ProviderError",
    "Reading",
    "SentCall",
    "Settings",
    "Tool",
    "Turn",
    "Usage",
    "as_chat_message",
    "as_chat_response",
    "as_chat_tool",
    "assistant_message",
    "error_from_response",
    "parsed_body",
    "provider",
    "tool_result",
    "user_message",
]


def provider(name: str) -> Provider:
    """The adapter for a connection type, imported on first use."""
    adapter: Provider = import_module(f"{__name__}.{name}").PROVIDER
    return adapter
