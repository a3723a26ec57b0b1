"""The globals of Studio's tool loop, in the shape of Chat Completions whatever the provider."""

from engine import Value, to_json
from operations.models.providers.base import as_chat_tool
from operations.models.providers.conversation import Conversation
from operations.models.providers.messages import Turn, as_chat_message, as_chat_response

# `studiolo chat` puts its session's key here. It is a global because `handed_down` does not survive a resume.
CHAT_SESSION = "studiolo.chat.session"
# `serve` puts what a chat client has sent here, and `evals --compare` the model to ask.
CHAT_REQUEST = "studiolo.chat.request"
OTHER_MODEL = "studiolo.model"
FUNCTION_RESP = "function_resp"
CALL_GLOBALS = ("function_name", "function_arguments", "tool_call_id", FUNCTION_RESP)
_TRANSCRIPT = ("InAndOut", "non_tool_messages_json", "tools_messages", "tools_resp")
LOOP_GLOBALS = (*_TRANSCRIPT, "call_llm_again", "loop_count", "final_response", "usage")


def transcript(conversation: Conversation, opening: int, asking: Turn | None, *, is_answered: bool) -> list[Value]:
    """The values of the globals in _TRANSCRIPT. `opening` counts the messages up to the prompt."""
    settings, history = conversation.settings, conversation.history
    system = [{"role": "system", "content": settings.system}] if settings.system else []
    base = to_json([*system, *map(as_chat_message, history[:opening])])
    exchanged = history[opening:-1] if is_answered else history[opening:]
    rounds = to_json([as_chat_message(message) for message in exchanged]) if exchanged else ""
    messages = f"{base[:-1]},{rounds[1:]}" if rounds else base
    tools = f',"tools":{to_json([as_chat_tool(tool) for tool in settings.tools])}' if settings.tools else ""
    request = f'{{"model":{to_json(settings.model)},"messages":{messages}{tools}}}'
    return [request, base, rounds, to_json(as_chat_response(asking)) if asking else ""]
