"""The viewer's files, and the sign-in page that stands in for them."""

import logging
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from engine.errors import StoreError
from engine.server.triggers.bodies import read_body
from engine.server.triggers.credentials import CHALLENGE
from engine.server.viewer.access import Access, is_same_origin, read_cookie, set_cookie

log = logging.getLogger(__name__)

POLICY = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; img-src data:"

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript"}
_PROBLEMS = {
    "token": ("That is not this server's token.", 401),
    "origin": ("That came from another site. Sign in here instead.", 403),
    "store": ("The server cannot use its store just now. Try again later.", 503),
}
# The end of the name of the cookie that takes a problem back to the form.
_PROBLEM = "_problem"
_PROBLEM_SECONDS = 60


def static_file(name: str) -> Response:
    path = _files().get(name)
    if path is None:
        raise HTTPException(404, "the viewer has no such file")
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])


@cache
def _files() -> dict[str, Path]:
    return {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}


def _sign_in_page(problem: str, status: int) -> Response:
    """It holds its own styles, because no file is served without credentials. `problem` is our own text."""
    style = "".join(_files()[f"styles/{name}.css"].read_text("utf-8") for name in ("theme", "controls", "sign-in"))
    page = _files()["sign-in.html"].read_text("utf-8").replace("{style}", style).replace("{problem}", problem)
    policy = f"{POLICY}; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    return HTMLResponse(page, status, CHALLENGE | {"Content-Security-Policy": policy})


def ask_to_sign_in(request: Request) -> Response:
    problem, status = _PROBLEMS.get(read_cookie(request, _PROBLEM) or "", ("", 401))
    response = _sign_in_page(problem, status)
    if problem:
        set_cookie(request, response, "", 0, _PROBLEM)
    return response


async def sign_in(request: Request, access: Access) -> Response:
    if not is_same_origin(request):
        return _refuse(request, "origin")
    token = parse_qs((await read_body(request)).decode("latin-1")).get("token", [""])[0]
    # The browser carries the address's fragment over, so a link to a step still leads there.
    response = RedirectResponse("./", 303)
    try:
        return response if await access.sign_in(request, response, token) else _refuse(request, "token")
    except StoreError as error:
        log.error("%s", error)
        return _refuse(request, "store")


def _refuse(request: Request, problem: str) -> Response:
    if "text/html" not in request.headers.get("accept", ""):
        return _sign_in_page(*_PROBLEMS[problem])
    # A browser is sent back to the form. Otherwise Back and Reload would ask to send the token again.
    response = RedirectResponse("./", 303)
    set_cookie(request, response, problem, _PROBLEM_SECONDS, _PROBLEM)
    return response
