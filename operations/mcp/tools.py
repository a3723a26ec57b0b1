"""Listing and calling the tools of an MCP server, as effects."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from engine import (
    EffectKind,
    StepContext,
    StepError,
    Value,
    from_json,
    quote_long_numbers,
    suggest,
    to_json,
    unquote_long_numbers,
)
from operations.mcp.listing import read_pages
from operations.mcp.results import value_of

if TYPE_CHECKING:
    from mcp import Client

    from operations.mcp.connection import McpConnection
    from operations.mcp.session import Request

_TOOL_DEFAULTS: dict[str, Value] = {"description": "", "schema": {"type": "object"}, "read_only": False}


class _Listing(EffectKind):
    example: Value = [{"name": "read_file", "read_only": True}]  # noqa: RUF012

    def summary(self, request: Value) -> str:
        return f'the list of tools of "{request["connection"]}"'

    def to_answer(self, request: Value, outcome: Value) -> Value:
        return [{key: value for key, value in tool.items() if value != _TOOL_DEFAULTS.get(key)} for tool in outcome]

    def from_answer(self, request: Value, answer: Value) -> Value:
        keys = ("name", *_TOOL_DEFAULTS)
        if not isinstance(answer, list):
            raise ValueError(f"should be a list of tools, each a name or a mapping with some of: {', '.join(keys)}")
        tools = [tool if isinstance(tool, dict) else {"name": tool} for tool in answer]
        for tool in tools:
            for key in tool.keys() - keys:
                raise ValueError(f'has a tool with the unknown key "{key}"' + suggest(key, keys))
            if not isinstance(tool.get("name"), str) or not isinstance(tool.get("schema", {}), dict):
                raise ValueError('takes text as the "name" of each tool, and a mapping as its "schema"')
        return [_TOOL_DEFAULTS | tool for tool in tools]


class _Call(EffectKind):
    example: Value = "the text or data that the tool gives"

    def summary(self, request: Value) -> str:
        return f'the tool {request["tool"]} of "{request["connection"]}"'

    def resource(self, request: Value) -> Value:
        return request["connection"]

    def content(self, request: Value) -> Value:
        return request["arguments"]


LISTING = _Listing("mcp_tools")
CALL = _Call("mcp_call")


def list_tools(step: StepContext, connection_name: str) -> list[dict[str, Any]]:
    """Each tool's `name`, `description`, `schema`, and whether the server says that it is `read_only`."""
    perform = partial(_send, step, connection_name, step.connection(connection_name), read_pages, repeatable=True)
    return step.effect(LISTING, {"connection": connection_name}, perform, repeatable=True)  # type: ignore[no-any-return]


def call_tool(
    step: StepContext, connection_name: str, name: str, arguments: Mapping[str, Value], *, repeatable: bool
) -> Value:
    """The tool's structured data if that says it all, else text. An error result raises StepError."""
    connection = step.connection(connection_name)

    def perform() -> Value:
        try:
            plain = from_json(quote_long_numbers(to_json(dict(arguments))).encode().decode())
        except ValueError as error:
            raise StepError(f"the arguments cannot be sent: {error}", retryable=False) from None

        async def call(client: Client) -> Value:
            return (await client.call_tool(name, plain)).model_dump(mode="json")

        return value_of(_send(step, connection_name, connection, call, repeatable=repeatable), step)

    request = {"connection": connection_name, "tool": name, "arguments": dict(arguments)}
    return step.effect(CALL, request, perform, repeatable=repeatable)


def _send(
    step: StepContext, connection_name: str, connection: McpConnection, request: Request, *, repeatable: bool
) -> Value:
    most_bytes = step.limits.response_bytes
    try:
        answer = connection.send(request, step, repeatable=repeatable)
        quoted = to_json(answer)
        text = unquote_long_numbers(quoted)
        if len(text.encode(errors="replace")) > most_bytes:
            raise StepError(
                f"answered with more than {most_bytes:,} bytes (limits.response_bytes)", retryable=False, kind="limit"
            )
    except StepError as error:
        error.message = f'the MCP server "{connection_name}" {error.message}'
        raise
    return answer if text == quoted else from_json(text)
