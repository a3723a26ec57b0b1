"""A session with an MCP server that runs as a child process and speaks over its standard input and output."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.shared.exceptions import ConnectionClosedError

from engine import StepContext, StepError
from operations.mcp.numbers import PIPE_CODEC
from operations.mcp.session import Session, reason_of, unfinished

_KEPT_BYTES = 65_536
_SHOWN_CHARS = 600
_STDERR_SECONDS = 1


class ProcessSession(Session):
    def __init__(self, command: list[str], environment: dict[str, str], folder: Path, timeout_seconds: float) -> None:
        super().__init__(timeout_seconds)
        guard = ["-I", "-S", str(Path(__file__).with_name("guard.py")), str(os.getpid())]
        self._parameters = StdioServerParameters(
            command=sys.executable, args=guard + command, env=environment, cwd=folder, encoding=PIPE_CODEC
        )
        self._stderr = b""
        self._ended = threading.Event()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        reading, writing = os.pipe()
        threading.Thread(target=self._read_stderr, args=(reading,), name="mcp stderr", daemon=True).start()
        with os.fdopen(writing, "w") as stderr:
            async with stdio_client(self._parameters, stderr) as streams:
                stderr.close()
                yield streams

    def _read_stderr(self, descriptor: int) -> None:
        """The guard holds this pipe open, so it closes only when the server has ended."""
        while chunk := os.read(descriptor, _KEPT_BYTES):
            self._stderr = (self._stderr + chunk)[-_KEPT_BYTES:]
        os.close(descriptor)
        self.is_over = True
        self._ended.set()

    def _stderr_tail(self, step: StepContext) -> str:
        # Masked first, because half a secret could not be.
        text = " ".join(step.output.mask(self._stderr.decode(errors="replace")).split())
        return text if len(text) <= _SHOWN_CHARS else f"…{text[-_SHOWN_CHARS:]}"

    def _start_error(self, cause: BaseException, step: StepContext) -> StepError:
        if isinstance(cause, ConnectionClosedError):
            self._ended.wait(_STDERR_SECONDS)
            return StepError(f"did not start: {self._stderr_tail(step) or 'it closed its output'}", kind="connection")
        words = self._stderr_tail(step)
        return StepError(
            f"did not start: {reason_of(cause, step)}" + (f". Its stderr: {words}" if words else ""), kind="connection"
        )

    def _request_error(self, cause: BaseException, step: StepContext, repeatable: bool) -> StepError:
        if not isinstance(cause, ConnectionClosedError):
            return super()._request_error(cause, step, repeatable)
        self.is_over = True
        self._ended.wait(_STDERR_SECONDS)
        return unfinished(f"ended before it answered: {self._stderr_tail(step) or 'it closed its output'}", repeatable)
