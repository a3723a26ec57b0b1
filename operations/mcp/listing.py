"""Reads a server's list of tools, also where the server breaks the protocol."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from engine import StepError, Value

if TYPE_CHECKING:
    from mcp import Client

_MOST_PAGES = 1000
_WRAPPED = "x-studiolo-schema"


async def read_pages(client: Client) -> Value:
    tools: dict[str, Value] = {}
    cursor, cursors = None, set[str]()
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            tools[tool.name] = {
                "name": tool.name,
                "description": tool.description or tool.title or "",
                "schema": tool.input_schema.get(_WRAPPED, tool.input_schema),
                "read_only": bool(tool.annotations and tool.annotations.read_only_hint),
            }
        if not (cursor := page.next_cursor) or cursor in cursors:
            return list(tools.values())
        cursors.add(cursor)
    raise StepError(f"has a list of tools that does not end after {_MOST_PAGES:,} pages", retryable=False)


async def spare_odd_schemas(message: Any, call_next: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """A middleware. The SDK refuses a whole page for one odd schema, so this wraps it and `read_pages` unwraps it."""
    result = await call_next(message)
    if message.method != "tools/list" or not isinstance(result.get("tools"), list):
        return result
    return result | {"tools": [_spared(tool) if isinstance(tool, dict) else tool for tool in result["tools"]]}


def _spared(tool: dict[str, Any]) -> dict[str, Any]:
    schema = tool.get("inputSchema")
    if not _sdk_accepts(schema):
        schema = {"type": "object", _WRAPPED: schema if isinstance(schema, dict) else {"allOf": [schema]}}
    # Nothing here reads the schema of results.
    return {key: value for key, value in tool.items() if key != "outputSchema"} | {"inputSchema": schema}


def _sdk_accepts(schema: Value) -> bool:
    if not isinstance(schema, dict) or schema.get("type") != "object" or not isinstance(schema.get("$schema", ""), str):
        return False
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        isinstance(properties, dict)
        and isinstance(required, list)
        and all(isinstance(member, dict | bool) for member in properties.values())
        and all(isinstance(name, str) for name in required)
    )
