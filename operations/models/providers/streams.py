"""What the stream assemblers share: events in, text deltas out, and at the end a plain response body."""

from abc import ABC, abstractmethod

from operations.models.providers.errors import ProviderError, error_from_body, error_in
from operations.models.providers.messages import Json
from operations.models.providers.shapes import encodable, json_or_none, unreadable, well_formed
from operations.models.providers.sse import EventParser

_DONE = "[DONE]"


class Stream(ABC):
    """Assembles one streamed response. Both public methods raise ProviderError."""

    ends_with_done = False

    def __init__(self) -> None:
        self._parser = EventParser()
        self._started = False
        self._closed = False

    def feed(self, chunk: bytes) -> str:
        """Take the next bytes, and give the answer text that they completed, which is often none."""
        return encodable("".join([self._take_data(data) for data in self._parser.feed(chunk)]))

    def finish(self) -> Json:
        """The body that the same reply would have had without streaming."""
        for data in self._parser.finish():
            if data.strip() == _DONE or json_or_none(data) is not None:
                self._take_data(data)
        stray_text = self._parser.stray_text
        stray = json_or_none(stray_text)
        if error := error_in(stray):
            raise error_from_body(error)
        if not self._started and isinstance(stray, dict):
            body = stray  # The server ignored `stream`.
        elif self._closed:
            body = self._body()
        elif not self._started and stray_text.lstrip().startswith("<"):
            raise unreadable("it is not an event stream", stray_text)
        else:
            raise ProviderError("cut_stream", retryable=True)
        mended: Json = well_formed(body)
        return mended

    def _take_data(self, data: str) -> str:
        if data.strip() == _DONE:
            self._closed |= self.ends_with_done and self._started
            return ""
        event = json_or_none(data)
        if error := error_in(event):
            raise error_from_body(error)
        if not isinstance(event, dict):
            raise unreadable("a stream event is not a JSON object", data)
        self._started = True
        return self._take(event)

    @abstractmethod
    def _take(self, event: Json) -> str:
        """Absorb an event, set `_closed` if it is the closing one, and give its answer text."""

    @abstractmethod
    def _body(self) -> Json: ...
