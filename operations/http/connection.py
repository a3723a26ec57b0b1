"""The connection type `http`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator

from engine import (
    ConnectionType,
    Duration,
    EffectKind,
    File,
    Retry,
    ServiceOperation,
    Settings,
    StepContext,
    StepError,
    Template,
    Value,
    as_text,
)
from operations.http.addresses import is_whole_address
from operations.http.auth import Auth, Credentials, plain_credentials
from operations.http.bodies import bytes_of
from operations.http.certificates import Certificates, Tls
from operations.http.exchange import HTTP_EXCHANGE
from operations.http.openapi.excerpts import ApiDocument
from operations.http.pacing import Pace, RateLimit
from operations.http.statuses import retry_after
from operations.http.transport import DEFAULT_SILENCE_SECONDS, READS, NotText, Outgoing, Response, checked_header, send
from operations.http.uploads import Upload, multipart

if TYPE_CHECKING:
    from operations.http.cookies import Cookies


class CommonSettings(Settings):
    auth: Auth | None = Field(None, description="Credentials.")
    headers: Template[dict[str, Any]] = Field(Template({}), description="Sent with every request.")
    timeout: Duration = Field(DEFAULT_SILENCE_SECONDS, description="Seconds for which the service may stay silent.")
    rate_limit: RateLimit | None = Field(
        None, description="Such as `10/s`, `100/m` or `500/h`: requests are spaced so, over all runs of the process."
    )
    tls: Tls | None = Field(None, description="A private authority, and a client certificate.")


class HttpSettings(CommonSettings):
    base_url: Template[str] | None = Field(
        None, description="What a step's `path` is added to. By default the first server of `openapi`."
    )
    openapi: ApiDocument | None = Field(
        None, description="The API's OpenAPI or Swagger document, a file of the project."
    )
    retry: Retry | None = Field(None, description="The `retry` of its steps that have none.")
    cookies: bool = Field(False, description="Keep the service's cookies for the rest of the run.")
    _name: str = PrivateAttr("")

    @model_validator(mode="after")
    def _has_an_address(self, info: ValidationInfo) -> Self:
        self._name = info.context.facts.owner.name if info.context and info.context.facts.owner else ""
        server = self.openapi.server if self.openapi else ""
        if not self.base_url and server is not None and ("{" in server or not is_whole_address(server)):
            named = f'names only "{server}" as its server' if server else "names no server"
            raise ValueError(
                'needs the key "base_url"' + (f", because {self.openapi.name} {named}" if self.openapi else "")
            )
        return self

    @field_validator("base_url")
    @classmethod
    def _has_a_scheme(cls, base_url: Template[str] | None) -> Template[str] | None:
        written = str(base_url and base_url.written).strip()
        if base_url and not is_whole_address(written) and base_url.is_constant:
            raise ValueError(_lacks_scheme(written))
        return base_url


def _lacks_scheme(base_url: str) -> str:
    return f'should start with https:// or http://, as in "https://{base_url.rpartition("//")[2] or "example.com"}"'


def header_texts(headers: Mapping[str, Value]) -> dict[str, str]:
    """With names in lower case. A null value leaves its header out."""
    return dict(checked_header(name, as_text(value)) for name, value in headers.items() if value is not None)


def credentials_for(auth: Auth | None, step: StepContext, certificates: Certificates | None = None) -> Credentials:
    if auth and auth.oauth2:
        from operations.http.oauth.grants import Client
        from operations.http.oauth.tokens import Tokens

        return Tokens(Client(auth.oauth2, step, certificates))
    return plain_credentials(auth, step) if auth else Credentials()


def sign_in(settings: Any, step: StepContext, show: Callable[[str], None]) -> None:
    """For any connection type that has `auth`."""
    from operations.http.oauth import browser, grants

    if not (settings.auth and settings.auth.oauth2 and settings.auth.oauth2.authorize_url):
        raise StepError('it has no "authorize_url" under "auth: {oauth2: ...}"')
    tls = getattr(settings, "tls", None)
    browser.sign_in(grants.Client(settings.auth.oauth2, step, tls and Certificates(tls, step)), step, show)


class HttpConnection:
    base_url = ""
    pace: Pace | None = None
    _credentials = Credentials()
    _silence_seconds: float = DEFAULT_SILENCE_SECONDS
    _certificates: Certificates | None = None
    _jar_name: str | None = None

    def __init__(self) -> None:
        self.headers: dict[str, str] = {}
        # Whether the thread has waited for the turn of its next request already.
        self._turn = threading.local()

    def configure(self, base_url: str, settings: CommonSettings, step: StepContext) -> None:
        self.base_url, self.headers = base_url.strip(), header_texts(step.render(settings.headers))
        self._certificates = Certificates(settings.tls, step) if settings.tls else None
        self._credentials = credentials_for(settings.auth, step, self._certificates)
        self._silence_seconds, self.pace = settings.timeout, settings.rate_limit.pace if settings.rate_limit else None

    def wait_for_turn(self, step: StepContext) -> None:
        """Call this before the effect begins. A write that is killed while it waits here is then not in doubt."""
        if self.pace:
            self.pace.wait(step)
            self._turn.is_taken = True

    def _cookies(self, step: StepContext) -> Cookies:
        from operations.http.cookies import Cookies

        return Cookies(step, str(self._jar_name))

    def keep_cookies(self, response: Response, step: StepContext) -> None:
        """For a replay, which sends nothing."""
        self._cookies(step).keep(response["cookies"])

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
            certificates=self._certificates,
            cookies=self._cookies(step) if self._jar_name else None,
        )
        for attempt in (1, 2, 3):
            if self.pace and not self._turn.__dict__.pop("is_taken", False):
                self.pace.wait(step)
            signed = self._credentials.sign(outgoing, step)
            response = send(signed, step, repeatable=repeatable, on_chunk=on_chunk)
            if self.pace and response["status"] == 429:
                self.pace.hold(retry_after(response["headers"]) or 0)
            is_refused = response["status"] == 401 and "follows_write" not in response
            may_retry = attempt == 1 or (attempt == 2 and self._credentials.may_be_stale)
            if not (is_refused and may_retry and self._credentials.forget(signed)):
                break
        file = response.pop("file", None)
        response = self._credentials.scrub(signed, response, step)
        if file:
            response["file"] = file
        if outgoing.cookies and outgoing.cookies.received:
            response["cookies"] = outgoing.cookies.received
        if "not_text" in response:
            raise NotText(response)
        return response


def open_connection(settings: HttpSettings, step: StepContext) -> HttpConnection:
    """A web service, for `http` steps. With `openapi`, its operations are also tools for an `agent`."""
    connection, server = HttpConnection(), settings.openapi and settings.openapi.server
    connection.configure(step.render(settings.base_url) if settings.base_url else str(server), settings, step)
    connection._jar_name = settings._name if settings.cookies else None
    return connection


NO_CONNECTION = HttpConnection()


def _operations(settings: HttpSettings) -> dict[str, ServiceOperation]:
    return settings.openapi.listed() if settings.openapi else {}


HTTP = ConnectionType(HttpSettings, open_connection, serves=("http",), sign_in=sign_in, operations=_operations)
