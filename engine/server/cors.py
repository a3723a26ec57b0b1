"""Lets the pages of the origins that a trigger or a chat lists call it."""

from collections.abc import Callable, Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from engine.server.triggers.api import RUN_HEADER

_EXPOSED = (RUN_HEADER, "Location", "Retry-After", "x-should-retry")


class Cors:
    """`origins_for` takes a request and the method that it is about. Cookies are never allowed."""

    def __init__(self, app: ASGIApp, origins_for: Callable[[Request, str], Sequence[str]]) -> None:
        self._app, self._origins_for = app, origins_for

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, app = Request(scope), self._app
        if "origin" in request.headers:
            asked = request.headers.get("access-control-request-method") if request.method == "OPTIONS" else None
            if origins := self._origins_for(request, asked or request.method):
                app = CORSMiddleware(app, origins, allow_methods=["*"], allow_headers=["*"], expose_headers=_EXPOSED)
        await app(scope, receive, send)
