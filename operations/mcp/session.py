"""A session with an MCP server, for many threads. The SDK is asynchronous, so it gets a thread with an event loop."""

from __future__ import annotations

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import AbstractAsyncContextManager, suppress
from importlib.metadata import version
from typing import Any

import anyio
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp.types import Implementation
from pydantic import ValidationError

from engine import StepContext, StepError, Value
from operations.mcp.listing import spare_odd_schemas

Request = Callable[[Client], Coroutine[Any, Any, Value]]

_POLL_SECONDS = 0.1
_CLOSE_SECONDS = 8
_REASON_CHARS = 1000

# Without a handler, Python would print the SDK's tracebacks, which quote unmasked messages.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class NotAccepted(StepError):
    """The server did not act on the request, and may take it in a new session or with a new token."""


class Session:
    """The message of each StepError is a predicate, such as "did not start", for the caller to name the server."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._own_timeout = f"timed out after {timeout_seconds:g} s (the connection's timeout)"
        self._client: Future[Client] = Future()
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run_loop, name="mcp", daemon=True)
        self._starting = threading.Lock()
        self.is_over = False

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        raise NotImplementedError

    def _start_error(self, cause: BaseException, step: StepContext) -> StepError:
        raise NotImplementedError

    def _request_error(self, cause: BaseException, step: StepContext, repeatable: bool) -> StepError:
        if isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError):
            return StepError(f"answered with an error: {reason_of(cause, step)}", retryable=False)
        return unfinished(f"gave no usable answer: {reason_of(cause, step)}", repeatable)

    def send(self, request: Request, step: StepContext, *, repeatable: bool) -> Value:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        if not self._await(self._client, step, step.seconds_left(), may_stop=True):
            raise self._start_error(TimeoutError(step.waits.timed_out()), step)
        if cause := self._client.exception():
            raise self._start_error(cause, step)
        work, left = request(self._client.result()), step.seconds_left()
        try:
            answer = asyncio.run_coroutine_threadsafe(work, self._loop)
        except RuntimeError:
            work.close()
            raise NotAccepted("ended just before the request") from None
        try:
            if not self._await(answer, step, min(left, self._timeout_seconds), may_stop=repeatable):
                late = step.waits.timed_out() if left < self._timeout_seconds else self._own_timeout
                raise unfinished(late, repeatable)
            if answer.cancelled() or not answer.done():
                raise self._request_error(ConnectionClosedError(0, "the connection closed"), step, repeatable)
        finally:
            # The SDK tells the server that nobody waits any more.
            with suppress(RuntimeError):
                answer.cancel()
        if cause := answer.exception():
            raise cause if isinstance(cause, StepError) else self._request_error(cause, step, repeatable)
        return answer.result()

    def _await(self, future: Future[Any], step: StepContext, seconds: float, *, may_stop: bool) -> bool:
        """False if the time runs out. A write is waited for even if its run is to stop, to learn its outcome."""
        deadline = time.monotonic() + seconds
        while not future.done() and self._thread.is_alive():
            if (left := deadline - time.monotonic()) <= 0:
                return False
            if not wait([future], min(left, _POLL_SECONDS)).done and may_stop:
                step.check_stop()
        return True

    def _run_loop(self) -> None:
        cause: BaseException = TimeoutError(self._own_timeout)
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._hold())
        except Exception as failure:
            cause = failure
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
        finally:
            self.is_over = True
            if not self._client.done():
                self._client.set_exception(cause)

    async def _hold(self) -> None:
        """The SDK wants one task to open and close a client."""

        async def connect() -> None:
            identity = Implementation(name="studiolo", version=version("studiolo"))
            # A call that has done its work must not count as failed because its result breaks the server's schema.
            async with Client(
                self._transport(),
                client_info=identity,
                cache=None,
                validate_tool_results=False,
                middleware=[spare_odd_schemas],
            ) as client:
                tasks.cancel_scope.deadline = math.inf
                self._client.set_result(client)
                await anyio.sleep_forever()

        async with anyio.create_task_group() as tasks:
            tasks.cancel_scope.deadline = anyio.current_time() + self._timeout_seconds
            tasks.start_soon(connect)
            await self._closing.wait()
            tasks.cancel_scope.cancel()

    def close(self) -> None:
        self.is_over = True
        if self._thread.ident is None:
            self._loop.close()
            return
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(_CLOSE_SECONDS)


def reason_of(cause: BaseException, step: StepContext) -> str:
    if isinstance(cause, ValidationError):
        # Its own text quotes the input, cut anywhere, so half a secret could be in it.
        fault = cause.errors()[0]
        return f"it breaks the protocol at {'.'.join(map(str, fault['loc']))} ({fault['msg']})"
    text = str(cause).partition(" [type=")[0].replace(" byte limit", " bytes of limits.response_bytes")
    return step.cut(text, _REASON_CHARS).rstrip(".") or type(cause).__name__


def unfinished(what: str, repeatable: bool) -> StepError:
    if repeatable:
        return StepError(what)
    advice = "The call was sent, so its outcome is unknown; check what it did before repeating it"
    return StepError(f"{what}. {advice}", outcome_unknown=True)
