"""Who may use the viewer: a caller with the admin token, or a browser that has signed in with it.

The cookie is signed rather than stored, so it outlives a restart and ends when the token changes.
"""

import hmac
import re
import time

from starlette.requests import Request
from starlette.responses import Response

from engine import Project
from engine.api.users import User

SIGN_IN_SECONDS = 12 * 3600
_COOKIE = re.compile(r"([0-9]{1,12})\.[0-9a-f]{64}")


class Access:
    def __init__(self, project: Project, token: str) -> None:
        self._project = project
        self._token = token

    async def user_of(self, request: Request) -> User | None:
        return User(None, "admin") if _is_admin(request, self._token) else None

    async def sign_out(self, request: Request, user: User) -> Response:
        response = Response(status_code=204)
        _set_cookie(request, response, "", 0)
        return response


def _is_admin(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and is_token(given.encode("latin-1"), token):
        return True
    # Browsers also send the cookie for pages on other ports of this host, which SameSite does not tell apart.
    return _is_signed_in(request, token) and (request.method in ("GET", "HEAD") or is_same_origin(request))


def is_token(given: bytes, token: str) -> bool:
    return bool(token.strip()) and hmac.compare_digest(given.strip(), token.strip().encode())


def is_same_origin(request: Request) -> bool:
    """Whether the browser says that one of our own pages made the request."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP to another machine, browsers send only Origin.
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


def grant(request: Request, response: Response, token: str) -> None:
    value = _cookie_value(request, token, int(time.time()) + SIGN_IN_SECONDS)
    _set_cookie(request, response, value, SIGN_IN_SECONDS)


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    # Behind a proxy that ends TLS, only the browser knows the scheme. Lax lets a link in a chat message open a run.
    secure = request.headers.get("origin", "").startswith("https://")
    response.set_cookie(_cookie_name(request), value, seconds, path=None, secure=secure, httponly=True, samesite="lax")


def _is_signed_in(request: Request, token: str) -> bool:
    found = _COOKIE.fullmatch(request.cookies.get(_cookie_name(request), ""))
    if not found or int(found[1]) < time.time():
        return False
    return hmac.compare_digest(found[0], _cookie_value(request, token, int(found[1])))


def _cookie_name(request: Request) -> str:
    """Cookies belong to a host whatever the port, so two servers need two names."""
    port = re.search(r":([0-9]{1,5})$", request.headers.get("host", ""))
    return f"studiolo_{port[1]}" if port else "studiolo"


def _cookie_value(request: Request, token: str, expires: int) -> str:
    claim = f"viewer {request.headers.get('host')} {expires}"
    return f"{expires}.{hmac.digest(token.encode(), claim.encode(), 'sha256').hex()}"
