"""Credentials. They are added when a request is sent, so the journal and the log never hold them."""

from __future__ import annotations

import threading
import time
from base64 import b64encode
from typing import Literal, Self
from urllib.parse import quote_plus

from pydantic import Field, model_validator

from engine import Settings, StepContext, StepError, Template, Value, from_json
from operations.http.addresses import encode_fields, with_fields
from operations.http.statuses import is_transient, retry_after
from operations.http.transport import Outgoing, Response, checked_header, send

_EXPIRY_MARGIN_SECONDS = 30
_POLL_SECONDS = 0.25


class Basic(Settings):
    username: Template[str] = Field(description="The user's name.")
    password: Template[str] = Field(Template(""), description="The user's password.")


class ApiKey(Settings):
    header: str | None = Field(None, description="The header that carries the key.")
    query: str | None = Field(None, description="The query parameter that carries the key.")
    value: Template[str] = Field(description="The key.")

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if (self.header is None) == (self.query is None):
            raise ValueError('takes one of "header" and "query"')
        return self


class OAuth2(Settings):
    token_url: Template[str] = Field(description="Where tokens are fetched, by the client credentials grant.")
    client_id: Template[str] = Field(description="The client's id.")
    client_secret: Template[str] = Field(description="The client's secret.")
    scope: Template[str] | None = Field(None, description="The scopes, separated by spaces.")
    audience: Template[str] | None = Field(None, description="The API that the token is for, as Auth0 asks for it.")
    resource: Template[str | list[str]] | None = Field(
        None, description="The address of the API that the token is for (RFC 8707), or a list of them."
    )
    send_as: Literal["body", "basic"] = Field("body", description="How the token request carries id and secret.")


class Auth(Settings):
    hints = {"type": 'the kind is itself the key, as in "auth: {bearer: ...}"'}  # noqa: RUF012

    bearer: Template[str] | None = Field(None, description="A token for `Authorization: Bearer`.")
    basic: Basic | None = Field(None, description="A user and password.")
    api_key: ApiKey | None = Field(None, description="A key in a header or in the query.")
    oauth2: OAuth2 | None = Field(None, description="Tokens that are fetched and refreshed as needed.")

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.bearer, self.basic, self.api_key, self.oauth2)) != 1:
            raise ValueError("takes one of: bearer, basic, api_key, oauth2")
        return self


def _basic(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode(errors="replace")).decode()


class Credentials:
    def __init__(self, headers: dict[str, str] | None = None, query: str = "") -> None:
        self.headers = dict(checked_header(name, value) for name, value in (headers or {}).items())
        self._query = query

    @staticmethod
    def of(auth: Auth, step: StepContext) -> Credentials:
        if auth.oauth2:
            return _Tokens(auth.oauth2, step)
        if auth.basic:
            username, password = step.render(auth.basic.username), step.render(auth.basic.password)
            return Credentials({"authorization": _basic(username, password)})
        if key := auth.api_key:
            value = step.render(key.value)
            if key.header:
                return Credentials({key.header: value})
            return Credentials(query=encode_fields({str(key.query): value}))
        return Credentials({"authorization": f"Bearer {step.render(auth.bearer or Template(''))}"})

    def sign(self, request: Outgoing, step: StepContext) -> Outgoing:
        url, headers = with_fields(request.url, self._query), {**self.headers, **request.headers}
        return request._replace(url=url, headers=headers, key_field=self._query)

    def forget(self, signed: Outgoing) -> bool:
        """The service has refused the credentials in this request. Gives whether there are others to try."""
        return False

    def scrub(self, signed: Outgoing, response: Response, step: StepContext) -> Response:
        """Masks a fetched token in the response. The run cannot, because no secret variable holds it."""
        return response


class _Tokens(Credentials):
    def __init__(self, settings: OAuth2, step: StepContext) -> None:
        super().__init__()
        client = {"client_id": step.render(settings.client_id), "client_secret": step.render(settings.client_secret)}
        fields: dict[str, Value] = {"grant_type": "client_credentials"}
        fields["scope"] = settings.scope and step.render(settings.scope)
        fields["audience"] = (settings.audience and step.render(settings.audience)) or None
        fields["resource"] = (settings.resource and step.render(settings.resource)) or None
        headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        if settings.send_as == "basic":
            # Unlike a user's, a client's id and secret are form-encoded first (RFC 6749, 2.3.1).
            headers["authorization"] = _basic(*(quote_plus(text, errors="replace") for text in client.values()))
        body = encode_fields(fields if settings.send_as == "basic" else fields | client)
        url = step.render(settings.token_url)
        self._request = Outgoing("POST", url, headers, body.encode(), 60, body_is_credential=True)
        self._lock = threading.Lock()
        self._authorization = ""
        self._expires = 0.0

    def sign(self, request: Outgoing, step: StepContext) -> Outgoing:
        # Another step may be fetching the token, and have more time for that than this one.
        deadline = time.monotonic() + step.seconds_left()
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            step.check_stop()
            if time.monotonic() >= deadline:
                raise StepError(f"no OAuth2 token: {step.waits.timed_out()}")
        try:
            if time.time() >= self._expires:
                self._fetch(step)
            return request._replace(headers={**request.headers, "authorization": self._authorization})
        finally:
            self._lock.release()

    def _fetch(self, step: StepContext) -> None:
        try:
            response = send(self._request, step, repeatable=True)
        except StepError as error:
            error.message = f"no OAuth2 token: {error.message}"
            raise
        status = response["status"]
        if status >= 300:
            # The run masks a secret in several encodings, but not in Base64 of its form-encoding.
            basic = self._request.headers.get("authorization", "").removeprefix("Basic ")
            body = step.output.mask(response["body"], basic) if basic else response["body"]
            message = f"no OAuth2 token: {self._request.url} answered {status}: {step.cut(body, 300)}"
            delay = retry_after(response["headers"])
            raise StepError(message, status=status, retryable=is_transient(status), retry_after=delay)
        try:
            grant = from_json(response["body"])
            token, lifetime = grant["access_token"], float(grant.get("expires_in") or 3600)
            _, self._authorization = checked_header("authorization", "Bearer " + token)
        except (ValueError, KeyError, TypeError):
            message = f'no OAuth2 token: the answer of {self._request.url} is not JSON with an "access_token"'
            raise StepError(message, retryable=False) from None
        self._expires = time.time() + max(lifetime - _EXPIRY_MARGIN_SECONDS, lifetime / 2)

    def forget(self, signed: Outgoing) -> bool:
        # The lock may be held for as long as a fetch takes. Without it, a token is at worst fetched once too often.
        if signed.headers["authorization"] == self._authorization:
            self._expires = 0.0
        return True

    def scrub(self, signed: Outgoing, response: Response, step: StepContext) -> Response:
        token = signed.headers["authorization"].removeprefix("Bearer ")
        return step.output.mask(response, token)  # type: ignore[no-any-return]
