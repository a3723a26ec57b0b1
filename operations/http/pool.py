"""The process's one pool of HTTP connections. Unlike httpcore's, it takes no longer with more of them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from ssl import SSLContext
from time import monotonic

from engine import StepError
from operations.http.network import proxy_for, tls_context
from operations.http.request_line import Address, proxy_parts
from operations.http.sockets import Socket, Stream, Tls
from operations.http.wire import Answer, Wire

# With the context of a connection that has certificates of its own.
Origin = tuple[str, str, int, SSLContext | None]

# Idle connections leave most of the files that the process may open to others.
_MOST_IDLE = min(200, os.sysconf("SC_OPEN_MAX") // 4)
_IDLE_SECONDS = 5


class Connection:
    """A connection to one origin, which connects on first use. Only one request uses it at a time."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self.wire: Wire | None = None
        try:
            address = proxy_for(*origin[:3])
            parts = proxy_parts(address) if address else None
            self._proxy, self._login = parts and parts[0], parts and parts[1]
            self._context = (origin[3] or tls_context()) if origin[0] == "https" else None
            self._proxy_context = tls_context() if self._proxy and self._proxy.scheme == "https" else None
        except (ImportError, OSError, ValueError) as error:
            raise StepError(f"the proxy or certificate settings of this machine are unusable: {error}") from None
        self._is_socks = bool(self._proxy and self._proxy.scheme.startswith("socks"))
        self.socket = Socket(bool(self._context) + bool(self._proxy_context) + self._is_socks)

    def exchange(self, method: str, to: Address, headers: dict[bytes, bytes], body: bytes | Iterable[bytes]) -> Answer:
        """Raises Broken and InvalidRequest."""
        self.wire = self.wire or Wire(self._open(to))
        if not self._proxy or self._is_socks or self._context:
            return self.wire.exchange(method, to.target, headers, body)
        from operations.http.proxies import login_header

        whole = b"http://" + to.authority + to.target
        return self.wire.exchange(method, whole, headers | login_header(self._login), body)

    def _open(self, to: Address) -> Stream:
        first = self._proxy or to
        stream: Stream = self.socket
        self.socket.connect(first.host.decode(), first.port)
        if self._proxy:
            from operations.http.proxies import socks, tunnel

            stream = Tls(stream, self._proxy_context, first.host) if self._proxy_context else stream
            if self._is_socks:
                socks(stream, to, self._login)
                self.socket.handshakes -= 1
            elif self._context:
                tunnel(stream, to, self._login)
        return Tls(stream, self._context, to.host) if self._context else stream


_lock = threading.Lock()
# Both hold the idle connections, the longest idle first. `_expiry` has the time at which each is too old to use.
_by_origin: dict[Origin, list[Connection]] = {}
_expiry: dict[Connection, float] = {}


def borrow(origin: Origin) -> Connection:
    while True:
        with _lock:
            if origin not in _by_origin:
                break
            connection, expiry = _take(origin, -1)
        if monotonic() < expiry and connection.socket.is_quiet():
            return connection
        connection.socket.close()
    return Connection(origin)


def give_back(connection: Connection) -> None:
    """Call this only once the whole response has been read."""
    if not (connection.wire and connection.wire.is_idle):
        connection.socket.close()
        return
    now = monotonic()
    with _lock:
        _by_origin.setdefault(connection.origin, []).append(connection)
        _expiry[connection] = now + _IDLE_SECONDS
        while _expiry and (_expiry[oldest := next(iter(_expiry))] < now or len(_expiry) > _MOST_IDLE):
            _take(oldest.origin, 0)[0].socket.close()


def _take(origin: Origin, index: int) -> tuple[Connection, float]:
    idle = _by_origin[origin]
    connection = idle.pop(index)
    if not idle:
        del _by_origin[origin]
    return connection, _expiry.pop(connection)


def _forget_after_fork() -> None:
    """Two processes on one connection would read each other's responses."""
    global _lock
    _lock = threading.Lock()
    for connection in _expiry:
        connection.socket.close()
    _by_origin.clear()
    _expiry.clear()


os.register_at_fork(after_in_child=_forget_after_fork)
