"""Tells a request that is delivered again from a new one, and answers it from the first run."""

import asyncio
import logging

from starlette.requests import Request
from starlette.responses import Response

from engine import RunBusy, Store, StoreError, StudioloError, UsageError
from engine.api.serving.deliveries import FirstRun, delivery_event
from engine.server.pool import Busy, RunPool
from engine.server.triggers.caller import Caller

log = logging.getLogger(__name__)

# A sender's own id comes before the general one, which a relay may make anew for each attempt.
_ID_HEADERS = (
    *("webhook-id", "svix-id", "x-github-delivery", "x-shopify-webhook-id", "x-shopify-event-id"),
    "idempotency-key",
)
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 0.5


def event_of(request: Request, body: bytes) -> str | None:
    """What all deliveries of one request have in common. None for a read, and for a request without an id."""
    identity = next(filter(None, map(request.headers.get, _ID_HEADERS)), None)
    if identity is None or request.method in ("GET", "HEAD"):
        return None
    named = ascii((identity, request.scope["raw_path"], request.scope["query_string"]))
    return delivery_event(named.encode() + body)


async def answer_again(request: Request, store: Store, pool: RunPool, run_id: str) -> Response:
    """The first run may be at work in any process, so this follows it in the store."""
    first, caller, pause = FirstRun(store, run_id), Caller(), _SHORTEST_PAUSE_SECONDS
    try:
        rewound = await asyncio.to_thread(_resume_if_stopped, first, store, pool)
        while True:
            is_last_look = pool.is_stopping or await request.is_disconnected()
            await asyncio.to_thread(_look, first, rewound, caller, is_last_look)
            if caller.response.done():
                return caller.response.result()
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
    except UsageError:
        raise Busy("the run of the first delivery has just been removed; try again") from None


def answer_later(store: Store, run_id: str) -> Response:
    """For a caller who comes back after a 202. A `respond` step that said 202 itself is not the answer."""
    first, caller = FirstRun(store, run_id), Caller()
    run = first.now()
    if (early := first.response(but=())) and early["status"] != 202:
        caller.respond(early["status"], early["headers"], early["body"])
    else:
        caller.run_stopped(run)
    return caller.response.result()


def _resume_if_stopped(first: FirstRun, store: Store, pool: RunPool) -> set[int]:
    """Gives the ids of the effects that the resume discards, whose response must not be sent again."""
    status, rewound = first.now().status, set[int]()
    if status not in ("error", "interrupted"):
        return rewound
    # A sender that tries again must not get round the limit for a run that kills its server.
    if status == "interrupted" and first.is_suspect():
        return rewound
    try:
        rewound = first.rewound() if status == "error" else rewound
        pool.submit(lambda: store.reopen(first.id, only_if=status))
    except RunBusy:
        # Another delivery, or a person, was quicker.
        pass
    except (Busy, StoreError):
        raise
    except StudioloError as error:
        log.error("the run %s was delivered again, but cannot be resumed: %s", first.id, error)
        return set()
    return rewound


def _look(first: FirstRun, rewound: set[int], caller: Caller, is_last_look: bool) -> None:
    # In this order, a run that responds and ends between the two looks is seen with its response.
    run = first.now()
    if early := first.response(but=rewound):
        caller.respond(early["status"], early["headers"], early["body"])
    elif run.status != "running" or is_last_look:
        caller.run_stopped(run)
