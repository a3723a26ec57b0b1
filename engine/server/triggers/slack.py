"""What Slack expects of the address that it calls."""

import asyncio

from starlette.datastructures import Headers
from starlette.responses import Response

from engine.server.triggers.caller import Caller
from engine.server.triggers.incoming import Incoming

# Slack gives up after three seconds, and the way there and back takes some of them.
PATIENCE_SECONDS = 2
_SSL_CHECK_BYTES = 1000


def may_be_ssl_check(headers: Headers) -> bool:
    """Slack does not sign this test of the certificate, so a body that is short enough is read from anyone."""
    return 0 < int(headers.get("content-length", 0)) <= _SSL_CHECK_BYTES


def is_ssl_check(body: bytes) -> bool:
    return b"ssl_check=1" in body.split(b"&") and not body.lstrip().startswith(b"{")


def event_of(incoming: Incoming) -> str | None:
    """What all deliveries of one event or command have in common."""
    identity = incoming.json.get("event_id") or incoming.form.get("trigger_id", [None])[-1]
    return f"slack:{identity}" if isinstance(identity, str) and identity else None


async def acknowledge(incoming: Incoming, caller: Caller, deadline: float) -> Response:
    """A command's run has until the deadline to respond, because Slack shows that. An event is answered at once."""
    if not incoming.form:
        return Response()
    try:
        async with asyncio.timeout_at(deadline):
            response = await asyncio.wrap_future(caller.response)
    except TimeoutError:
        # This uses up the run's one response, so that its log shows a later `respond` step as not sent.
        caller.respond(200, {}, None)
        return Response()
    # Slack takes any other status for a failure, and would show the id of a run that waits.
    return Response() if response.status_code == 202 else response
