"""Credentials. They are added when a request is sent, so the journal and the log never hold them."""

from __future__ import annotations

from base64 import b64encode
from typing import Literal, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from engine import Settings, StepContext, Template
from operations.http.addresses import encode_fields, with_fields
from operations.http.transport import Outgoing, Response, checked_header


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
    token_url: Template[str] = Field(description="Where tokens are fetched.")
    client_id: Template[str] = Field(description="The client's id. For a JWT, it is the issuer.")
    client_secret: Template[str] | None = Field(None, description="The client's secret.")
    scope: Template[str] | None = Field(None, description="The scopes, separated by spaces.")
    audience: Template[str] | None = Field(
        None, description="The API that the token is for, as Auth0 asks for it. For a JWT, by default `token_url`."
    )
    resource: Template[str | list[str]] | None = Field(
        None, description="The address of the API that the token is for (RFC 8707), or a list of them."
    )
    send_as: Literal["body", "basic"] = Field("body", description="How the token request carries id and secret.")
    refresh_token: Template[str] | None = Field(None, description="The first refresh token. Later ones are stored.")
    authorize_url: Template[str] | None = Field(None, description="Where `studiolo login` lets a person sign in.")
    redirect_uri: Template[str] | None = Field(
        None, description="For `login`, if the service wants a fixed one, such as `http://localhost:8765/callback`."
    )
    private_key: Template[str] | None = Field(None, description="The text of a PEM key that signs a JWT (RFC 7523).")
    subject: Template[str] | None = Field(None, description="The user whom the JWT is for.")
    # The name of the connection.
    _owner: str = PrivateAttr("")

    @model_validator(mode="after")
    def _has_one_grant(self, info: ValidationInfo) -> Self:
        grants = [name for name in ("refresh_token", "authorize_url", "private_key") if getattr(self, name)]
        if len(grants) > 1:
            raise ValueError(f'takes "{grants[0]}" or "{grants[1]}", not both')
        if not grants and not self.client_secret:
            raise ValueError('needs "client_secret", or one of "refresh_token", "authorize_url" and "private_key"')
        for name, needed in (("subject", "private_key"), ("redirect_uri", "authorize_url")):
            if getattr(self, name) and needed not in grants:
                raise ValueError(f'takes "{name}" only with "{needed}"')
        self._owner = info.context.facts.owner.name if info.context and info.context.facts.owner else ""
        return self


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


def basic_header(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode(errors="replace")).decode()


class Credentials:
    # Whether another process has fetched them, so that newer ones may work where these are refused.
    may_be_stale = False

    def __init__(self, headers: dict[str, str] | None = None, query: str = "") -> None:
        self.headers = dict(checked_header(name, value) for name, value in (headers or {}).items())
        self._query = query

    def sign(self, request: Outgoing, step: StepContext) -> Outgoing:
        url, headers = with_fields(request.url, self._query), {**self.headers, **request.headers}
        return request._replace(url=url, headers=headers, key_field=self._query)

    def forget(self, signed: Outgoing) -> bool:
        """The service has refused the credentials in this request. Gives whether there are others to try."""
        return False

    def scrub(self, signed: Outgoing, response: Response, step: StepContext) -> Response:
        """Masks a fetched token in the response. The run cannot, because no secret variable holds it."""
        return response


def plain_credentials(auth: Auth, step: StepContext) -> Credentials:
    """For all kinds but OAuth2."""
    if auth.basic:
        username, password = step.render(auth.basic.username), step.render(auth.basic.password)
        return Credentials({"authorization": basic_header(username, password)})
    if key := auth.api_key:
        value = step.render(key.value)
        return (
            Credentials({key.header: value})
            if key.header
            else Credentials(query=encode_fields({str(key.query): value}))
        )
    return Credentials({"authorization": f"Bearer {step.render(auth.bearer or Template(''))}"})
