"""Sends one request within the step's time and the size limit, and says what a failure means."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NotRequired, TypedDict
from urllib.parse import urljoin, urlsplit

from engine import ErrorKind, File, StepContext, StepError
from operations.http import bodies, downloads
from operations.http.addresses import origin_of, with_fields, without_field

if TYPE_CHECKING:
    from operations.http.certificates import Certificates
    from operations.http.cookies import Cookies
    from operations.http.sockets import Timer
    from operations.http.uploads import Upload
    from operations.http.wire import Answer

OnChunk = Callable[[bytes], None]

READS = ("GET", "HEAD", "OPTIONS")
DEFAULT_SILENCE_SECONDS = 600
_MOST_REDIRECTS = 10
# A smaller download shows no progress.
_QUIET_BYTES = 1 << 24
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_DEFAULT_HEADERS = {"accept": "*/*", "accept-encoding": "gzip", "user-agent": "studiolo"}
# These follow from the body. A value that was copied from another request would not fit it.
_FRAMING = ("content-length", "transfer-encoding")


class Outgoing(NamedTuple):
    """Header names are in lower case."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes | Upload | None
    silence_seconds: float = DEFAULT_SILENCE_SECONDS
    # The charset of the response. It overrides the one that the response names.
    encoding: str | None = None
    # The field of the query that is a credential, as "name=value". It follows redirects within the origin.
    key_field: str = ""
    body_is_credential: bool = False
    # Whether the body of a success is kept as a file: always, or if its type is that of one.
    as_file: Literal["binary", "auto"] | None = None
    certificates: Certificates | None = None
    cookies: Cookies | None = None
    # A run that is told to stop waits for the answer, as it does for a write.
    must_finish: bool = False


class Response(TypedDict):
    status: int
    # All are text, but for a repeated Set-Cookie, which is a list.
    headers: dict[str, Any]
    body: str
    # In place of the body, which is then empty.
    file: NotRequired[File]
    # A failure status that came from where a 303 pointed, after a write that must not be repeated.
    follows_write: NotRequired[bool]
    # Where redirects led, as a link from the request's address. Its query is left out, as it may hold a credential.
    moved_to: NotRequired[str]
    # Why the body of a success is not text, and so is left out; and why it is not the JSON that its type says.
    not_text: NotRequired[str]
    not_json: NotRequired[str]
    # See `Cookies.received`.
    cookies: NotRequired[list[list[str]]]


class NotText(StepError):
    """The service has reported success, with a body that cannot be read."""

    def __init__(self, response: Response) -> None:
        super().__init__(response["not_text"], status=response["status"])
        self.response = response


def checked_header(name: str, value: str) -> tuple[str, str]:
    if not _HEADER_NAME.fullmatch(name):
        raise StepError(f'"{name}" is not a valid name for a header', retryable=False)
    if not (value := value.strip()).replace("\t", " ").isprintable():
        raise StepError(f'the value of the header "{name}" has a line break or a control character', retryable=False)
    return name.lower(), value


def send(request: Outgoing, step: StepContext, *, repeatable: bool, on_chunk: OnChunk | None = None) -> Response:
    """Follows redirects. `on_chunk` takes the body of a successful event stream, which is then not kept."""
    has_written, asked = False, request.url
    try:
        for _ in range(_MOST_REDIRECTS + 1):
            response = _exchange(request, step, repeatable or has_written, on_chunk)
            if request.cookies:
                request.cookies.receive(response["headers"], request.url)
            status, location = response["status"], response["headers"].get("location")
            # After a 301 or 302 a browser would turn a write into a GET, and so lose it unnoticed.
            if not location or not (status in (303, 307, 308) or (status in (301, 302) and request.method in READS)):
                if has_written and status >= 400:
                    response["follows_write"] = True
                if request.url != asked and (link := _link_to(request.url, asked)):
                    response["moved_to"] = link
                return response
            has_written |= status == 303 and not repeatable
            request = _redirected(request, status, location)
        raise StepError(f"there were more than {_MOST_REDIRECTS} redirects", retryable=False)
    except StepError as error:
        raise after_write(error) if has_written else error from None


