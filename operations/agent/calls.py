"""Runs the calls of one turn. Each gets exactly one result, whatever becomes of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

from engine import StepContext, StepError, Value, as_text, from_json, shown, to_json
from operations.agent.attachments import files_in, tool_attachments
from operations.agent.budget import Budget
from operations.agent.loop_globals import CALL_GLOBALS, CHAT_REQUEST, CHAT_SESSION, LOOP_GLOBALS
from operations.agent.tools import OfferedTool, OperationTool
from operations.models.providers.messages import Attachment, Call

_MOST_AT_ONCE = 32
_NO_BLOCK = nullcontext()
# The operation's own row shows more of its result, and the next request has all of it.
_LOGGED_CHARS = 160
# Chat Completions and Responses have no flag for a failed call, so the text says it.
_ERROR = "Error: "
_WAS_MADE = "The call was made and has taken effect, so do not repeat it. What it gave is not known."


class Result(NamedTuple):
    """`text` is what the model reads, and `value` what the tool gave. A `final` tool's is the agent's answer."""

    call: Call
    text: str
    is_error: bool
    value: Value = None
    is_final: bool = False
    attachments: list[Attachment] | None = None


def failure(call: Call, message: str) -> Result:
    return Result(call, _ERROR + message, True)


class Dispatcher:
    """Runs tool calls. What a call sets in LOOP_GLOBALS is dropped, and it cannot see those of a chat."""

    def __init__(self, tools: Mapping[str, OfferedTool], step: StepContext, max_result_chars: int) -> None:
        self.has_run_a_tool = False
        self.tools = tools
        self.max_result_chars = max_result_chars
        # Gives other tools for a call in which a fork has given new values. See `run_agent`.
        self.new_tools: Callable[[StepContext], Mapping[str, OfferedTool] | None] | None = None
        self._step = step
        self._may_be_edited = any(one.approval and one.approval.editable for one in step.project.operations.values())
        self._hidden = [name for name in (CHAT_SESSION, CHAT_REQUEST) if step.globals.has(name)]
        # In a session, gives the block for a call. See `History.calling`.
        self.in_session: Callable[[Value, StepContext], AbstractContextManager[None]] | None = None

    def run(self, calls: list[Call], budget: Budget) -> list[Result]:
        # An older release refused the arguments that are mended today, and a replay of its run must refuse them too.
        handed_down, may_mend = budget.for_tools(), not self._step.took_older_outcome
        run = self._run_editable if self._may_be_edited else self._run
        tasks = [partial(run, call, handed_down, may_mend) for call in calls]
        at_once = 1 if self._depend(calls) else _MOST_AT_ONCE
        outcomes = self._step.branches(tasks, at_once, fail=False, advice='write "parallel_tool_calls: false"')
        return [
            failure(call, self._for_model(outcome.error.message)) if outcome.error else outcome.value
            for call, outcome in zip(calls, outcomes, strict=True)
        ]

    def skip(self, calls: list[Call], reason: str) -> None:
        """Logs calls that the model asked for, and that do not run."""
        for call in calls:
            arguments = self._step.output.preview(from_json(call["arguments"]))
            with self._step.section(f"call {call['name']}", not_run=call["name"], arguments=arguments, reason=reason):
                pass

    def _depend(self, calls: list[Call]) -> bool:
        """Whether a call reads a global that an earlier one changes."""
        if len(calls) < 2:
            return False
        tools = [self.tools.get(call["name"]) for call in calls]
        operations = [tool.operation_name for tool in tools if isinstance(tool, OperationTool)]
        return bool(self._step.passes.carried(operations, [*LOOP_GLOBALS, *CALL_GLOBALS]))

    def _run(self, call: Call, handed_down: Mapping[str, object], may_mend: bool, step: StepContext) -> Result:
        name, arguments = call["name"], from_json(call["arguments"])
        with step.section(f"tool {name}", role="tool", tool=name, arguments=step.output.preview(arguments)) as added:
            tool, meant = self._tool_for(call, step), call
            faults = tool.faults(arguments)
            if (faults or tool.is_loosened) and may_mend:
                arguments = tool.mended(arguments)
                faults, meant = tool.faults(arguments), {**call, "arguments": to_json(arguments)}
            if faults:
                raise StepError(f"{name} did not run, because its arguments are wrong: {'; '.join(faults)}")
            self.has_run_a_tool = True
            step.globals.keep_to_itself(LOOP_GLOBALS, self._hidden)
            identity = [tool.source, arguments]
            with step.passes.calling(identity), self.in_session(identity, step) if self.in_session else _NO_BLOCK:
                if tool.timeout is None:
                    value = tool.run(meant, arguments, step, handed_down)
                else:
                    with step.waits.time_limit(tool.timeout, f'the timeout of the tool "{name}"'):
                        value = tool.run(meant, arguments, step, handed_down)
            text = self._for_model(as_text(shown(value, step.limits.value_size)))
            if step.take_gap():
                text = f"{_WAS_MADE} {text}".rstrip()
            added["result"] = step.output.shortened(text, _LOGGED_CHARS)
        files = [] if isinstance(value, str) else list(files_in(value))
        attachments = tool_attachments(files, self.max_result_chars, step) if files else None
        return Result(call, text, False, value, tool.final, attachments)

    def _run_editable(self, call: Call, handed_down: Mapping[str, object], may_mend: bool, step: StepContext) -> Result:
        """The model is told what really ran, if an approver has changed the inputs of an operation."""
        edits, tool = list[str](), self.tools.get(call["name"])

        def on_edit(operation: str, changes: dict[str, Value], variables: Any) -> None:
            edits.append(f'A person changed the inputs of "{operation}" before it ran: {to_json(shown(changes))}.')
            if (
                isinstance(tool, OperationTool)
                and operation == tool.operation_name
                and variables.has("function_arguments")
            ):
                arguments, changed = from_json(variables.get("function_arguments")), set(map(str.lower, changes))
                kept = {name: value for name, value in arguments.items() if name.lower() not in changed}
                variables.set("function_arguments", to_json(shown(kept | changes)))

        try:
            result = self._run(call, {**handed_down, "on_edit": on_edit}, may_mend, step)
        except StepError as error:
            error.message = " ".join([*sorted(edits), error.message])
            raise
        return result._replace(text=" ".join([*step.output.mask(sorted(edits)), result.text])) if edits else result

    def _tool_for(self, call: Call, step: StepContext) -> OfferedTool:
        """Raises StepError, in words for the model, unless the call is well formed and its tool exists."""
        name, tools = call["name"], (self.new_tools and self.new_tools(step)) or self.tools
        if "invalid" in call:
            raise StepError(call["invalid"])
        if name not in tools:
            raise StepError(f'there is no tool named "{name}"; the tools are: {", ".join(tools) or "(none)"}')
        return tools[name]

    def _for_model(self, text: str) -> str:
        """A provider is outside the run, so it gets no secret that a service has echoed."""
        limit = self.max_result_chars
        if len(text) > limit:
            text = f"{self._step.cut(text, limit)}\n[Cut from {len(text):,} characters (max_result_chars).]"
        return self._step.output.mask(text)  # type: ignore[no-any-return]
