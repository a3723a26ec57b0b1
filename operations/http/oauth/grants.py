"""Asks a token endpoint. No token is ever journaled or logged."""

from __future__ import annotations

import math
import time
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import quote_plus

from engine import StepContext, StepError, Value, from_json, needs_extra
from operations.http.addresses import encode_fields
from operations.http.auth import OAuth2, basic_header
from operations.http.certificates import Certificates
from operations.http.statuses import is_transient, retry_after
from operations.http.transport import Outgoing, checked_header, send

_EXPIRY_MARGIN_SECONDS = 30
_USUAL_LIFETIME_SECONDS = 3600
# Salesforce takes no JWT that lasts longer.
_ASSERTION_SECONDS = 180
_JWT_BEARER = "urn:ietf:params:oauth:grant-type:jwt-bearer"


class Grant(NamedTuple):
    access_token: str = ""
    # The Unix time from which it is renewed.
    expires: float = 0
    refresh_token: str = ""


def require_authlib(purpose: str) -> None:
    if not find_spec("authlib"):
        raise StepError(f"{purpose} {needs_extra('oauth')}", retryable=False)


class Client:
    def __init__(self, settings: OAuth2, step: StepContext, certificates: Certificates | None) -> None:
        self.given: dict[str, Value] = {
            name: step.render(one) for name, one in dict(settings).items() if one and name != "send_as"
        }
        self.connection, self._send_as, self._certificates = settings._owner, settings.send_as, certificates
        self.wishes = {name: self.given.get(name) or None for name in ("scope", "audience", "resource")}

    def by_secret(self, step: StepContext) -> Grant:
        return self.ask({"grant_type": "client_credentials"} | self.wishes, step)

    def by_refresh_token(self, token: str, step: StepContext) -> Grant:
        # Without a scope, the new token has those that were granted.
        fields = {"grant_type": "refresh_token", "refresh_token": token, "resource": self.wishes["resource"]}
        grant = self.ask(fields | ({} if "authorize_url" in self.given else {"scope": self.wishes["scope"]}), step)
        return grant._replace(refresh_token=grant.refresh_token or token)

    def by_jwt(self, step: StepContext) -> Grant:
        require_authlib('OAuth2 with a "private_key"')
        from authlib.oauth2.rfc7523 import JWTBearerGrant

        given, scope = self.given, self.wishes["scope"]
        key, algorithm = _signing_key(given["private_key"].replace("\\n", "\n"))
        assertion = JWTBearerGrant.sign(
            key,
            issuer=given["client_id"],
            audience=given.get("audience") or given["token_url"],
            subject=given.get("subject"),
            # Google reads the scope from the JWT, and others from the form.
            claims={"scope": scope} if scope else None,
            alg=algorithm,
            expires_in=_ASSERTION_SECONDS,
        )
        return self.ask({"grant_type": _JWT_BEARER, "assertion": assertion, "scope": scope}, step)

    def ask(self, fields: dict[str, Value], step: StepContext) -> Grant:
        url, secret = self.given["token_url"], self.given.get("client_secret")
        headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        if secret is not None and self._send_as == "basic":
            # Unlike a user's, a client's id and secret are form-encoded first (RFC 6749, 2.3.1).
            parts = (quote_plus(text, errors="replace") for text in (self.given["client_id"], secret))
            headers["authorization"] = basic_header(*parts)
        elif secret is not None or "assertion" not in fields:
            fields = fields | {"client_id": self.given["client_id"], "client_secret": secret}
        request = Outgoing("POST", url, headers, encode_fields(fields).encode(), 60, body_is_credential=True)
        # The service may spend the refresh token, so a stop waits for the new one.
        request = request._replace(certificates=self._certificates, must_finish="refresh_token" in fields)
        try:
            response = send(request, step, repeatable=True)
        except StepError as error:
            error.message = f"no OAuth2 token: {error.message}"
            raise
        status, body = response["status"], response["body"]
        if status < 300:
            return _grant_in(body, url)
        # The run masks its secrets in several encodings, but knows none of these.
        sent = [fields.get(name) for name in ("refresh_token", "assertion", "code")]
        for credential in filter(None, [*sent, headers.get("authorization", "").removeprefix("Basic ")]):
            body = step.output.mask(body, credential)
        message = f"no OAuth2 token: {url} answered {status}: {step.cut(body, 300)}"
        delay = retry_after(response["headers"])
        raise StepError(message, status=status, retryable=is_transient(status), retry_after=delay)


def _grant_in(body: str, url: str) -> Grant:
    try:
        answer = from_json(body)
        token, stated = answer["access_token"], answer.get("expires_in")
        checked_header("authorization", "Bearer " + token)
        lifetime = float(stated or _USUAL_LIFETIME_SECONDS)
    except (ValueError, KeyError, TypeError):
        message = f'no OAuth2 token: the answer of {url} is not JSON with an "access_token"'
        raise StepError(message, retryable=False) from None
    expires = time.time() + max(lifetime - _EXPIRY_MARGIN_SECONDS, lifetime / 2)
    return Grant(token.strip(), expires if math.isfinite(expires) else 0, str(answer.get("refresh_token") or ""))


def _signing_key(pem: str) -> tuple[object, str]:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_private_key
    from joserfc.jwk import ECKey, RSAKey

    try:
        key = load_pem_private_key(pem.encode(errors="replace"), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if isinstance(key, rsa.RSAPrivateKey):
        return RSAKey.import_key(pem.encode(errors="replace")), "RS256"
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in ("secp256r1", "secp384r1"):
        return ECKey.import_key(pem.encode(errors="replace")), f"ES{key.key_size}"
    advice = 'give the text of an RSA or EC key in PEM form, without a password, as by a variable with "file"'
    raise StepError(f'no OAuth2 token: the "private_key" cannot be used; {advice}', retryable=False)
