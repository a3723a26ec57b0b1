"""The tools that a model is offered."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

from engine import StepContext, StepError, Template, Value, describe, suggest, to_json
from operations.agent.settings import AgentSettings, McpEntry, OperationEntry
from operations.models.providers import Call, Tool

FUNCTION_RESP = "function_resp"
CALL_GLOBALS = ("function_name", "function_arguments", "tool_call_id", FUNCTION_RESP)


class Offered(ABC):
    """A tool in one run of the step. `source` says where it comes from, for messages."""

    # True if the model is shown a looser schema, so that even arguments without a fault may hold a slip.
    is_loosened = False

    def __init__(self, declaration: Tool, source: str, timeout: float | None, *, final: bool = False) -> None:
        self.declaration = declaration
        self.source = source
        self.timeout = timeout
        self.final = final

    @abstractmethod
    def faults(self, arguments: dict[str, Value]) -> list[str]: ...

    @abstractmethod
    def mended(self, arguments: dict[str, Value]) -> dict[str, Value]:
        """See `Schema.mended`."""

    @abstractmethod
    def run(
        self, call: Call, arguments: dict[str, Value], step: StepContext, handed_down: Mapping[str, object]
    ) -> Value:
        """Raises StepError if it fails."""


class OperationTool(Offered):
    def __init__(self, entry: OperationEntry, declaration: Tool, step: StepContext) -> None:
        self.operation_name = str(entry.operation)
        super().__init__(declaration, f'the operation "{self.operation_name}"', entry.timeout, final=entry.final)
        self._operation = step.operations[self.operation_name]
        self._fixed = {name.lower(): step.pass_on(template) for name, template in entry.with_.items()}
        if self._fixed:
            # The model could do nothing about these.
            faults = self._operation.check_inputs(self._fixed)[1]
            if own := [fault for fault in faults if _field_of(fault) in self._fixed]:
                raise StepError(f"the fixed inputs of {self.source} are wrong: {'; '.join(own)}", retryable=False)

    def faults(self, arguments: dict[str, Value]) -> list[str]:
        return self._operation.check_inputs(self._open(arguments) | self._fixed)[1]

    def mended(self, arguments: dict[str, Value]) -> dict[str, Value]:
        inputs = {name.lower(): declared for name, declared in self._operation.inputs.items()}
        return {
            name: inputs[name.lower()].mended(value) if name.lower() in inputs else value
            for name, value in arguments.items()
        }

    def run(
        self, call: Call, arguments: dict[str, Value], step: StepContext, handed_down: Mapping[str, object]
    ) -> Value:
        given = self._open(arguments)
        about_call = {
            "function_name": call["name"],
            "function_arguments": call["arguments"] if len(given) == len(arguments) else to_json(given),
            "tool_call_id": call["id"],
        }
        with step.globals.bound(about_call, unset=(FUNCTION_RESP,)):
            outcome = step.call(self.operation_name, given | self._fixed, from_globals=False, handed_down=handed_down)
            if outcome.error:
                raise outcome.error
            return step.globals.keep(FUNCTION_RESP) if step.globals.has(FUNCTION_RESP) else outcome.value

    def _open(self, arguments: dict[str, Value]) -> dict[str, Value]:
        """The arguments without any that stand for a fixed input."""
        if not self._fixed:
            return arguments
        return {name: value for name, value in arguments.items() if name.lower() not in self._fixed}


def _field_of(fault: str) -> str:
    return fault.partition(":")[0].partition("[")[0].partition(".")[0].lower()


def offered_tools(settings: AgentSettings, step: StepContext) -> dict[str, Offered]:
    """By the names that the model uses."""
    offered: list[Offered] = []
    tools: dict[str, Offered] = {}
    for tool in _each_tool(settings, step):
        offered.append(tool)
        first = tools.setdefault(tool.declaration.name, tool)
        # An older release failed on any clash, and its journal holds what the project did about that.
        if first is not tool and step.older_release_went_on:
            raise _clash_of(first, tool)
    if len(tools) == len(offered):
        return tools
    from operations.agent.mcp_tools import name_apart

    name_apart(offered)
    tools.clear()
    for tool in offered:
        if (first := tools.setdefault(tool.declaration.name, tool)) is not tool:
            raise _clash_of(first, tool)
    return tools


def _clash_of(first: Offered, second: Offered) -> StepError:
    return StepError(clash(first.declaration.name, first.source, second.source), retryable=False)


def clash(name: str, first: str, second: str) -> str:
    advice = 'remove one, or give an operation a "name" or an MCP server a "prefix" under "tools"'
    return f'{first} and {second} would both be the tool "{name}"; {advice}'


def _each_tool(settings: AgentSettings, step: StepContext) -> Iterator[Offered]:
    entries = [tool.written for tool in settings.tools]
    # An operation with an entry of its own is offered on that entry's terms, whatever a template says.
    listed = {entry.operation for entry in entries if isinstance(entry, OperationEntry)}
    for place, entry in enumerate(entries):
        if isinstance(entry, Template):
            for name in _picked(entry, step):
                if name not in listed:
                    listed.add(name)
                    yield _operation_tool(place, OperationEntry.model_construct(operation=name), settings, step)
        elif entry is None or (entry.if_ and not step.holds(entry.if_)):
            continue
        elif isinstance(entry, McpEntry):
            from operations.agent.mcp_tools import server_tools

            yield from server_tools(entry, step)
        else:
            yield _operation_tool(place, entry, settings, step)


def _picked(template: Template[Any], step: StepContext) -> list[str]:
    given = step.render(template)
    names = [name for name in (given if isinstance(given, list) else [given]) if name not in (None, "")]
    for name in names:
        if not isinstance(name, str):
            message = f'a template in "tools" should give names of operations, not {describe(name)}'
        elif name not in step.operations:
            message = f'unknown operation "{name}" in "tools"{suggest(name, step.operations)}'
        else:
            continue
        raise StepError(message, position=template.position, retryable=False)
    return names


def _operation_tool(place: int, entry: OperationEntry, settings: AgentSettings, step: StepContext) -> OperationTool:
    key = (place, entry.operation)
    if (declaration := settings.declarations.get(key)) is None:
        operation = step.operations[entry.operation]
        schema = operation.input_schema(without=entry.with_)
        declaration = settings.declarations[key] = Tool(entry.tool_name, (operation.description or "").strip(), schema)
    return OperationTool(entry, declaration, step)
