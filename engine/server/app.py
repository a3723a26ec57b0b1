"""The web application: its routes, and what callers see of failures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from engine.server.bodies import DEFAULT_BODY_BYTES, json_response
from engine.server.pool import Busy, RunPool
from engine.server.viewer import viewer_routes

if TYPE_CHECKING:
    from engine import Project


def create_app(project: Project, pool: RunPool, token: str, *, max_body_bytes: int = DEFAULT_BODY_BYTES) -> Starlette:
    routes = [Route("/healthz", _health), *viewer_routes(project, pool, token)]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _refused, Busy: _busy, Exception: _failed})
    app.state.max_body_bytes = max_body_bytes
    return app


async def _health(request: Request) -> Response:
    return json_response({"status": "ok"})


async def _refused(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return json_response({"error": error.detail}, error.status_code, error.headers)


async def _busy(request: Request, error: Exception) -> Response:
    return json_response({"error": str(error)}, 429, {"Retry-After": "1"})


async def _failed(request: Request, error: Exception) -> Response:
    return json_response({"error": "internal error"}, 500)
