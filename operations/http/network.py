"""What this machine's settings say about reaching a host: its proxy, and the certificates to trust."""

from __future__ import annotations

import os
import re
import socket
import ssl
import sys
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address, ip_network

# A gateway forgets a connection that is silent for minutes, as one is while a model thinks.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 20, "TCP_KEEPCNT": 5}
SOCKET_OPTIONS = [
    (socket.IPPROTO_TCP, socket.TCP_NODELAY, 1),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *((socket.IPPROTO_TCP, getattr(socket, key), value) for key, value in _KEEP_ALIVE.items() if hasattr(socket, key)),
]
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


def proxy_for(scheme: str, host: str, port: int) -> str | None:
    """The proxy's address, or None to connect directly."""
    if host in ("127.0.0.1", "localhost", "::1"):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    if not proxy:
        return None
    if "no" in proxies:
        is_direct = any(_matches(entry, host, port) for entry in proxies["no"].lower().replace(",", " ").split())
    else:
        # macOS and Windows have a list of their own.
        is_direct = bool(proxy_bypass(f"{host}:{port}"))
    return None if is_direct else proxy if "://" in proxy else f"http://{proxy}"


def _matches(entry: str, host: str, port: int) -> bool:
    """Whether an entry of NO_PROXY covers the host. A name is never looked up to compare it with a network."""
    if with_port := _WITH_PORT.fullmatch(entry):
        entry = with_port[1]
        if int(with_port[2]) != port:
            return False
    if entry == "*":
        return True
    with suppress(ValueError):
        address = ip_address(host)
        with suppress(ValueError):
            return address in ip_network(re.sub(r"[\[\]]", "", entry), strict=False)
        return False
    host, domain = host.rstrip("."), entry.removeprefix("*").strip(".")
    return host.endswith(f".{domain}") or (host == domain and not entry.startswith("*."))


def tls_context() -> ssl.SSLContext:
    """Loading the certificates takes tens of milliseconds, so call this only for https. Raises OSError."""
    return _shared(*_named_authorities())


def new_tls_context() -> ssl.SSLContext:
    """One that its caller may change."""
    return _trusting(*_named_authorities())


def _named_authorities() -> tuple[str | None, str | None]:
    return os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None


def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    if file or folder:
        return ssl.create_default_context(cafile=file, capath=folder)
    import certifi

    if sys.platform == "darwin":
        # OpenSSL cannot read the keychain. Elsewhere, truststore would load the store again for each connection.
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


_shared = lru_cache(maxsize=1)(_trusting)
