"""What an API caller hears of a run. It never includes the run's error."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from starlette.responses import Response, StreamingResponse

from engine import Run, response_content
from engine.api.serving.replies import Reply, final_reply
from engine.data.stored import disposition
from engine.data.values import Value
from engine.errors import StoreError
from engine.server.triggers.bodies import json_response

log = logging.getLogger(__name__)

_FRAMING = ("connection", "content-length", "transfer-encoding", "upgrade")
# Triggers share their origin with the log viewer, so a page that a run makes must not act as that origin.
_SAFETY = {"x-content-type-options": "nosniff", "content-security-policy": "sandbox"}


class Caller:
    """Gets one response: from the first `respond` step, or else from the end of the run."""

    def __init__(self, *, as_json: bool = True) -> None:
        self.response: Future[Response] = Future()
        self._as_json = as_json
        self._first = threading.Lock()

    def respond(self, status: int, headers: Mapping[str, str | list[str]], body: Value) -> bool:
        """False if the run has responded before."""
        if not self._first.acquire(blocking=False):
            return False
        self._send(_response(Reply(status, headers, response_content(body, headers))))
        return True

    def run_ended(self, run_id: str, ended: Future[Run]) -> None:
        try:
            if ended.exception() is None:
                self.run_stopped(ended.result())
            elif isinstance(ended.exception(), StoreError):
                # The run goes on when the store is back, so a caller who sent it again would have it done twice.
                self._send(json_response({"run": run_id}, 202))
        finally:
            self._send(json_response({"run": run_id}, 500))

    def run_stopped(self, run: Run) -> None:
        try:
            if not self.response.done():
                reply = final_reply(run, as_json=self._as_json)
                self._send(_response(reply) if isinstance(reply, Reply) else json_response({"run": run.id}, reply))
        except ValueError as error:
            log.error("the run %s could not answer its caller: %s", run.id, error)
            self._send(json_response({"run": run.id}, 500))

    def _send(self, response: Response) -> None:
        # The caller may have been answered, or have stopped waiting.
        with suppress(InvalidStateError):
            self.response.set_result(response)


def _response(reply: Reply) -> Response:
    status, headers, content = reply
    file, has_body = content.file, status not in (204, 205, 304)
    headers = ({"content-disposition": disposition(file.name)} if file else {}) | dict(headers)
    lines = [
        (name.encode(), line.encode())
        for name, value in (_SAFETY | dict(headers)).items()
        for line in (value if isinstance(value, list) else [value])
        if name not in _FRAMING
    ]
    media_type = None if "content-type" in headers else content.media_type
    if content.chunks is not None and has_body:
        # Starlette would claim a charset for a text file, which nobody knows.
        own = {"content-type": media_type} if media_type else {}
        own |= {"content-length": str(file.size)} if file and file.is_exact else {}
        response: Response = StreamingResponse(content.chunks, status, own)
    else:
        response = Response(content.data if has_body else b"", status, media_type=media_type)
    response.raw_headers += lines
    return response
