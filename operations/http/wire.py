"""HTTP/1.1 on an open stream: writes a request, and finds the head and the end of its response.

It is our own because the speed target of the agent loop needs it: httpcore with h11 took a sixth of a model call's CPU.
A test holds it to what h11 accepts and refuses.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from operations.http.sockets import Broken, Stream, WriteFailed

_READ_BYTES = 1 << 16
_MOST_HEAD_BYTES = 100 << 10
_TOKEN = rb"[\w!#$%&'*+.^`|~-]+"
_REQUEST = re.compile(rb"%s [!-~]+ HTTP/1\.1\r\n(?:%s: [^\0\r\n]*\r\n)*\r\n" % (_TOKEN, _TOKEN))
_STATUS = re.compile(rb"HTTP/([0-9]\.[0-9]) ([1-9][0-9]{2})(?: ([^\0\r\v\f]*))?\r?")
_FIELD = re.compile(rb"(%s):([^\0\r\v\f]*)\r?" % _TOKEN)
_FOLD = re.compile(rb"\r?\n[ \t]+")
_CHUNK = re.compile(rb"([0-9A-Fa-f]{1,20})(?:;.*)?[ \t]*")
_HEAD_END, _LINE_END, _ANY_LINE_END = map(re.compile, (rb"\n\r?\n", rb"\r\n", rb"\r?\n"))
_CUT = "the other side closed it before the response was complete"


class Answer(NamedTuple):
    """The names of headers are in lower case. Reading `body` raises Broken."""

    status: int
    reason: bytes
    headers: list[tuple[bytes, bytes]]
    body: Iterator[bytes]


class InvalidRequest(Exception):
    """Nothing of it has been sent."""


class Wire:
    def __init__(self, stream: Stream) -> None:
        self._stream, self._buffer = stream, bytearray()
        # Whether the last response has been read to its end, and another request may follow.
        self.is_idle = False

    def exchange(
        self, method: str, target: bytes, headers: dict[bytes, bytes], body: bytes | Iterable[bytes]
    ) -> Answer:
        """`headers` has the body's length. Raises Broken and InvalidRequest."""
        lines = b"".join([b"%s: %s\r\n" % header for header in headers.items()])
        head = b"%s %s HTTP/1.1\r\n%s\r\n" % (method.encode(), target, lines)
        if not _REQUEST.fullmatch(head) or head.count(b"\n") != len(headers) + 2:
            raise InvalidRequest("its method or a header has a character that is not allowed there")
        self.is_idle, stays_open = False, b"close" not in headers.get(b"connection", b"").lower()
        try:
            self._send(head, body)
        except WriteFailed:
            # A server may answer and close before it has read the request, and that answer says more than this error.
            stays_open = False
        version, status, reason, fields = self._head()
        while status < 200 and status != 101:
            version, status, reason, fields = self._head()
        framing = _length(fields)
        is_closing = any(name == b"connection" and b"close" in value.lower() for name, value in fields)
        stays_open = stays_open and version >= b"1.1" and not is_closing and status != 101
        is_empty = method == "HEAD" or status in (101, 204, 304) or (method == "CONNECT" and status < 300)
        return Answer(status, reason, fields, self._body(0 if is_empty else framing, stays_open))

    def _send(self, head: bytes, body: bytes | Iterable[bytes]) -> None:
        # Sent together, the two cost one system call and one packet less.
        if isinstance(body, bytes) and len(body) <= _READ_BYTES:
            head, body = head + body, ()
        self._stream.write(head)
        for piece in [body] if isinstance(body, bytes) else body:
            self._stream.write(piece)

    def _until(self, end: re.Pattern[bytes], if_closed: str = _CUT) -> bytes:
        """Takes both from the buffer, and gives what comes before the `end`."""
        buffer, searched = self._buffer, 0
        while not (found := end.search(buffer, searched)):
            if len(buffer) > _MOST_HEAD_BYTES:
                raise Broken(f"the response has a head or a line of more than {_MOST_HEAD_BYTES:,} bytes")
            if not (data := self._stream.read(_READ_BYTES)):
                raise Broken(_CUT if buffer else if_closed)
            searched = max(len(buffer) - 2, 0)
            buffer += data
        text = bytes(buffer[: found.start()])
        del buffer[: found.end()]
        return text

    def _head(self) -> tuple[bytes, int, bytes, list[tuple[bytes, bytes]]]:
        first, _, rest = self._until(_HEAD_END, "the other side closed it without a response").partition(b"\n")
        if not (line := _STATUS.fullmatch(first)):
            raise Broken("the response does not start as HTTP does")
        fields = []
        for text in _FOLD.sub(b" ", rest).split(b"\n") if rest else ():
            if not (field := _FIELD.fullmatch(text)):
                raise Broken("a header of the response is not valid")
            fields.append((field[1].lower(), field[2].strip(b" \t")))
        return line[1], int(line[2]), line[3] or b"", fields

    def _body(self, length: int | str, stays_open: bool) -> Iterator[bytes]:
        if isinstance(length, int):
            yield from self._counted(length)
        elif length == "chunked":
            yield from self._chunks()
        else:
            yield from self._counted(len(self._buffer))
            while data := self._stream.read(_READ_BYTES):
                yield data
        self.is_idle = stays_open and length != "until closed" and not self._buffer

    def _counted(self, left: int) -> Iterator[bytes]:
        while left:
            if data := bytes(self._buffer[:left]):
                del self._buffer[:left]
            elif not (data := self._stream.read(min(left, _READ_BYTES))):
                raise Broken(_CUT)
            left -= len(data)
            yield data

    def _chunks(self) -> Iterator[bytes]:
        while (size := _CHUNK.fullmatch(self._until(_LINE_END))) and (length := int(size[1], 16)):
            yield from self._counted(length)
            if self._until(_LINE_END):
                raise Broken("a chunk of the response is longer than it says")
        if not size:
            raise Broken("a chunk of the response has no valid size")
        room = _MOST_HEAD_BYTES
        while trailer := self._until(_ANY_LINE_END):
            if (room := room - len(trailer)) < 0:
                raise Broken(f"the response has more than {_MOST_HEAD_BYTES:,} bytes after its body")


def _length(fields: list[tuple[bytes, bytes]]) -> int | str:
    """That of the body, or "chunked", or "until closed"."""
    codings = [value.lower() for name, value in fields if name == b"transfer-encoding"]
    lengths = {one.strip() for name, value in fields if name == b"content-length" for one in value.split(b",")}
    if codings not in ([], [b"chunked"]):
        raise Broken('the response has another Transfer-Encoding than "chunked"')
    if len(lengths) > 1 or not all(one.isdigit() and len(one) <= 20 for one in lengths):
        raise Broken("the response has no valid Content-Length, or two")
    return "chunked" if codings else int(lengths.pop()) if lengths else "until closed"
