"""An MCP server's tools, as a model is offered them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha256

from engine import Schema, StepContext, StepError, Value, from_json, suggest, to_json
from operations.agent.flat_schema import COMBINERS, flattened
from operations.agent.settings import McpEntry
from operations.agent.tools import OfferedTool, clash
from operations.mcp.tools import call_tool, list_tools
from operations.models.providers.base import Tool
from operations.models.providers.messages import Call, Json

_NAME_CHARS = 64
_PROBLEM_CHARS = 300


class McpTool(OfferedTool):
    def __init__(self, entry: McpEntry, listed: Json) -> None:
        """Raises ValueError if its schema cannot be used."""
        self.server, self.own_name = str(entry.mcp), listed["name"]
        self.wanted_name = entry.prefix + self.own_name
        self._needs_approval = entry.approval
        self._read_only = listed["read_only"]
        self._schema, self._shown = _compiled(to_json(listed["schema"]))
        self.is_loosened = self._shown is not self._schema
        declaration = Tool(_portable(self.wanted_name), listed["description"] or "", self._shown.schema)
        super().__init__(declaration, _source(entry, self.own_name), entry.timeout)

    def faults(self, arguments: Json) -> list[str]:
        faults = self._schema.faults(arguments)
        # The flattened schema's faults name the field, while those of an `anyOf` say only that no branch fits.
        return faults and (self._shown.faults(arguments) or faults)

    def mended(self, arguments: Json) -> Json:
        return self._schema.mended(self._shown.mended(arguments))  # type: ignore[no-any-return]

    def run(self, call: Call, arguments: Json, step: StepContext, handed_down: Mapping[str, object]) -> Value:
        if self._needs_approval:
            question = f"Run {self.source} with {to_json(arguments)}?"
            step.ask(question, headline=f"Run {self.source} with these arguments?", fields=arguments)
        return call_tool(step, self.server, self.own_name, arguments, repeatable=bool(self._read_only))


def server_tools(entry: McpEntry, step: StepContext) -> list[McpTool]:
    listed = {tool["name"]: tool for tool in list_tools(step, str(entry.mcp))}
    for name in entry.allow or ():
        if name not in listed:
            message = f'the MCP server "{entry.mcp}" has no tool "{name}"{suggest(name, listed)}'
            raise StepError(message, retryable=False)
    tools = []
    for name in listed if entry.allow is None else filter(entry.allow.__contains__, listed):
        try:
            tools.append(McpTool(entry, listed[name]))
        except ValueError as error:
            reason = step.cut(str(getattr(error, "message", error)), _PROBLEM_CHARS)
            problem = f"{_source(entry, name)} has a schema that cannot be used ({reason})"
            # An older release failed here, and its journal holds what the project did about that.
            if entry.allow or step.older_release_went_on:
                raise StepError(f'{problem}; leave it out with "allow"', retryable=False) from None
            step.log(f"The tool {problem}, so the model does not get it", "warning")
    return tools


def name_apart(tools: Sequence[OfferedTool]) -> None:
    """Renames the MCP tools that share a name with another tool. The names do not depend on the servers' order."""
    served = [tool for tool in tools if isinstance(tool, McpTool)]
    first: dict[tuple[str, str, str], McpTool] = {}
    for tool in served:
        # Two entries for one tool may differ in `approval`, and the model must not have that choice.
        if first.setdefault((tool.server, tool.own_name, tool.wanted_name), tool) is not tool:
            raise StepError(clash(tool.declaration.name, tool.source, tool.source), retryable=False)
    owners: dict[str, set[str | None]] = {}
    for one in tools:
        owners.setdefault(one.declaration.name, set()).add(one.server if isinstance(one, McpTool) else None)
    for tool in served:
        if len(owners[tool.declaration.name]) > 1:
            _rename(tool, f"{tool.server}_{tool.wanted_name}")
    counts = Counter(tool.declaration.name for tool in tools)
    for tool in served:
        name = tool.declaration.name
        if counts[name] > 1 and name != tool.wanted_name:
            _rename(tool, _with_digest(name, to_json([tool.server, tool.wanted_name])))


def _rename(tool: McpTool, name: str) -> None:
    tool.declaration = tool.declaration._replace(name=_portable(name))


def _source(entry: McpEntry, name: str) -> str:
    return f'"{name}" of the MCP server "{entry.mcp}"'


def _portable(name: str) -> str:
    """MCP allows dots and 128 characters, and providers do not."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    name = name if re.match(r"[A-Za-z_]", name) else f"_{name}"
    return name if len(name) <= _NAME_CHARS else _with_digest(name, name)


def _with_digest(name: str, of: str) -> str:
    return f"{name[: _NAME_CHARS - 9]}_{sha256(of.encode(errors='replace')).hexdigest()[:8]}"


@lru_cache(maxsize=512)
def _compiled(schema_text: str) -> tuple[Schema, Schema]:
    """The server's schema, and the one that the model sees."""
    schema = Schema(from_json(schema_text))
    if "object" not in schema.schema.get("type", "object"):
        raise ValueError("it describes no object")
    if schema.schema.keys().isdisjoint(COMBINERS):
        return schema, schema
    try:
        return schema, Schema(flattened(schema.schema))
    except RecursionError:
        raise ValueError("its references nest too deeply") from None
