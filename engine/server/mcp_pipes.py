"""The standard input and output of the MCP server. Inside the SDK, which rounds them, long numbers are strings."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.server.stdio import stdio_server

from engine.data.long_numbers import quote_long_numbers, unquote_long_numbers
from engine.data.values import Value, from_json, to_json


class _Pipe(anyio.AsyncFile[str]):
    async def readline(self) -> str:
        return quote_long_numbers(await super().readline())

    async def write(self, text: Any) -> int:
        return await super().write(unquote_long_numbers(text))


@asynccontextmanager
async def exact_stdio_server() -> AsyncIterator[Any]:
    """From here on, other code reads nothing from standard input, and what it prints reaches standard error."""
    sys.stdout.flush()
    reading = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    writing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)
    async with stdio_server(_Pipe(reading), _Pipe(writing)) as streams:
        yield streams


def for_sdk(value: Value) -> Value:
    """Half a surrogate pair is replaced, because it would end the SDK's writer."""
    return from_json(quote_long_numbers(to_json(value)).encode(errors="replace").decode())


def from_sdk(value: Value) -> Value:
    quoted = to_json(value)
    text = unquote_long_numbers(quoted)
    return value if text == quoted else from_json(text)
