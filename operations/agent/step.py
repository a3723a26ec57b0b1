"""The step `agent`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from engine import StepContext, StepError, StepKind, Value, as_text
from operations.agent.budget import Budget
from operations.agent.calls import Dispatcher
from operations.agent.checks import check_agent, unknown_choice
from operations.agent.loop import Loop
from operations.agent.loop_globals import CALL_GLOBALS, CHAT_SESSION, LOOP_GLOBALS, transcript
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
    chat_session = as_text(step.globals.keep(CHAT_SESSION))
    session, sessions = step.render(settings.session) or chat_session, step.memory(f"session:{step.operation}")
    kept = step.render(settings.history)
    exchanges = [exchange["messages"] for exchange in sessions.read(session, kept)] if session and kept else []
    history: list[Message] = [message for exchange in exchanges for message in exchange]
    history.append(user_message(step.render(settings.prompt)))

    budget = Budget(_token_limit(settings, step), step)
    request_settings = _request_settings(settings, tools, step, in_chat=bool(chat_session))
    model = Model(settings, request_settings, history, budget, step, exchanges)
    dispatcher = Dispatcher(tools, step, step.render(settings.max_result_chars))
    loop, answer = Loop(settings, model, dispatcher, budget, step), None

    def read_again(step: StepContext) -> bool:
        """A fork or a resume has given new values in the middle of the conversation."""
        nonlocal session
        dispatcher.tools = offered_tools(settings, step)
        dispatcher.max_result_chars = step.render(settings.max_result_chars)
        session = step.render(settings.session) or chat_session
        budget.set_limit(_token_limit(settings, step), step)
        loop.read_limits(settings, step)
        so_far = model.conversation.history.copy()
        so_far[len(history) - 1] = user_message(step.render(settings.prompt))
        model.change(settings, _request_settings(settings, dispatcher.tools, step, in_chat=bool(chat_session)), so_far)
        return True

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
        values = transcript(model.conversation, len(history), loop.asking, is_answered=answer is not None)
        values += [loop.is_unfinished, loop.rounds, answer.text if answer else "", budget.usage._asdict()]
        for name, value in zip(LOOP_GLOBALS, values, strict=True):
            step.globals.set(name, value)
    if session:
        exchange = model.conversation.history[len(history) - 1 :]
        if loop.reminder_messages:
            exchange = [message for message in exchange if not any(message is one for one in loop.reminder_messages)]
        sessions.append(session, {"messages": exchange}, content=exchange[0])
    return answer.value


def _token_limit(settings: AgentSettings, step: StepContext) -> int | None:
    return step.render(settings.max_total_tokens) if settings.max_total_tokens else None


def _request_settings(
    settings: AgentSettings, tools: Mapping[str, OfferedTool], step: StepContext, *, in_chat: bool
) -> Settings:
    streams_for_chat = in_chat and settings.output is None and "stream" not in settings.model_fields_set
    return Settings(
        model=step.render(settings.model),
        system=step.render(settings.system),
        tools=[tool.declaration for tool in tools.values()],
        parallel_tool_calls=step.render(settings.parallel_tool_calls) if settings.parallel_tool_calls else None,
        output=settings.output.schema if settings.output else None,
        stream=streams_for_chat or step.render(settings.stream),
        options=step.render(settings.options),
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
