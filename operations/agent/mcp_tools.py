"""An MCP server's tools, as a model is offered them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache

from engine import Schema, StepContext, StepError, Value, from_json, suggest, to_json
from operations.agent.settings import McpEntry
from operations.agent.tools import Offered
from operations.mcp.tools import call_tool, list_tools
from operations.models.providers import Call, Tool


class McpTool(Offered):
    def __init__(self, entry: McpEntry, listed: dict[str, Value]) -> None:
        self._entry = entry
        self._name = listed["name"]
        self._read_only = listed["read_only"]
        declaration = Tool(_portable(entry.prefix + self._name), listed["description"] or "", listed["schema"])
        super().__init__(declaration, f'"{self._name}" of the MCP server "{entry.mcp}"', entry.timeout)
        try:
            self._schema = _compiled(to_json(listed["schema"]))
        except ValueError as error:
            problem = f"has a schema that cannot be used ({getattr(error, 'message', error)})"
            raise StepError(f'{self.source} {problem}; leave it out with "allow"', retryable=False) from None

    def faults(self, arguments: dict[str, Value]) -> list[str]:
        return self._schema.faults(arguments)

    def run(self, call: Call, arguments: dict[str, Value], step: StepContext, ambient: Mapping[str, object]) -> Value:
        if self._entry.approval:
            step.ask(f"Run {self.source} with {to_json(arguments)}?")
        return call_tool(step, str(self._entry.mcp), self._name, arguments, repeatable=bool(self._read_only))


def server_tools(entry: McpEntry, step: StepContext) -> list[McpTool]:
    listed = {tool["name"]: tool for tool in list_tools(step, str(entry.mcp))}
    for name in entry.allow or ():
        if name not in listed:
            message = f'the MCP server "{entry.mcp}" has no tool "{name}"{suggest(name, listed)}'
            raise StepError(message, retryable=False)
    return [McpTool(entry, tool) for name, tool in listed.items() if entry.allow is None or name in entry.allow]


def _portable(name: str) -> str:
    """MCP allows dots and 128 characters, and providers do not."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    name = name if re.match(r"[A-Za-z_]", name) else f"_{name}"
    if len(name) <= 64:
        return name
    from hashlib import sha256

    return f"{name[:55]}_{sha256(name.encode()).hexdigest()[:8]}"


@lru_cache(maxsize=512)
def _compiled(schema_text: str) -> Schema:
    return Schema(from_json(schema_text))
