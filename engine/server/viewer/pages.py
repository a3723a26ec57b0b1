"""The viewer's files, and the sign-in page that stands in for them."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import parse_qs

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from engine.server.triggers.bodies import read_body
from engine.server.triggers.credentials import CHALLENGE
from engine.server.viewer import access

POLICY = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'; img-src data:"

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript"}


def static_file(name: str) -> Response:
    path = _files().get(name)
    if path is None:
        raise HTTPException(404, "the viewer has no such file")
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])


@cache
def _files() -> dict[str, Path]:
    return {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}


def sign_in_page(problem: str = "", status: int = 401) -> Response:
    """It holds its own styles, because no file is served without credentials. `problem` is our own text."""
    style = "".join(_files()[f"styles/{name}.css"].read_text("utf-8") for name in ("theme", "controls", "sign-in"))
    page = _files()["sign-in.html"].read_text("utf-8").replace("{style}", style).replace("{problem}", problem)
    policy = f"{POLICY}; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    return HTMLResponse(page, status, CHALLENGE | {"Content-Security-Policy": policy})


async def sign_in(request: Request, token: str) -> Response:
    if not access.is_same_origin(request):
        return sign_in_page("That came from another site. Sign in here instead.", 403)
    given = parse_qs((await read_body(request)).decode("latin-1")).get("token", [""])[0]
    if not access.is_token(given.encode(), token):
        return sign_in_page("That is not this server's token.")
    # The browser carries the address's fragment over, so a link to a step still leads there.
    response = RedirectResponse("./", 303)
    access.grant(request, response, token)
    return response
