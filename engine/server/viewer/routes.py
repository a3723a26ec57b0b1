"""The viewer's routes, and the check and headers that they share."""

from collections.abc import Awaitable, Callable

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from engine import InputError, Project, ProjectError, UsageError
from engine.api.log_json import in_chunks, json_pieces
from engine.errors import DamagedRow
from engine.server.pool import RunPool
from engine.server.triggers.bodies import json_response, parse_json, read_body
from engine.server.triggers.credentials import CHALLENGE
from engine.server.viewer import pages
from engine.server.viewer.access import is_admin, sign_out
from engine.server.viewer.data import Json, ProjectData

Endpoint = Callable[[Request], Awaitable[Response]]

_HEADERS = {
    "Cache-Control": "no-store",
    # Trusted types make the browser refuse any attempt to turn text into markup.
    "Content-Security-Policy": (
        f"{pages.POLICY}; script-src 'self'; style-src 'self'; connect-src 'self'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def viewer_routes(project: Project, pool: RunPool, token: str) -> list[BaseRoute]:
    data = ProjectData(project, pool)

    async def home(request: Request) -> Response:
        if request.method == "POST":
            return await pages.sign_in(request, token)
        return pages.static_file("index.html") if is_admin(request, token) else pages.sign_in_page()

    async def static(request: Request) -> Response:
        return pages.static_file(request.path_params["name"])

    private = {
        "GET /static/{name:path}": static,
        "POST /sign-out": sign_out,
        "GET /project": _reading(data.project),
        "GET /questions": _reading(data.questions),
        "GET /runs": _reading(data.runs),
        "POST /runs": _acting(data.start),
        "GET /runs/{run}": _reading_log(data.log),
        "GET /runs/{run}/effects/{row:int}": _reading_log(data.effects),
        "POST /runs/{run}/approve": _acting(data.approve),
        "POST /runs/{run}/reject": _acting(data.reject),
        "POST /runs/{run}/resume": _acting(data.resume),
        "POST /runs/{run}/cancel": _acting(data.cancel),
    }
    routes: list[BaseRoute] = [Route("/", _with_headers(home), methods=["GET", "POST"])]
    for line, endpoint in private.items():
        method, path = line.split()
        routes.append(Route(path, _with_headers(_for_admins(endpoint, token)), methods=[method]))
    return routes


def _reading(read: Callable[..., Json]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        # A long list is also slow to encode, which must not hold up the triggers.
        return await run_in_threadpool(lambda: json_response(read(request.query_params, **request.path_params)))

    return endpoint


def _reading_log(read: Callable[..., Json]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        try:
            log = await run_in_threadpool(read, request.query_params, **request.path_params)
        except DamagedRow as damage:
            raise HTTPException(500, str(damage)) from None
        # Each chunk is made on a thread, once the client has taken the last. A lone surrogate becomes its escape.
        chunks = (chunk.encode(errors="backslashreplace") for chunk in in_chunks(json_pieces(log)))
        return StreamingResponse(chunks, media_type="application/json")

    return endpoint


def _acting(act: Callable[..., Json]) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        body = parse_json(await read_body(request) or b"{}")
        if not isinstance(body, dict):
            raise HTTPException(422, "the body should be a JSON object")
        try:
            return json_response(await run_in_threadpool(act, body, **request.path_params), 202)
        except InputError as error:
            return json_response({"error": str(error), "faults": error.faults}, 422)
        except (UsageError, ProjectError) as error:
            return json_response({"error": str(error)}, 409)

    return endpoint


def _for_admins(endpoint: Endpoint, token: str) -> Endpoint:
    async def guarded(request: Request) -> Response:
        if not is_admin(request, token):
            raise HTTPException(401, "sign in, or send STUDIOLO_TOKEN as a bearer token", CHALLENGE)
        return await endpoint(request)

    return guarded


def _with_headers(endpoint: Endpoint) -> Endpoint:
    async def answer(request: Request) -> Response:
        try:
            response = await endpoint(request)
        except HTTPException as refusal:
            response = json_response({"error": refusal.detail}, refusal.status_code, refusal.headers)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return answer
