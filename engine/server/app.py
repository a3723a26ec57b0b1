"""The web application: its routes, and what callers see of failures."""

import logging
from collections.abc import Mapping

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engine import Project
from engine.errors import StoreError, UsageError
from engine.server.chat.routes import PREFIX, Chats, error_body
from engine.server.cors import Cors
from engine.server.health import Health
from engine.server.pool import Busy, RunPool
from engine.server.triggers.api import Triggers
from engine.server.triggers.bodies import json_response
from engine.server.viewer.routes import viewer_routes

log = logging.getLogger(__name__)


def create_app(
    project: Project,
    pool: RunPool,
    token: str,
    max_body_bytes: int,
    max_upload_bytes: int | None,
    reloads: dict[str, int] | None = None,
) -> Starlette:
    """Raises UsageError if a trigger has no key."""
    health = Health(project.store)

    async def healthz(request: Request) -> Response:
        if await health.takes_writes():
            return json_response({"status": "ok"})
        return json_response({"status": "unavailable", "error": "the store takes no writes"}, 503)

    triggers, chats = Triggers(project, pool), Chats(project, pool)

    def origins_for(request: Request, method: str) -> list[str]:
        return chats.origins if _is_for_chat(request) else triggers.origins_for(request, method)

    routes = [
        Route("/healthz", healthz),
        Route("/api{path:path}", triggers),
        *chats.routes(),
        *viewer_routes(project, pool, token, reloads),
    ]
    handlers = {HTTPException: _refused, Busy: _busy, StoreError: _unable, UsageError: _unable, Exception: _failed}
    app = Starlette(routes=routes, middleware=[Middleware(Cors, origins_for)], exception_handlers=handlers)
    app.state.max_body_bytes, app.state.max_upload_bytes = max_body_bytes, max_upload_bytes
    return app


def _is_for_chat(request: Request) -> bool:
    return bool(request.scope["path"].startswith(PREFIX))


def _error(request: Request, message: str, status: int, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(error_body(message, status) if _is_for_chat(request) else {"error": message}, status, headers)


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _error(request, error.detail, error.status_code, error.headers)


async def _busy(request: Request, error: Exception) -> Response:
    return _error(request, str(error), 429, {"Retry-After": "1"})


async def _unable(request: Request, error: Exception) -> Response:
    """Nothing ran. The reason goes only to the server's log, as the caller can neither mend it nor may see it."""
    log.error("%s", error)
    return _error(request, "the server cannot do this now; try again later", 503, {"Retry-After": "30"})


async def _failed(request: Request, error: Exception) -> Response:
    return _error(request, "internal error", 500, {"x-should-retry": "false"})