def after_write(error: StepError, sign: str = "That was after a 303 redirect") -> StepError:
    """Marks an error that came after a `sign` that the write has happened, so that no retry repeats the write."""
    cause = f"{sign}, so the write itself has most likely happened, and is not repeated"
    error.message, error.outcome_unknown = f"{error.message.rstrip('.')}. {cause}; check with the service", True
    return error


def _is_same_service(old: tuple[str, str, int], new: tuple[str, str, int]) -> bool:
    return new == old or (old, new) == (("http", old[1], 80), ("https", old[1], 443))


def _link_to(url: str, asked: str) -> str:
    """Empty if the path is the same. The host is named only if it is another, so that a recorded test has none."""
    new, old = urlsplit(url), urlsplit(asked)
    if not _is_same_service(origin_of(asked), origin_of(url)) or new.path.startswith("//"):
        return f"{new.scheme}://{new.netloc}{new.path}"
    return "" if new.path == old.path else new.path or "/"


def _redirected(request: Outgoing, status: int, location: str) -> Outgoing:
    from operations.http.request_line import as_sent

    try:
        url, headers = urljoin(request.url, location), request.headers
        old, new = origin_of(request.url), as_sent(url)[0]
    except (ValueError, StepError):
        message = f'the service answered {status} with the Location "{location}", which is no usable HTTP address'
        raise StepError(message, status=status, retryable=False) from None
    if not _is_same_service(old, new):
        if request.body_is_credential:
            advice = "if that is right, use its address"
            message = f"the service sends the client's secret on to {new[1]}:{new[2]}; {advice}"
            raise StepError(message, status=status, retryable=False)
        # Any header may be a credential.
        headers = {name: value for name, value in headers.items() if name in ("accept", "content-type")}
        url, request = without_field(url, request.key_field), request._replace(key_field="", certificates=None)
    url = with_fields(url, request.key_field)
    if status == 303 and request.method != "HEAD":
        return request._replace(method="GET", url=url, headers=headers, body=None)
    return request._replace(url=url, headers=headers)


def _exchange(request: Outgoing, step: StepContext, repeatable: bool, on_chunk: OnChunk | None) -> Response:
    from operations.http import pool, request_line, sockets, wire

    origin, address = request_line.as_sent(request.url)
    own = request.cookies.added_to(request.headers, request.url) if request.cookies else request.headers
    given = _DEFAULT_HEADERS | dict(own)
    headers = {b"host": address.authority}
    headers |= {name.encode(): value.encode() for name, value in given.items() if name not in _FRAMING}
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers[b"content-length"] = b"%d" % len(request.body or b"")
    timer = sockets.Timer(step, request.silence_seconds, repeatable and not request.must_finish)
    context = request.certificates.context if request.certificates and origin[0] == "https" else None
    connection = pool.borrow((*origin, context))
    connection.socket.timer = timer
    try:
        try:
            answer = connection.exchange(request.method, address, headers, request.body or b"")
            timer.has_head = True
            response = _read(answer, request, timer, on_chunk)
        except BaseException:
            connection.socket.close()
            raise
        finally:
            # An idle connection must not keep the run in memory.
            del connection.socket.timer
    except wire.InvalidRequest as error:
        raise StepError(f"the request is not valid HTTP: {error}", retryable=False) from None
    except bodies.Damaged as error:
        raise in_doubt(StepError(str(error)), repeatable) from None
    except sockets.Broken as error:
        kind: ErrorKind = "timeout" if isinstance(error, sockets.TimedOut) else "connection"
        why = step.waits.timed_out() if time.monotonic() >= timer.deadline else ""
        if not timer.has_sent:
            raise StepError(
                f"cannot connect to {origin[1]}:{origin[2]}: {why or error}", kind="timeout" if why else "connection"
            ) from None
        if not why and isinstance(error, sockets.TimedOut):
            why = f"timed out after {request.silence_seconds:g} s of silence (the connection's timeout)"
        raise in_doubt(
            StepError(why or f"the connection broke: {str(error).rstrip('.')}", kind=kind), repeatable
        ) from None
    pool.give_back(connection)
    return response


