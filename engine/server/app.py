"""The web application: its routes, and what callers see of failures."""

import logging

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engine import Project
from engine.errors import StoreError, UsageError
from engine.server.health import Health
from engine.server.pool import Busy, RunPool
from engine.server.triggers.api import Triggers
from engine.server.triggers.bodies import json_response
from engine.server.viewer.routes import viewer_routes

log = logging.getLogger(__name__)


def create_app(
    project: Project, pool: RunPool, token: str, max_body_bytes: int, max_upload_bytes: int | None
) -> Starlette:
    """Raises UsageError if a trigger has no key."""
    health = Health(project.store)

    async def healthz(request: Request) -> Response:
        if await health.takes_writes():
            return json_response({"status": "ok"})
        return json_response({"status": "unavailable", "error": "the store takes no writes"}, 503)

    routes = [
        Route("/healthz", healthz),
        Route("/api{path:path}", Triggers(project, pool)),
        *viewer_routes(project, pool, token),
    ]
    handlers = {HTTPException: _refused, Busy: _busy, StoreError: _unable, UsageError: _unable, Exception: _failed}
    app = Starlette(routes=routes, exception_handlers=handlers)
    app.state.max_body_bytes, app.state.max_upload_bytes = max_body_bytes, max_upload_bytes
    return app


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return json_response({"error": error.detail}, error.status_code, error.headers)


async def _busy(request: Request, error: Exception) -> Response:
    return json_response({"error": str(error)}, 429, {"Retry-After": "1"})


async def _unable(request: Request, error: Exception) -> Response:
    """Nothing ran. The reason goes only to the server's log, as the caller can neither mend it nor may see it."""
    log.error("%s", error)
    return json_response({"error": "the server cannot do this now; try again later"}, 503, {"Retry-After": "30"})


async def _failed(request: Request, error: Exception) -> Response:
    return json_response({"error": "internal error"}, 500)
