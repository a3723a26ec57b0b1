"""TCP and TLS within a time limit. A socket's own starts anew with each byte, and never ends a slow response."""

from __future__ import annotations

import os
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol, TypeVar

from engine import StepContext
from operations.deadline import Worker
from operations.http.network import SOCKET_OPTIONS

T = TypeVar("T")

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.5
# How long a request may go on once its run has to stop. A write gets longer, because ending it leaves it in doubt.
_READ_GRACE_SECONDS = 3
_WRITE_GRACE_SECONDS = 10
_TLS_BYTES = 1 << 16


class Broken(Exception):
    """The connection cannot be made, has failed, or does not carry valid HTTP."""


class TimedOut(Broken):
    pass


class WriteFailed(Broken):
    pass


class Timer:
    """The time that one exchange has, and how far it has got."""

    def __init__(self, step: StepContext, silence_seconds: float, repeatable: bool) -> None:
        now = monotonic()
        self.deadline = now + step.seconds_left()
        self.silence_seconds = silence_seconds
        # When the present wait is over. Only progress moves it: bytes that were sent, or bytes of the response's body.
        self.until = now + silence_seconds
        self.has_sent = self.has_head = False
        self.step = step
        self.repeatable = repeatable
        self._next_stop_check = now + _POLL_SECONDS
        self._stop_at: float | None = None

    def allow(self, seconds: float) -> None:
        self.until = monotonic() + min(seconds, self.silence_seconds)

    def next_wait(self) -> float:
        """The seconds for which a call may block. Raises TimedOut, or the signal that stops the run."""
        now = monotonic()
        if now >= self._next_stop_check:
            self._check_stop(now)
        left = min(self.until, self.deadline) - now
        if left <= 0:
            raise TimedOut("timed out")
        return min(left, _POLL_SECONDS)

    def _check_stop(self, now: float) -> None:
        self._next_stop_check = now + _POLL_SECONDS
        try:
            self.step.check_stop(repeatable=self.repeatable)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:
            self._stop_at = self._stop_at or now + (_READ_GRACE_SECONDS if self.repeatable else _WRITE_GRACE_SECONDS)
            if now >= self._stop_at:
                raise
        else:
            self._stop_at = None


def _is_ready(opened: socket.socket, event: int, seconds: float) -> bool:
    poller = select.poll()
    poller.register(opened, event)
    return bool(poller.poll(seconds * 1000))


class Stream(Protocol):
    root: Socket

    def read(self, max_bytes: int) -> bytes:
        """Empty once the other side has closed."""

    def write(self, buffer: bytes) -> None: ...


class Socket:
    """One TCP connection. `handshakes` counts those still to come before a request: with the host, and its proxy."""

    timer: Timer

    def __init__(self, handshakes: int) -> None:
        self.root = self
        self.handshakes = handshakes
        self.layers: list[Tls] = []
        self._socket: socket.socket | None = None

    def connect(self, host: str, port: int) -> None:
        failure: Exception | None = None
        for family, kind, protocol, _, address in self._addresses(host, port):
            self.timer.allow(_CONNECT_SECONDS)
            try:
                self._socket = socket.socket(family, kind, protocol)
                self._connect(self._socket, address)
                return
            except (OSError, TimedOut) as error:
                self.close()
                failure = error
        raise Broken(str(failure))

    def _addresses(self, host: str, port: int) -> list[Any]:
        with suppress(OSError):
            return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        lookup = Worker(lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        while lookup.thread.is_alive():
            lookup.thread.join(self.timer.next_wait())
        try:
            return lookup.result()
        except OSError as error:
            raise Broken(str(error)) from None

    def _connect(self, opened: socket.socket, address: Any) -> None:
        for option in SOCKET_OPTIONS:
            # Some kernels and sandboxes lack one, and the connection works without.
            with suppress(OSError):
                opened.setsockopt(*option)
        opened.setblocking(False)
        with suppress(BlockingIOError):
            opened.connect(address)
        while not _is_ready(opened, select.POLLOUT, self.timer.next_wait()):
            pass
        if number := opened.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise OSError(number, os.strerror(number))

    def _in_time(self, act: Callable[[socket.socket, Any], T], argument: Any, failure: type[Exception]) -> T:
        opened = self._socket
        assert opened
        while True:
            wait = self.timer.next_wait()
            try:
                if wait != opened.gettimeout():
                    opened.settimeout(wait)
                return act(opened, argument)
            except OSError as error:
                # A TimeoutError with an errno is the kernel giving the connection up. One without is our own poll.
                if error.errno is not None or not isinstance(error, TimeoutError):
                    raise failure(str(error)) from None

    def read(self, max_bytes: int) -> bytes:
        if (timer := self.timer).has_head:
            timer.until = monotonic() + timer.silence_seconds
        return self._in_time(socket.socket.recv, max_bytes, Broken)

    def write(self, buffer: bytes) -> None:
        rest, timer = memoryview(buffer), self.timer
        while rest:
            rest = rest[self._in_time(socket.socket.send, rest, WriteFailed) :]
            if not self.handshakes:
                timer.has_sent, timer.until = True, monotonic() + timer.silence_seconds

    def is_quiet(self) -> bool:
        """Between requests, anything to read means that the other side has closed or given up."""
        assert self._socket
        return not any(layer.has_unread() for layer in self.layers) and not _is_ready(self._socket, select.POLLIN, 0)

    def close(self) -> None:
        self.layers.clear()
        if self._socket:
            self._socket.close()


class Tls:
    """TLS on memory buffers, so that only `Socket` ever blocks, and so that it can run inside a proxy's TLS."""

    def __init__(self, below: Stream, context: ssl.SSLContext, host: bytes) -> None:
        self.root, self._below = below.root, below
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.root.timer.allow(_CONNECT_SECONDS)
        try:
            context.set_alpn_protocols(["http/1.1"])
            self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname=host.decode())
            self._pump(self._tls.do_handshake)
        except (OSError, ValueError) as error:
            raise Broken(str(error)) from None
        self.root.handshakes -= 1
        self.root.layers.append(self)

    def has_unread(self) -> bool:
        """Bytes that arrived with the end of a response are in these buffers, where polling the socket misses them."""
        return bool(self._incoming.pending or self._tls.pending())

    def _pump(self, act: Callable[..., T], *arguments: Any) -> T:
        while True:
            try:
                result = act(*arguments)
            except ssl.SSLWantReadError:
                self._flush()
                if data := self._below.read(_TLS_BYTES):
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._below.write(self._outgoing.read())

    def read(self, max_bytes: int) -> bytes:
        try:
            return self._pump(self._tls.read, max_bytes)
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
            # Many servers close without TLS's close_notify. HTTP's own framing tells whether the response is whole.
            return b""
        except OSError as error:
            raise Broken(str(error)) from None

    def write(self, buffer: bytes) -> None:
        rest = memoryview(buffer)
        try:
            while rest:
                rest = rest[self._pump(self._tls.write, rest[:_TLS_BYTES]) :]
        except OSError as error:
            raise WriteFailed(str(error)) from None
