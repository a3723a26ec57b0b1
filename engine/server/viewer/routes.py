"""The viewer's routes, and the check and headers that they share."""

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import signature
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import BaseRoute, Route

from engine import InputError, Project, ProjectError, UsageError
from engine.api.log_json import in_chunks, json_pieces
from engine.api.outline import outline_of
from engine.api.project import definition_of
from engine.api.serving.openapi import describe_api
from engine.api.serving.sign_ins import record_action
from engine.api.users import Role, User
from engine.data.values import Json
from engine.errors import DamagedRow, NeedsForce, StoreError
from engine.server.pool import RunPool
from engine.server.triggers.bodies import json_response, parse_json, read_body
from engine.server.triggers.credentials import CHALLENGE
from engine.server.viewer import pages
from engine.server.viewer.access import Access
from engine.server.viewer.data import ProjectData
from engine.server.viewer.files import Files
from engine.server.viewer.forks import Forks
from engine.server.viewer.rows import whole_row
from engine.server.viewer.run_list import list_runs
from engine.server.viewer.variables import RunVariables

log = logging.getLogger(__name__)

Endpoint = Callable[[Request], Awaitable[Response]]
Handler = Callable[[Request, User], Awaitable[Response]]
Act = Callable[..., Json | Response]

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


def route_table(
    project: Project, pool: RunPool, access: Access, reloads: Json | None = None
) -> list[tuple[str, Role, Handler]]:
    """Each route, with the least role that it needs. A function that has a parameter `user` is given the caller."""
    data, logged = ProjectData(project, pool, reloads), partial(_logged, project)
    variables, files = RunVariables(project), Files(project)
    return [
        ("GET /static/{name:path}", "viewer", _static),
        ("GET /user", "viewer", _user),
        ("POST /sign-out", "viewer", access.sign_out),
        ("GET /openapi.json", "viewer", _reading(lambda query: describe_api(project))),
        ("GET /project", "viewer", _reading(data.project)),
        ("GET /project/outline", "viewer", _reading(lambda query: outline_of(definition_of(project)))),
        ("GET /project/changes", "viewer", _reading(data.changes)),
        ("GET /questions", "viewer", _reading(data.questions)),
        ("GET /runs", "viewer", _reading(partial(list_runs, project))),
        ("GET /runs/{run}", "viewer", _reading_log(data.log)),
        ("GET /runs/{run}/effects/{row:int}", "viewer", _reading_log(data.effects)),
        ("GET /runs/{run}/rows/{row:int}", "viewer", _reading_log(partial(whole_row, project))),
        ("GET /runs/{run}/matches", "viewer", _reading(data.matches)),
        ("GET /runs/{run}/variables", "viewer", _reading(variables.variables)),
        ("GET /runs/{run}/files/{sha256}", "viewer", files.download),
        ("POST /files", "admin", files.upload),
        ("POST /runs/{run}/evaluate", "admin", _acting(variables.evaluate, 200)),
        ("POST /runs/{run}/approve", "approver", _acting(data.approve)),
        ("POST /runs/{run}/reject", "approver", _acting(data.reject)),
        ("POST /runs", "admin", _acting(logged("started", data.start))),
        ("POST /runs/{run}/resume", "admin", _acting(logged("resumed", data.resume))),
        ("POST /runs/{run}/cancel", "admin", _acting(data.cancel)),
        ("POST /runs/{run}/fork", "admin", _acting(logged("forked", Forks(project, pool).fork))),
    ]


def viewer_routes(project: Project, pool: RunPool, token: str, reloads: Json | None = None) -> list[BaseRoute]:
    access = Access(project, token)

    async def home(request: Request) -> Response:
        if request.method == "POST":
            return await pages.sign_in(request, access)
        return pages.static_file("index.html") if await access.user_of(request) else pages.ask_to_sign_in(request)

    routes: list[BaseRoute] = [Route("/", _with_headers(home), methods=["GET", "POST"])]
    for line, role, handler in route_table(project, pool, access, reloads):
        method, path = line.split()
        routes.append(Route(path, _with_headers(_guarded(handler, role, access)), methods=[method]))
    return routes


async def _static(request: Request, user: User) -> Response:
    return pages.static_file(request.path_params["name"])


async def _user(request: Request, user: User) -> Response:
    return json_response({"name": user.name, "role": user.role})


def _reading(read: Callable[..., Json]) -> Handler:
    async def handler(request: Request, user: User) -> Response:
        call = partial(_call, read, request.query_params, user, request.path_params)
        # A long list is also slow to encode, which must not hold up the triggers.
        return await run_in_threadpool(lambda: json_response(call()))

    return handler


def _reading_log(read: Callable[..., Json]) -> Handler:
    async def handler(request: Request, user: User) -> Response:
        try:
            found = await run_in_threadpool(_call, read, request.query_params, user, request.path_params)
        except DamagedRow as damage:
            raise HTTPException(500, str(damage)) from None
        # Each chunk is made on a thread, once the client has taken the last. A lone surrogate becomes its escape.
        chunks = (chunk.encode(errors="backslashreplace") for chunk in in_chunks(json_pieces(found)))
        return StreamingResponse(chunks, media_type="application/json")

    return handler


def _acting(act: Act, status: int = 202) -> Handler:
    """`act` takes the body. It may give a whole response, for a refusal that says more than its message."""

    async def handler(request: Request, user: User) -> Response:
        body = parse_json(await read_body(request) or b"{}")
        if not isinstance(body, dict):
            raise HTTPException(422, "the body should be a JSON object")
        try:
            answer = await run_in_threadpool(_call, act, body, user, request.path_params)
        except InputError as error:
            return json_response({"error": str(error), "faults": error.faults, "names": error.names}, 422)
        except NeedsForce as error:
            return json_response({"error": str(error), "needs_force": True}, 409)
        except (UsageError, ProjectError) as error:
            return json_response({"error": str(error)}, 409)
        return answer if isinstance(answer, Response) else json_response(answer, status)

    return handler


def _logged(project: Project, action: str, act: Act) -> Act:
    """Notes who did it, in the log of the run that `act` names in its answer."""

    def logged(body: Json, user: User, **path: Any) -> Json | Response:
        answer: Json | Response = _call(act, body, user, path)
        if not isinstance(answer, Response):
            try:
                record_action(project, answer["run"], action, user)
            except StoreError as error:
                # It has been done, and a caller who heard of a failure would do it again.
                what = f"The run {answer['run']} was {action} by {user.logged_as()}"
                log.error("%s, which is not in its log: %s", what, error)
        return answer

    return logged


def _call(function: Callable[..., Any], given: object, user: User, path: dict[str, Any]) -> Any:
    return function(given, **path, **({"user": user} if "user" in signature(function).parameters else {}))


def _guarded(handler: Handler, role: Role, access: Access) -> Endpoint:
    async def guarded(request: Request) -> Response:
        user = await access.user_of(request)
        if user is None:
            raise HTTPException(401, "sign in, or send a user's token or STUDIOLO_TOKEN as a bearer token", CHALLENGE)
        if not user.may(role):
            raise HTTPException(403, f'this needs the role "{role}", and {user.name} has the role "{user.role}"')
        return await handler(request, user)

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
