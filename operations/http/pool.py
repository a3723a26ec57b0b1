"""The process's one pool of HTTP connections. httpcore's own scans all its connections on each request."""

from __future__ import annotations

import os
import threading
from time import monotonic

import httpcore

from engine import StepError
from operations.http.network import proxy_for, tls_context
from operations.http.request_line import proxy_parts
from operations.http.sockets import Socket

Origin = tuple[str, str, int]

# Idle connections leave most of the files that the process may open to others.
_MOST_IDLE = min(200, os.sysconf("SC_OPEN_MAX") // 4) if hasattr(os, "sysconf") else 200
_IDLE_SECONDS = 5


class Line:
    """A connection to one origin, which connects on first use. Whoever has borrowed it has it alone."""

    def __init__(self, origin: Origin, url: httpcore.URL) -> None:
        self.origin = origin
        is_secure = origin[0] == "https"
        try:
            proxy = _proxy(origin)
            self.socket = Socket(is_secure + bool(proxy and proxy.ssl_context))
            context = tls_context() if is_secure else None
            maker = httpcore.ConnectionPool(ssl_context=context, proxy=proxy, network_backend=self.socket)
            self.http = maker.create_connection(url.origin)
        except (ImportError, OSError, ValueError) as error:
            raise StepError(f"the proxy or certificate settings of this machine are unusable: {error}") from None


def _proxy(origin: Origin) -> httpcore.Proxy | None:
    if not (address := proxy_for(*origin)):
        return None
    url, auth = proxy_parts(address)
    return httpcore.Proxy(url, auth=auth, ssl_context=tls_context() if url.scheme == b"https" else None)


_lock = threading.Lock()
# Both hold the idle lines, the longest idle first. The second has the time at which each is too old.
_by_origin: dict[Origin, list[Line]] = {}
_expiry: dict[Line, float] = {}


def borrow(origin: Origin, url: httpcore.URL) -> Line:
    while True:
        with _lock:
            if origin not in _by_origin:
                break
            line, expiry = _take(origin, -1)
        if monotonic() < expiry and line.socket.is_quiet():
            return line
        line.socket.close()
    return Line(origin, url)


def give_back(line: Line) -> None:
    """After a whole exchange."""
    if not line.http.is_idle():
        line.socket.close()
        return
    now = monotonic()
    with _lock:
        _by_origin.setdefault(line.origin, []).append(line)
        _expiry[line] = now + _IDLE_SECONDS
        while _expiry and (_expiry[oldest := next(iter(_expiry))] < now or len(_expiry) > _MOST_IDLE):
            _take(oldest.origin, 0)[0].socket.close()


def _take(origin: Origin, index: int) -> tuple[Line, float]:
    lines = _by_origin[origin]
    line = lines.pop(index)
    if not lines:
        del _by_origin[origin]
    return line, _expiry.pop(line)


def _leave_to_parent() -> None:
    """Two processes on one connection would read each other's responses."""
    global _lock
    _lock = threading.Lock()
    for line in _expiry:
        line.socket.close()
    _by_origin.clear()
    _expiry.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_parent)
