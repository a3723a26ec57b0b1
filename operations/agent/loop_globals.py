"""The globals of Studio's tool loop, in the shape of Chat Completions whatever the provider."""

from engine import StepContext, to_json
from operations.agent.loop import Loop
from operations.models.providers.base import as_chat_tool
from operations.models.providers.conversation import Conversation
from operations.models.providers.messages import Usage, as_chat_message, as_chat_response

LOOP_GLOBALS = (
    "InAndOut",
    "non_tool_messages_json",
    "tools_messages",
    "tools_resp",
    "call_llm_again",
    "loop_count",
    "final_response",
    "usage",
)


def set_loop_globals(
    conversation: Conversation, opening: int, loop: Loop, answer: str | None, usage: Usage, step: StepContext
) -> None:
    """`opening` counts the messages up to the prompt. `answer` is None if the step has failed."""
    settings, history = conversation.settings, conversation.history
    system = [{"role": "system", "content": settings.system}] if settings.system else []
    base = to_json([*system, *map(as_chat_message, history[:opening])])
    exchanged = history[opening:] if answer is None else history[opening:-1]
    rounds = to_json([as_chat_message(message) for message in exchanged]) if exchanged else ""
    messages = f"{base[:-1]},{rounds[1:]}" if rounds else base
    tools = f',"tools":{to_json([as_chat_tool(tool) for tool in settings.tools])}' if settings.tools else ""
    values = (
        f'{{"model":{to_json(settings.model)},"messages":{messages}{tools}}}',
        base,
        rounds,
        to_json(as_chat_response(loop.asking)) if loop.asking else "",
        loop.is_unfinished,
        loop.rounds,
        answer or "",
        usage._asdict(),
    )
    for name, value in zip(LOOP_GLOBALS, values, strict=True):
        step.globals.set(name, value)
