"""Who a request comes from: a caller with a token, or a browser that has signed in with one."""

import re

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from engine import Project
from engine.api.serving.sign_ins import SignIns
from engine.api.users import User

SIGN_IN_SECONDS = 12 * 3600


class Access:
    def __init__(self, project: Project, shared_token: str) -> None:
        self._sign_ins = SignIns(project, shared_token)

    async def user_of(self, request: Request) -> User | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        # A proxy may add a bearer token of its own, so a wrong one leaves the cookie its turn.
        is_bearer = scheme.lower() == "bearer"
        if is_bearer and (user := await run_in_threadpool(self._sign_ins.user_of_token, token.encode("latin-1"))):
            return user
        # Browsers also send the cookie for pages on other ports of this host, which SameSite does not tell apart.
        if (cookie := read_cookie(request)) and (request.method in ("GET", "HEAD") or is_same_origin(request)):
            return await run_in_threadpool(self._sign_ins.user_of_cookie, cookie, _host(request))
        return None

    async def sign_in(self, request: Request, response: Response, token: str) -> bool:
        """Puts a cookie into the response if the token is right."""
        cookie = await run_in_threadpool(self._sign_ins.begin, token.encode(), _host(request), SIGN_IN_SECONDS)
        if cookie:
            # The browser is about to lose the old cookie, and with it the means to end that one.
            await self._end(request)
            set_cookie(request, response, cookie, SIGN_IN_SECONDS)
        return bool(cookie)

    async def sign_out(self, request: Request, user: User) -> Response:
        await self._end(request)
        response = Response(status_code=204)
        set_cookie(request, response, "", 0)
        return response

    async def _end(self, request: Request) -> None:
        if cookie := read_cookie(request):
            await run_in_threadpool(self._sign_ins.end, cookie, _host(request))


def is_same_origin(request: Request) -> bool:
    """Whether the browser says that one of our own pages made the request."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP to another machine, browsers send only Origin.
    return request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")


def read_cookie(request: Request, suffix: str = "") -> str | None:
    return request.cookies.get(_cookie_name(request) + suffix)


def set_cookie(request: Request, response: Response, value: str, seconds: int, suffix: str = "") -> None:
    # Behind a proxy that ends TLS, only the browser knows the scheme. Lax lets a link in a chat message open a run.
    secure = request.headers.get("origin", "").startswith("https://")
    name = _cookie_name(request) + suffix
    response.set_cookie(name, value, seconds, path=None, secure=secure, httponly=True, samesite="lax")


def _cookie_name(request: Request) -> str:
    """Cookies belong to a host whatever the port, so two servers need two names."""
    port = re.search(r":([0-9]{1,5})$", _host(request))
    return f"studiolo_{port[1]}" if port else "studiolo"


def _host(request: Request) -> str:
    return request.headers.get("host", "")
