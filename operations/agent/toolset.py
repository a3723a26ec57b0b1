"""Collects the tools that one run of an `agent` step offers to its model."""

from collections.abc import Iterator
from typing import Any

from engine import StepContext, StepError, Template, describe, suggest
from operations.agent.settings import AgentSettings, ApiEntry, McpEntry, OperationEntry, SearchEntry
from operations.agent.tools import OfferedTool, OperationTool, clash
from operations.models.providers.base import Tool


def offered_tools(settings: AgentSettings, step: StepContext) -> dict[str, OfferedTool]:
    """The tools, by the names that the model uses."""
    offered: list[OfferedTool] = []
    tools: dict[str, OfferedTool] = {}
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


def _clash_of(first: OfferedTool, second: OfferedTool) -> StepError:
    return StepError(clash(first.declaration.name, first.source, second.source), retryable=False)


def _each_tool(settings: AgentSettings, step: StepContext) -> Iterator[OfferedTool]:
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
        elif isinstance(entry, ApiEntry):
            from operations.agent.api_tools import api_tools

            yield from api_tools(entry, step)
        elif isinstance(entry, SearchEntry):
            from operations.agent.search_tool import SearchTool

            yield SearchTool(entry, step)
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
        elif name not in step.project.operations:
            message = f'unknown operation "{name}" in "tools"{suggest(name, step.project.operations)}'
        else:
            continue
        raise StepError(message, position=template.position, retryable=False)
    return names


def _operation_tool(place: int, entry: OperationEntry, settings: AgentSettings, step: StepContext) -> OperationTool:
    key = (place, entry.operation)
    if (declaration := settings.declarations.get(key)) is None:
        operation = step.project.operations[entry.operation]
        schema = operation.input_schema(without=entry.with_)
        declaration = settings.declarations[key] = Tool(entry.tool_name, (operation.description or "").strip(), schema)
    return OperationTool(entry, declaration, step)
