"""Bodies of requests and responses. A bad one is refused before it costs much."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from engine.data.values import Value, from_json, to_json

_READ_SECONDS = 60


async def read_body(request: Request) -> bytes:
    return b"".join([chunk async for chunk in body_chunks(request, request.app.state.max_body_bytes)])


async def body_chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    """The sender has `_READ_SECONDS` for each `max_body_bytes`."""
    too_large = f"the body is larger than {limit:,} bytes"
    if int(request.headers.get("content-length", 0)) > limit:
        raise HTTPException(413, too_large)
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "the body is compressed; send it without Content-Encoding")
    clock, stream, portion = asyncio.get_running_loop().time, request.stream(), request.app.state.max_body_bytes
    size, portions, deadline = 0, 1, clock() + _READ_SECONDS
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(stream, None)
        except TimeoutError:
            raise HTTPException(408, f"the body did not arrive within {_READ_SECONDS} seconds") from None
        except ClientDisconnect:
            raise HTTPException(400, "the body is incomplete") from None
        if chunk is None:
            return
        if (size := size + len(chunk)) > limit:
            raise HTTPException(413, too_large)
        if size > portions * portion:
            portions, deadline = size // portion + 1, clock() + _READ_SECONDS
        yield chunk


def parse_json(body: bytes) -> Value:
    try:
        return from_json(body.decode())
    except UnicodeDecodeError:
        raise HTTPException(400, "the body is not UTF-8") from None
    except ValueError as error:
        raise HTTPException(400, f"the body is not usable JSON: {error}") from None


def json_response(data: Value, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # A lone surrogate becomes its JSON escape.
    return Response(to_json(data).encode(errors="backslashreplace"), status, headers, "application/json")
