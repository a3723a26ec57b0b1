"""The process's one pool of HTTP connections.

It is our own because the speed target of the agent loop needs it: httpcore's pool scans all its connections on each
request. Measured CPU for a request, alone and with 200 threads: this pool 476 and 735 µs, a stack of `httpx.Client`s
693 and 885 µs, and one shared `httpx.Client` 789 and over 1,550 µs.
"""

from __future__ import annotations

import os
import threading
from ssl import SSLContext
from time import monotonic

import httpcore

from engine import StepError
from operations.http.network import proxy_for, tls_context
from operations.http.request_line import proxy_parts
from operations.http.sockets import Socket

# With the context of a connection that has certificates of its own.
Origin = tuple[str, str, int, SSLContext | None]

# Idle connections leave most of the files that the process may open to others.
_MOST_IDLE = min(200, os.sysconf("SC_OPEN_MAX") // 4)
_IDLE_SECONDS = 5


class Connection:
    """A connection to one origin, which connects on first use. Only one request uses it at a time."""

    def __init__(self, origin: Origin, url: httpcore.URL) -> None:
        self.origin = origin
        is_secure = origin[0] == "https"
        try:
            proxy = None
            if address := proxy_for(*origin[:3]):
                via, auth = proxy_parts(address)
                proxy = httpcore.Proxy(via, auth=auth, ssl_context=tls_context() if via.scheme == b"https" else None)
            self.socket = Socket(is_secure + bool(proxy and proxy.ssl_context))
            context = (origin[3] or tls_context()) if is_secure else None
            maker = httpcore.ConnectionPool(ssl_context=context, proxy=proxy, network_backend=self.socket)
            self.http = maker.create_connection(url.origin)
        except (ImportError, OSError, ValueError) as error:
            raise StepError(f"the proxy or certificate settings of this machine are unusable: {error}") from None


_lock = threading.Lock()
# Both hold the idle connections, the longest idle first. `_expiry` has the time at which each is too old to use.
_by_origin: dict[Origin, list[Connection]] = {}
_expiry: dict[Connection, float] = {}


def borrow(origin: Origin, url: httpcore.URL) -> Connection:
    while True:
        with _lock:
            if origin not in _by_origin:
                break
            connection, expiry = _take(origin, -1)
        if monotonic() < expiry and connection.socket.is_quiet():
            return connection
        connection.socket.close()
    return Connection(origin, url)


def give_back(connection: Connection) -> None:
    """Call this only once the whole response has been read."""
    if not connection.http.is_idle():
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
