"""Our reading of a response, against h11's."""

import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from operations.http.sockets import Broken
from operations.http.wire import InvalidRequest, Wire

STARTS = [
    "HTTP/1.1 200 OK",
    "HTTP/1.1 200",
    "HTTP/1.1 404 ",
    "HTTP/1.0 200 OK",
    "HTTP/1.1 204 None",
    "HTTP/1.1 304 Same",
]
STARTS += ["HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/1.1 200 Ü", "HTTP/1.1 20", "ICY 200 OK"]
FIELDS = ["Content-Length: 3", "content-length:3, 3", "Content-Length: 0", "Content-Length: -3", "Connection: Close"]
FIELDS += ["Transfer-Encoding: Chunked"] * 2 + [
    "Transfer-Encoding: gzip",
    "A: é \t",
    "A:",
    "A: a\r\n\tb",
    "A : a",
    "A: \0",
]
BODIES = ["", "ab", "abc", "abcd", "1\r\na\r\n2;x=1\r\nbc\r\n0\r\n\r\n", "A \r\n0123456789\r\n00\r\nA: b\r\n\r\n"]
BODIES += ["1\r\nab\r\n0\r\n\r\n", "1\r\na\r\n", "+1\r\na\r\n0\r\n\r\n", "0\r\n"]


class Pieces:
    def __init__(self, data, size):
        self.left, self.sent, self._size = data, b"", size

    def read(self, most):
        size = min(most, self._size)
        piece, self.left = self.left[:size], self.left[size:]
        return piece

    def write(self, data):
        self.sent += data


def others(headers):
    return [(name, value) for name, value in headers if name not in (b"content-length", b"transfer-encoding")]


def by_h11(method, data):
    client, body = h11.Connection(h11.CLIENT), b""
    for event in (h11.Request(method=method, target="/", headers=[("host", "a")]), h11.EndOfMessage()):
        client.send(event)
    client.receive_data(data)
    try:
        while not isinstance(event := client.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                client.receive_data(b"")
            elif isinstance(event, h11.Data):
                body += event.data
            else:
                head = event
    except h11.RemoteProtocolError:
        return None
    is_idle = client.their_state is h11.DONE and client.trailing_data == (b"", False)
    return head.status_code, others(head.headers), body, is_idle


def by_us(method, data, size):
    wire = Wire(stream := Pieces(data, size))
    try:
        answer = wire.exchange(method, b"/", {b"host": b"a"}, b"")
        return answer.status, others(answer.headers), b"".join(answer.body), wire.is_idle and not stream.left
    except Broken:
        return None


@settings(derandomize=True, max_examples=700, deadline=None)
@given(
    st.sampled_from(["GET", "GET", "HEAD"]),
    st.sampled_from(STARTS),
    st.lists(st.sampled_from(FIELDS), max_size=3),
    st.sampled_from(["\r\n", "\n"]),
    st.sampled_from(BODIES),
    st.sampled_from([1, 2, 7, 1000]),
)
def test_a_response_is_read_as_h11_reads_it(method, start, fields, end, body, size):
    data = end.join([start, *fields, "", body]).encode()
    assert by_us(method, data, size) == by_h11(method, data)


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nA: ", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;"]
)
def test_an_endless_line_is_refused(start):
    stream = Pieces(start + b"a" * 1_000_000, 4096)
    with pytest.raises(Broken, match="more than 102,400 bytes"):
        list(Wire(stream).exchange("GET", b"/", {}, b"").body)
    assert len(stream.left) > 800_000


@pytest.mark.parametrize(
    ("method", "target", "headers"),
    [("GET /", b"/", {}), ("GET", b"/a b", {}), ("GET", b"/", {b"a": b"1\r\nb: 2"}), ("GET", b"/", {b"a b": b""})],
)
def test_a_request_that_would_read_as_another_is_not_sent(method, target, headers):
    with pytest.raises(InvalidRequest):
        Wire(stream := Pieces(b"", 1)).exchange(method, target, headers, b"")
    assert stream.sent == b""
