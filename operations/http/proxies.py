"""Has a proxy open the way to a host: by HTTP's CONNECT, or by SOCKS 5."""

from __future__ import annotations

from base64 import b64encode
from contextlib import suppress
from ipaddress import ip_address

from operations.http.request_line import Address
from operations.http.sockets import Broken, Stream
from operations.http.wire import Wire

Login = tuple[bytes, bytes] | None


def login_header(login: Login) -> dict[bytes, bytes]:
    return {b"Proxy-Authorization": b"Basic " + b64encode(b":".join(login))} if login else {}


def tunnel(stream: Stream, to: Address, login: Login) -> None:
    """Raises Broken."""
    place = b"%s:%d" % (b"[%s]" % to.host if b":" in to.host else to.host, to.port)
    answer = Wire(stream).exchange("CONNECT", place, {b"Host": place, b"Accept": b"*/*"} | login_header(login), b"")
    if not 200 <= answer.status < 300:
        raise Broken(f"{answer.status} {answer.reason.decode('ascii', 'ignore')}")


def socks(stream: Stream, to: Address, login: Login) -> None:
    """As in RFC 1928 and 1929. The proxy looks the name up. Raises Broken."""

    def counted(text: bytes) -> bytes:
        if len(text) > 255:
            raise Broken("SOCKS takes at most 255 bytes for a host, a user or a password")
        return bytes([len(text)]) + text

    def read(size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (more := stream.read(size - len(data))):
                raise Broken("the SOCKS proxy closed the connection")
            data += more
        return data

    method = b"\2" if login else b"\0"
    stream.write(b"\5\1" + method)
    if read(2) != b"\5" + method:
        raise Broken(f"the proxy does not offer SOCKS 5 {'with' if login else 'without'} a login")
    if login:
        stream.write(b"\1" + counted(login[0]) + counted(login[1]))
        if read(2)[1]:
            raise Broken("the SOCKS proxy refused the login")
    host = b"\3" + counted(to.host)
    with suppress(ValueError):
        packed = ip_address(to.host.decode()).packed
        host = (b"\1" if len(packed) == 4 else b"\4") + packed
    stream.write(b"\5\1\0" + host + to.port.to_bytes(2))
    _, code, _, kind = read(4)
    if code:
        raise Broken(f"the SOCKS proxy refused, with the code {code}")
    read(({1: 4, 4: 16}.get(kind) or read(1)[0]) + 2)
