"""Who may use a trigger."""

from __future__ import annotations

import hmac
import time
from base64 import b64encode
from ipaddress import ip_address
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException

from engine.errors import StepError, UsageError

if TYPE_CHECKING:
    from starlette.datastructures import Headers

    from engine import Project
    from engine.project.model.triggers import Auth, Hmac

_SLACK_SKEW_SECONDS = 300


class Guard:
    """The check of one trigger's callers. There is none without a key: raises UsageError."""

    def __init__(self, auth: Auth, project: Project, operation: str) -> None:
        self._auth = auth
        subject = f'the key of the trigger of "{operation}" ({auth.key.position})'
        try:
            key = project.render(auth.key)
        except StepError as error:
            raise UsageError(f"{subject} is missing: {error.message}") from None
        if not key.strip():
            raise UsageError(f"{subject} is empty; give its variable a value")
        self._key = key.encode(errors="surrogateescape")

    def check_head(self, headers: Headers) -> None:
        """What needs no body, so that a stranger's is not even read."""
        if self._auth.bearer:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not _same(token.strip(), self._key.strip()):
                raise HTTPException(401, "the bearer token is missing or wrong", {"WWW-Authenticate": "Bearer"})
        elif (name := self._auth.hmac.header if self._auth.hmac else "X-Slack-Signature") not in headers:
            raise HTTPException(401, f"the header {name} is missing")

    def check_body(self, headers: Headers, body: bytes) -> None:
        if self._auth.hmac and not self._is_signed(self._auth.hmac, headers, body):
            raise HTTPException(401, "the signature is wrong")
        if self._auth.slack and not self._is_from_slack(headers, body):
            raise HTTPException(401, "the signature is wrong, or its timestamp is more than five minutes off")

    def _is_signed(self, form: Hmac, headers: Headers, body: bytes) -> bool:
        digest, given, prefix = (
            hmac.digest(self._key, body, form.algorithm),
            headers[form.header],
            form.signature_prefix,
        )
        if not given.startswith(prefix):
            return False
        if form.encoding == "base64":
            return _same(given.removeprefix(prefix), b64encode(digest))
        return _same(given.removeprefix(prefix).lower(), digest.hex().encode())

    def _is_from_slack(self, headers: Headers, body: bytes) -> bool:
        sent = headers.get("x-slack-request-timestamp", "")
        if not (sent.isdecimal() and len(sent) < 20 and abs(time.time() - int(sent)) <= _SLACK_SKEW_SECONDS):
            return False
        digest = hmac.digest(self._key, f"v0:{sent}:".encode() + body, "sha256")
        return _same(headers["x-slack-signature"], f"v0={digest.hex()}".encode())


def _same(header: str, expected: bytes) -> bool:
    # Starlette reads headers as Latin-1, so this gives back the bytes that were sent.
    return hmac.compare_digest(header.encode("latin-1"), expected)


def refuse_other_pages(headers: Headers, *, has_key: bool) -> None:
    """A browser reaches addresses that the author of a page cannot, so it must show that the page is ours."""
    site, origin, host = headers.get("sec-fetch-site"), headers.get("origin"), headers.get("host", "")
    if site is not None:
        allowed = site in ("same-origin", "none")
    elif origin is not None:
        # The owner of a domain can point it at this server, which makes the two agree.
        allowed = origin.partition("://")[2] == host and (has_key or _is_address(host))
    else:
        # Over plain HTTP a browser's GET has neither header. Every browser calls itself Gecko, or like it.
        allowed = has_key or "Gecko" not in headers.get("user-agent", "")
    if not allowed:
        raise HTTPException(403, "a browser can start a run only from a page of this server")


def _is_address(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
