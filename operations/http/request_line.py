"""An address as it is sent. httpx could do this too, but importing it would add a tenth to a short run."""

from __future__ import annotations

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from engine import StepError
from operations.http.addresses import origin_of

_MOST_CHARS = 65_536
# What browsers leave as it is. That includes "%", so nothing is encoded twice.
_KEPT_IN_PATH = "!$%&'()*+,/:;=@[\\]^|"
_KEPT_IN_QUERY = _KEPT_IN_PATH + "?`{}"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_LIKE_AN_IP_ADDRESS = re.compile(r"[0-9]+(\.[0-9]+){3}|.*:.*")
# `urlsplit` takes whatever is in brackets as the host, and drops the text around it.
_IPV6_HOST = re.compile(r"\[[^\]]*:[^\]]*\](:[0-9]*)?")
_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}


class Address(NamedTuple):
    scheme: str
    host: bytes
    port: int
    target: bytes = b"/"
    # The host and port as the Host header has them.
    authority: bytes = b""


@lru_cache(maxsize=256)
def as_sent(url: str) -> tuple[tuple[str, str, int], Address]:
    """The origin, and the address in ASCII."""
    scheme, host, port = origin = origin_of(url)
    try:
        if len(url) > _MOST_CHARS:
            raise ValueError(f"it is longer than {_MOST_CHARS:,} characters")
        if control := _CONTROL.search(url):
            raise ValueError(f"it has the control character {control[0]!r}")
        parts, name = urlsplit(url), _ascii_host(host)
        if "[" in parts.netloc and not _IPV6_HOST.fullmatch(parts.netloc):
            raise ValueError("brackets are only for a whole IPv6 address")
        target = quote(_without_dot_segments(parts.path), _KEPT_IN_PATH) or "/"
        if "?" in url.partition("#")[0]:
            target += "?" + quote(parts.query, _KEPT_IN_QUERY)
    except ValueError as error:
        raise StepError(f"the address is not valid: {error}", retryable=False) from None
    shown = b"[%s]" % name if b":" in name else name
    authority = shown if port == _PORTS[scheme] else b"%s:%d" % (shown, port)
    return origin, Address(scheme, name, port, target.encode(), authority)


def proxy_parts(address: str) -> tuple[Address, tuple[bytes, bytes] | None]:
    """A proxy's address, and its user and password. Raises ValueError."""
    parts = urlsplit(address)
    if parts.scheme not in _PORTS or not parts.hostname:
        raise ValueError("a proxy's address should start with http://, https:// or socks5:// and a host")
    url = Address(parts.scheme, _ascii_host(parts.hostname), parts.port or _PORTS[parts.scheme])
    user, password = (unquote(part or "").encode() for part in (parts.username, parts.password))
    return url, (user, password) if user or password else None


def _ascii_host(host: str) -> bytes:
    if _LIKE_AN_IP_ADDRESS.fullmatch(host):
        ip_address(host)
        return host.encode()
    if host.isascii() and not host.startswith("xn--"):
        # The codec refuses an empty or overlong label, which the socket would find only later.
        return quote(host, _KEPT_IN_QUERY).encode("idna")
    import idna

    return idna.encode(host)


def _without_dot_segments(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/"):
        if segment == "..":
            del kept[max(len(kept) - 1, 1) :]
        elif segment != ".":
            kept.append(segment)
    return "/".join(kept)
