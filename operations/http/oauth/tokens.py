"""The credentials of a connection with `oauth2`: an access token, which is renewed as needed."""

from __future__ import annotations

import threading
import time
from contextlib import AbstractContextManager
from typing import Any

from engine import StepContext, StepError
from operations.http.auth import Credentials
from operations.http.oauth.grants import Client, Grant
from operations.http.transport import Outgoing, Response

_POLL_SECONDS = 0.25


def kept_grant(client: Client, step: StepContext) -> AbstractContextManager[Any]:
    """Where the store keeps the client's tokens. One process at a time is inside the block."""
    given = client.given
    name = f"oauth2 {given['token_url']} {given['client_id']}"
    if "refresh_token" in given:
        # All connections that began with this token must go on with the same successor, whatever their client secret.
        return step.stored.vault(name, given["refresh_token"])
    return step.stored.vault(f"{name} {step.project.name} {client.connection}", given.get("client_secret", ""))


class Tokens(Credentials):
    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._lock = threading.Lock()
        self._grant = Grant()
        self._refused = ""

    def sign(self, request: Outgoing, step: StepContext) -> Outgoing:
        # Another step may be fetching the token, and have more time for that than this one.
        deadline = time.monotonic() + step.seconds_left()
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            step.check_stop()
            if time.monotonic() >= deadline:
                raise StepError(f"no OAuth2 token: {step.waits.timed_out()}")
        try:
            # Each run looks once whether someone else has signed in since.
            may_be_replaced = "authorize_url" in self._client.given and self not in step.notes
            if may_be_replaced or not self._is_good(self._grant):
                self._grant, self._refused, step.notes[self] = self._fetch(step), "", True
            return request._replace(headers={**request.headers, "authorization": f"Bearer {self._grant.access_token}"})
        finally:
            self._lock.release()

    def _is_good(self, grant: Grant) -> bool:
        return time.time() < grant.expires and grant.access_token != self._refused

    def _fetch(self, step: StepContext) -> Grant:
        client, given = self._client, self._client.given
        if "private_key" in given:
            return client.by_jwt(step)
        if "refresh_token" not in given and "authorize_url" not in given:
            return client.by_secret(step)
        with kept_grant(client, step) as kept:
            grant = Grant(*kept.value) if kept.value else Grant(refresh_token=given.get("refresh_token", ""))
            # Another process may have renewed it. One that cannot be renewed is used until the service refuses it.
            is_the_last = not grant.refresh_token and grant.access_token not in ("", self._refused)
            self.may_be_stale = self._is_good(grant) or is_the_last
            if self.may_be_stale:
                return grant
            if not grant.refresh_token:
                raise StepError(f'"{client.connection}" has no OAuth2 token; {self._advice(step)}', retryable=False)
            try:
                grant = client.by_refresh_token(grant.refresh_token, step)
            except StepError as error:
                if error.status in (400, 401):
                    error.message = (
                        f"{error.message.rstrip()}. If that has expired or was revoked, {self._advice(step)}"
                    )
                raise
            kept.save(list(grant))
            return grant

    def _advice(self, step: StepContext) -> str:
        if "authorize_url" not in self._client.given:
            return 'give the connection a new "refresh_token"'
        return f"sign in with: {step.project.login_command(self._client.connection)}"

    def forget(self, signed: Outgoing) -> bool:
        # The lock may be held for as long as a fetch takes. Without it, a token is at worst fetched once too often.
        if signed.headers["authorization"] == f"Bearer {self._grant.access_token}":
            self._refused = self._grant.access_token
        return True

    def scrub(self, signed: Outgoing, response: Response, step: StepContext) -> Response:
        token = signed.headers["authorization"].removeprefix("Bearer ")
        return step.output.mask(response, token)  # type: ignore[no-any-return]
