"""A session with an MCP server over streamable HTTP."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from engine import StepContext, StepError, Value
from operations.http.addresses import origin_of
from operations.http.auth import Credentials
from operations.http.network import SOCKET_OPTIONS, proxy_for, tls_context
from operations.http.statuses import is_transient, retry_after
from operations.http.transport import Outgoing
from operations.mcp.numbers import quote_response, unquote_request
from operations.mcp.session import NotAccepted, Request, Session, reason_of, unfinished

_CONNECT_SECONDS = 10
_ADVICE = {
    401: 'check "auth"',
    403: 'check "auth"',
    404: 'check "url", which often ends in /mcp',
    405: 'check "url"; the older SSE transport is not supported',
}

# The SDK's errors do not tell the HTTP status, so each request collects its responses here.
_responses: ContextVar[list[httpx2.Response]] = ContextVar("responses")


class _Failure(Exception):
    """An error of the SDK, with the responses that came before it."""

    def __init__(self, error: MCPError, responses: list[httpx2.Response]) -> None:
        self.error = error
        self.responses = responses


class RemoteSession(Session):
    def __init__(self, address: Outgoing, credentials: Credentials, most_bytes: int, timeout_seconds: float) -> None:
        _, self._host, self._port = origin_of(address.url)
        super().__init__(timeout_seconds)
        self._address = self._signed = address
        self._credentials = credentials
        self._most_bytes = most_bytes
        self._first_responses: list[httpx2.Response] = []

    def send(self, request: Request, step: StepContext, *, repeatable: bool) -> Value:
        async def with_status(client: Client) -> Value:
            responses: list[httpx2.Response] = []
            _responses.set(responses)
            try:
                return await request(client)
            except MCPError as error:
                raise _Failure(error, responses) from None

        signed = self._signed = self._credentials.sign(self._address, step)
        # No secret variable accounts for a token that was fetched.
        token = signed.headers.get("authorization", "").rpartition(" ")[2]
        try:
            return step.output.mask(super().send(with_status, step, repeatable=repeatable), token)
        except StepError as error:
            error.message = step.output.mask(error.message, token)
            if error.status == 401 and self._credentials.forget(signed):
                raise NotAccepted(error.message, status=401, retryable=False) from None
            raise

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        async def sign(request: httpx2.Request) -> None:
            # The SDK follows no redirect to another origin.
            request.headers.update([(name.encode(), value.encode()) for name, value in self._signed.headers.items()])

        async def note(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                _responses.get([]).append(response)

        _responses.set(self._first_responses)
        on_response: list[Any] = [note, partial(quote_response, self._most_bytes)]
        origin = origin_of(self._address.url)
        transport = httpx2.AsyncHTTPTransport(
            verify=tls_context() if origin[0] == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            limits=httpx2.Limits(max_connections=None),
            proxy=proxy_for(*origin),
            socket_options=SOCKET_OPTIONS,
        )
        async with (
            httpx2.AsyncClient(
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                transport=transport,
                event_hooks={"request": [sign, unquote_request], "response": on_response},
                trust_env=False,
            ) as http,
            streamable_http_client(
                self._signed.url, http_client=http, max_sse_event_size=self._most_bytes, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def _start_error(self, cause: BaseException, step: StepContext) -> StepError:
        if self._first_responses and self._first_responses[-1].is_error:
            return _status_error(self._first_responses[-1], reason_of(cause, step), repeatable=True)
        if self._first_responses:
            return StepError(f'did not answer as an MCP server: {reason_of(cause, step)}; check "url"')
        return self._unreachable(cause, step)

    def _unreachable(self, cause: BaseException, step: StepContext) -> StepError:
        reason = reason_of(cause.__cause__ if isinstance(cause.__cause__, httpx2.HTTPError) else cause, step)
        return StepError(f"cannot be reached at {self._host}:{self._port}: {reason}", kind="connection")

    def _request_error(self, cause: BaseException, step: StepContext, repeatable: bool) -> StepError:
        if not isinstance(cause, _Failure):
            return super()._request_error(cause, step, repeatable)
        error, responses = cause.error, cause.responses
        if isinstance(error, SessionNotFoundError):
            self.is_over = True
            return NotAccepted("has forgotten the session")
        if responses and responses[-1].is_error:
            return _status_error(responses[-1], reason_of(error, step), repeatable)
        if not responses and isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return self._unreachable(error, step)
        return super()._request_error(error, step, repeatable)


def _status_error(response: httpx2.Response, reason: str, repeatable: bool) -> StepError:
    status = response.status_code
    what = f"answered {status}: {_ADVICE.get(status) or reason}"
    error = unfinished(what, repeatable or status < 500 or status == 503)
    error.status, error.retryable, error.retry_after = status, is_transient(status), retry_after(response.headers)
    return error
