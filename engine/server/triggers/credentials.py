"""Who may use a trigger."""

from hmac import HMAC
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from engine.api.serving.triggers import SLACK_SIGNATURE, Gate, Trigger

CHALLENGE = {"WWW-Authenticate": "Bearer"}


def check_head(trigger: Gate, headers: Headers) -> None:
    """The checks that need no body. They come first, so that a stranger's body is not even read."""
    auth = trigger.auth
    if auth and auth.bearer:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not trigger.is_key(token):
            raise HTTPException(401, "the bearer token is missing or wrong", CHALLENGE)
    elif auth and (name := auth.hmac.header if auth.hmac else SLACK_SIGNATURE) not in headers:
        raise HTTPException(401, f"the header {name} is missing")
    if headers.get("origin") not in trigger.cors and "*" not in trigger.cors:
        _refuse_other_pages(headers, has_key=auth is not None)


def check_body(trigger: Trigger, headers: Headers, body: bytes) -> None:
    auth = trigger.auth
    if signer := trigger.signer():
        signer.update(body)
        check_signature(trigger, headers, signer)
    if auth and auth.slack and not trigger.is_from_slack(headers, body):
        raise HTTPException(401, "the signature is wrong, or its timestamp is more than five minutes off")


def check_signature(trigger: Trigger, headers: Headers, signer: HMAC) -> None:
    if not trigger.is_signed(headers, signer):
        raise HTTPException(401, "the signature is wrong")


def _refuse_other_pages(headers: Headers, *, has_key: bool) -> None:
    """Against cross-site request forgery: another site's page could reach this server through a visitor's browser."""
    site, origin, host = headers.get("sec-fetch-site"), headers.get("origin"), headers.get("host", "")
    if site is not None:
        allowed = site in ("same-origin", "none")
    elif origin is not None:
        # By DNS rebinding, the owner of any domain can make Origin and Host agree.
        allowed = origin.partition("://")[2] == host and (has_key or _is_address(host))
    else:
        # Over plain HTTP a browser's GET has neither header. Every browser calls itself Gecko, or like it.
        allowed = has_key or "Gecko" not in headers.get("user-agent", "")
    if not allowed:
        raise HTTPException(
            403, 'a browser can start a run only from a page of this server, or of an origin under "cors"'
        )


def _is_address(host: str) -> bool:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