def _read(answer: Answer, request: Outgoing, timer: Timer, on_chunk: OnChunk | None) -> Response:
    status, headers = answer.status, _header_texts(answer.headers)
    is_file = request.as_file is not None and status < 300 and status not in (204, 205) and request.method != "HEAD"
    is_file = is_file and (request.as_file == "binary" or downloads.is_file(headers, request.url))
    limit = "stream_bytes" if is_file else "response_bytes"
    most, announced = getattr(timer.step.limits, limit), headers.get("content-length", "")
    total = int(announced) if is_file and announced.isdecimal() else 0

    def refuse_size(size: int) -> None:
        if size > most:
            message = f"the response is larger than {most:,} bytes (limits.{limit})"
            raise in_doubt(StepError(message, retryable=False, kind="limit"), timer.repeatable)

    def within_size(chunks: Iterable[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in chunks:
            refuse_size(size := size + len(chunk))
            if total > _QUIET_BYTES:
                timer.step.output.progress(min(size * 100 // total, 100), 100)
            yield chunk

    def within_limits(pieces: Iterable[bytes]) -> Iterator[bytes]:
        """Checks the time limits too, because unpacking can take long without any read from the socket."""
        for piece in within_size(pieces):
            timer.allow(timer.silence_seconds)
            timer.next_wait()
            yield piece

    content_type, coding = headers.get("content-type", "").lower(), headers.get("content-encoding", "")
    chunks = within_size(answer.body)
    if is_file:
        refuse_size(total)
        name, kind = downloads.name_and_type(headers, request.url)
        file = timer.step.stored.file(name, bodies.unpacked(chunks, coding, within_limits), kind)
        return {"status": status, "headers": headers, "body": "", "file": file}
    if on_chunk and status < 300 and "event-stream" in content_type:
        for chunk in bodies.in_utf_8(bodies.unpacked(chunks, coding, within_limits)):
            on_chunk(chunk)
        return {"status": status, "headers": headers, "body": ""}
    received, data = list(chunks), b""
    try:
        data = b"".join(bodies.unpacked(received, coding, within_limits) if coding and any(received) else received)
        received.clear()
        return {"status": status, "headers": headers, "body": bodies.text_of(data, content_type, request.encoding)}
    except bodies.Damaged as error:
        if status >= 300:
            return {"status": status, "headers": headers, "body": bodies.roughly(data, content_type)}
        return {"status": status, "headers": headers, "body": "", "not_text": str(error)}


def _header_texts(fields: Iterable[tuple[bytes, bytes]]) -> dict[str, Any]:
    headers: dict[str, Any] = {}
    for raw_name, raw_value in fields:
        try:
            value = raw_value.decode()
        except UnicodeDecodeError:
            value = raw_value.decode("latin-1")
        if (name := raw_name.decode()) not in headers:
            headers[name] = value
        elif name != "set-cookie":
            headers[name] += f", {value}"
        # A cookie's date has a comma, so cookies that were joined could not be told apart.
        elif isinstance(headers[name], list):
            headers[name].append(value)
        else:
            headers[name] = [headers[name], value]
    return headers


def in_doubt(error: StepError, repeatable: bool) -> StepError:
    """Marks the error of a request that has been sent, unless it is harmless to send it again."""
    if repeatable:
        return error
    advice = "check with the service, or mark the step idempotent if repeating it is harmless"
    error.message = f"{error.message.rstrip('.')}. The request was sent, so its outcome is unknown; {advice}"
    error.outcome_unknown = True
    return error
