"""The connection type `http`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import Field, field_validator

from engine import (
    ConnectionType,
    Duration,
    EffectKind,
    File,
    Settings,
    StepContext,
    StepError,
    Template,
    Value,
    as_text,
)
from operations.http.addresses import is_whole_address
from operations.http.auth import Auth, Credentials
from operations.http.bodies import bytes_of
from operations.http.exchange import HTTP_EXCHANGE
from operations.http.transport import DEFAULT_SILENCE_SECONDS, READS, NotText, Outgoing, Response, checked_header, send
from operations.http.uploads import Upload, multipart


class CommonSettings(Settings):
    auth: Auth | None = Field(None, description="Credentials.")
    headers: Template[dict[str, Any]] = Field(Template({}), description="Sent with every request.")
    timeout: Duration = Field(DEFAULT_SILENCE_SECONDS, description="Seconds for which the service may stay silent.")


class HttpSettings(CommonSettings):
    base_url: Template[str] = Field(description="What a step's `path` is added to.")

    @field_validator("base_url")
    @classmethod
    def _has_a_scheme(cls, base_url: Template[str]) -> Template[str]:
        written = str(base_url.written).strip()
        if not is_whole_address(written) and base_url.is_constant:
            raise ValueError(_lacks_scheme(written))
        return base_url


def _lacks_scheme(base_url: str) -> str:
    return f'should start with https:// or http://, as in "https://{base_url.rpartition("//")[2] or "example.com"}"'


def header_texts(headers: Mapping[str, Value]) -> dict[str, str]:
    """With names in lower case. A null value leaves its header out."""
    return dict(checked_header(name, as_text(value)) for name, value in headers.items() if value is not None)


class HttpConnection:
    def __init__(self, base_url: str, headers: dict[str, str], credentials: Credentials, timeout: float) -> None:
        self.base_url = base_url.strip()
        self.headers = headers
        self._credentials = credentials
        self._silence_seconds = timeout

    def is_repeatable(self, method: str, url: str) -> bool:
        return method in READS

    def effect_kind(self, method: str, url: str) -> EffectKind:
        return HTTP_EXCHANGE

    def send(
        self,
        request: Mapping[str, Value],
        step: StepContext,
        *,
        repeatable: bool,
        on_chunk: Callable[[bytes], None] | None = None,
    ) -> Response:
        """Call this inside an effect, with its request: `method`, `url`, `headers` and `body`.

        `encoding` there names the charset of the response, and `as_file` says when that is a file. Raises NotText.
        """
        if self.base_url and not is_whole_address(request["url"]):
            raise StepError(f"the connection's base_url {_lacks_scheme(self.base_url)}", retryable=False)
        headers, body, encoding = request["headers"], request["body"], request.get("encoding")
        data = bytes_of(body, headers.get("content-type", "")) if isinstance(body, str) else body
        if isinstance(body, File):
            data = Upload([body])
        elif isinstance(body, list):
            data, content_type = multipart(body, headers["content-type"])
            headers = headers | {"content-type": content_type}
        outgoing = Outgoing(
            request["method"],
            request["url"],
            headers,
            data,
            self._silence_seconds,
            encoding,
            as_file=request.get("as_file"),
        )
        for may_retry in (True, False):
            signed = self._credentials.sign(outgoing, step)
            response = send(signed, step, repeatable=repeatable, on_chunk=on_chunk)
            is_refused = response["status"] == 401 and "follows_write" not in response
            if not (is_refused and may_retry and self._credentials.forget(signed)):
                break
        file = response.pop("file", None)
        response = self._credentials.scrub(signed, response, step)
        if file:
            response["file"] = file
        if "not_text" in response:
            raise NotText(response)
        return response


def open_connection(settings: HttpSettings, step: StepContext) -> HttpConnection:
    """A web service, for `http` steps."""
    credentials = Credentials.of(settings.auth, step) if settings.auth else Credentials()
    headers = header_texts(step.render(settings.headers))
    return HttpConnection(step.render(settings.base_url), headers, credentials, settings.timeout)


NO_CONNECTION = HttpConnection("", {}, Credentials(), DEFAULT_SILENCE_SECONDS)
HTTP = ConnectionType(HttpSettings, open_connection, serves=("http",))
