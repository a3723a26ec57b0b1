"""Signs a person in through their browser, with PKCE and a redirect to this machine."""

from __future__ import annotations

import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from engine import StepContext, StepError
from operations.http.oauth.grants import Client, require_authlib
from operations.http.oauth.tokens import kept_grant

_PATIENCE_SECONDS = 600


class _Redirect(BaseHTTPRequestHandler):
    # A browser may open a connection that it never uses.
    timeout = 2
    server: Any

    def do_GET(self) -> None:
        fields = dict(parse_qsl(urlsplit(self.path).query))
        # Any page can send the browser here, but only the service knows the state.
        is_ours = fields.get("state") == self.server.state
        self.server.answer = fields if is_ours else None
        self.send_response(200 if is_ours else 400)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(
            b"You can close this tab. The terminal says how it went." if is_ours else b"Not expected here."
        )

    def log_message(self, format: str, *arguments: Any) -> None:
        """The address has the code."""


def sign_in(client: Client, step: StepContext, show: Callable[[str], None]) -> None:
    """`show` gets the address that the person has to open."""
    require_authlib("signing in")
    from authlib.common.security import generate_token
    from authlib.oauth2.client import OAuth2Client

    given, verifier = client.given, generate_token(64)
    with _listening(given.get("redirect_uri", "http://127.0.0.1:0")) as server:
        redirect_uri = given.get("redirect_uri") or f"http://127.0.0.1:{server.server_port}/callback"
        asking = OAuth2Client(None, given["client_id"], redirect_uri=redirect_uri, code_challenge_method="S256")
        url, server.state = asking.create_authorization_url(given["authorize_url"], None, verifier, **client.wishes)
        server.answer, server.timeout, give_up = None, 0.5, time.monotonic() + _PATIENCE_SECONDS
        show(url)
        while (answer := server.answer) is None:
            if time.monotonic() > give_up:
                raise StepError(f"nobody has signed in within {_PATIENCE_SECONDS // 60} minutes")
            server.handle_request()
    if "code" not in answer:
        reason = ": ".join(filter(None, map(answer.get, ("error", "error_description")))) or "it sent no code"
        raise StepError(f"the service has not signed you in ({reason[:300]})")
    fields = {"grant_type": "authorization_code", "code": answer["code"], "redirect_uri": redirect_uri}
    with kept_grant(client, step) as kept:
        kept.save(list(client.ask(fields | {"code_verifier": verifier, "resource": client.wishes["resource"]}, step)))


def _listening(redirect_uri: str) -> Any:
    try:
        address = urlsplit(redirect_uri)
        if address.scheme != "http" or address.hostname not in ("127.0.0.1", "localhost") or address.port is None:
            raise ValueError("it should be on this machine and have a port, as in http://localhost:8765/callback")
        return HTTPServer(("127.0.0.1", address.port), _Redirect)
    except (ValueError, OSError) as error:
        raise StepError(f'cannot listen at the "redirect_uri" {redirect_uri}: {error}') from None
