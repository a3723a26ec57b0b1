"""The step `agent`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from engine import StepContext, StepError, StepKind, Value
from operations.agent.attachments import given_attachments
from operations.agent.budget import Budget
from operations.agent.calls import Dispatcher
from operations.agent.checks import check_agent, unknown_choice
from operations.agent.history import History
from operations.agent.loop import Loop
from operations.agent.loop_globals import CALL_GLOBALS, LOOP_GLOBALS, OTHER_MODEL, transcript
from operations.agent.model import Model
from operations.agent.settings import AgentSettings
from operations.agent.tools import OfferedTool, OperationTool
from operations.agent.toolset import offered_tools
from operations.models.providers.base import CHOICE_KEYWORDS, Settings
from operations.models.providers.messages import Message, user_message


def run_agent(settings: AgentSettings, step: StepContext) -> Value:
    """Asks a model, runs the tools that it calls, and goes on until it answers. Gives the answer.

    When it ends it sets `$usage` and the globals of Studio's tool loop: `InAndOut`, `non_tool_messages_json`,
    `tools_messages`, `tools_resp`, `call_llm_again`, `loop_count` and `final_response`.
    """
    watch = step.watch_values()
    tools = offered_tools(settings, step)
    tool_choice = _tool_choice(step.render(settings.tool_choice), tools)
    history = History(settings, step)
    if history.request:
        history.take_from_client(step.connection(settings.connection).media_types, str(settings.connection))
    messages: list[Message] = [message for exchange in history.exchanges for message in exchange]
    start = len(messages)
    messages.append(_prompt(settings, history, step))

    budget = Budget(settings, step)
    model = Model(
        settings, _request_settings(settings, tools, history, step), messages, budget, step, history.exchanges
    )
    model.answers_client = _answers_client(settings, history, step)
    dispatcher = Dispatcher(tools, step, step.render(settings.max_result_chars))
    loop, answer = Loop(settings, model, dispatcher, budget, step), None

    def exchange() -> list[Message]:
        own = model.conversation.history[start:]
        return [message for message in own if not any(message is one for one in loop.reminder_messages)]

    def read_again(step: StepContext) -> bool:
        """A fork or a resume has given new values in the middle of the conversation."""
        dispatcher.tools = offered_tools(settings, step)
        dispatcher.max_result_chars = step.render(settings.max_result_chars)
        history.key = history.key_of(settings, step)
        budget.read_limits(settings, step)
        loop.read_limits(settings, step)
        so_far = model.conversation.history.copy()
        so_far[start] = _prompt(settings, history, step)
        model.change(settings, _request_settings(settings, dispatcher.tools, history, step), so_far)
        return True

    if history.key:
        dispatcher.in_session = lambda call, branch: history.calling(call, exchange, branch)
    if watch:
        model.renew = partial(watch, step, read_again)
        dispatcher.new_tools = lambda call: watch(call, partial(offered_tools, settings))
    try:
        answer = loop.run(tool_choice)
    except StepError as error:
        # The step's own `retry` would begin anew, and so run the tools again.
        error.retryable &= step.idempotent or not dispatcher.has_run_a_tool
        raise
    finally:
        values = transcript(model.conversation, start + 1, loop.asking, is_answered=answer is not None)
        values += [loop.is_unfinished, loop.rounds, answer.text if answer else "", budget.as_global()]
        for name, value in zip(LOOP_GLOBALS, values, strict=True):
            step.globals.set(name, value)
    if history.key:
        history.add(exchange())
    return answer.value


def _prompt(settings: AgentSettings, history: History, step: StepContext) -> Message:
    text = step.render(settings.prompt)
    if not (settings.attachments or history.request):
        return user_message(text)
    given = [step.render(settings.attachments) if settings.attachments else None, history.request.get("files")]
    name = str(settings.connection)
    return user_message(text, given_attachments(given, step.connection(name).media_types, name, step))


def _answers_client(settings: AgentSettings, history: History, step: StepContext) -> bool:
    """Whether a chat client gets the text as it arrives. It must not see what a later step could still change."""
    return bool(history.request.get("stream")) and settings.output is None and step.output.is_result


def _request_settings(
    settings: AgentSettings, tools: Mapping[str, OfferedTool], history: History, step: StepContext
) -> Settings:
    streams_for_chat = history.chat_session and settings.output is None and "stream" not in settings.model_fields_set
    return Settings(
        model=step.globals.keep(OTHER_MODEL) or step.render(settings.model),
        system=step.render(settings.system),
        tools=[tool.declaration for tool in tools.values()],
        parallel_tool_calls=step.render(settings.parallel_tool_calls) if settings.parallel_tool_calls else None,
        output=settings.output.schema if settings.output else None,
        stream=bool(streams_for_chat) or step.render(settings.stream) or _answers_client(settings, history, step),
        options=step.render(settings.options),
        cache=step.render(settings.cache),
    )


def _tool_choice(choice: str, tools: Mapping[str, OfferedTool]) -> str | None:
    if not choice or choice in CHOICE_KEYWORDS or choice in tools:
        return choice or None
    for name, tool in tools.items():
        if isinstance(tool, OperationTool) and tool.operation_name == choice:
            return name
    raise StepError(unknown_choice(choice, [*CHOICE_KEYWORDS, *tools]), retryable=False)


def _session_space(settings: AgentSettings, operation: str) -> str | None:
    return f"session:{operation}" if "session" in settings.model_fields_set else None


AGENT = StepKind(AgentSettings, run_agent, sets=(*LOOP_GLOBALS, *CALL_GLOBALS), check=check_agent, keeps=_session_space)
