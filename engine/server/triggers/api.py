"""API triggers: from a request under /api to a journaled run, and back to a response."""

import asyncio
import re
from contextlib import closing, suppress
from functools import partial
from urllib.parse import unquote_to_bytes

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from engine import DuplicateEvent, InputError, Project, StoreError
from engine.api.project import key_of
from engine.api.serving.results import operation_with_ticket, ticket_for
from engine.api.serving.triggers import Trigger, enabled_apis
from engine.data.values import to_json
from engine.server.pool import RunPool
from engine.server.triggers import deliveries, slack
from engine.server.triggers.bodies import json_response, read_body
from engine.server.triggers.caller import Caller
from engine.server.triggers.credentials import check_body, check_head, check_signature
from engine.server.triggers.incoming import Incoming
from engine.server.triggers.multipart import Form, is_multipart
from engine.server.triggers.uploads import keep_file, read_upload

RUN_HEADER = "Studiolo-Run"
# Under /api, because a proxy may pass on nothing else.
_RESULTS = "/api/_results"
_RESULT = re.compile(rf"{_RESULTS}/([0-9a-f]+)/(\w+)")


class Triggers:
    """The ASGI application under /api. Raises UsageError if a trigger has no key."""

    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project = project
        self._pool = pool
        triggers = [Trigger(project, name, api) for name, api in enabled_apis(project).items()]
        # /orders/new is tried before /orders/{id}.
        self._triggers = sorted(triggers, key=lambda trigger: [part is None for part in trigger.path.shape])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(Request(scope, receive))
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if parts := _RESULT.fullmatch(request.scope["path"]):
            return await self._result(request, *parts.groups())
        arrived = asyncio.get_running_loop().time()
        trigger, parameters = self._find(request, request.method)
        headers = request.headers
        is_slack = bool(trigger.auth and trigger.auth.slack)
        body = await read_body(request) if is_slack and slack.may_be_ssl_check(headers) else None
        if body and slack.is_ssl_check(body):
            return Response()
        check_head(trigger, headers)
        takes_files = any(one.takes_files for one in self._project.operations[trigger.operation].inputs.values())
        if takes_files and not is_slack and is_multipart(headers.get("content-type", "")):
            incoming = await self._read_upload(request, trigger, parameters)
            # The boundary between the parts may be new in each delivery.
            body = ascii(to_json([incoming.form, incoming.files])).encode()
        else:
            body = await read_body(request) if body is None else body
            check_body(trigger, headers, body)
            incoming = Incoming(request, body, parameters)
        try:
            if is_slack:
                return await self._answer_slack(trigger, incoming, arrived + slack.PATIENCE_SECONDS)
            caller = Caller()
            # Without a key, nothing tells one caller from another, and one must not get another's result.
            event = deliveries.event_of(request, body) if trigger.auth else None
            run_id = await asyncio.to_thread(self._start, trigger, incoming, caller, event)
        except DuplicateEvent as first:
            answer = await deliveries.answer_again(request, self._project.store, self._pool, first.run_id)
            return await self._with_location(first.run_id, answer)
        except InputError as error:
            # The error's own message would name the project's files.
            return json_response({"error": f"the inputs are wrong: {'; '.join(error.faults)}"}, 422)
        return await self._with_location(run_id, await asyncio.wrap_future(caller.response))

    async def _with_location(self, run_id: str, response: Response) -> Response:
        if response.status_code == 202 and "location" not in response.headers:
            # The run goes on when the store is back, so its caller must get the 202 even without an address.
            with suppress(StoreError):
                if ticket := await asyncio.to_thread(ticket_for, self._project.store, run_id):
                    response.headers["Location"] = f"{_RESULTS}/{run_id}/{ticket}"
        return _naming(run_id, response)

    async def _result(self, request: Request, run_id: str, ticket: str) -> Response:
        project = self._project
        operation = await asyncio.to_thread(operation_with_ticket, project.store, key_of(project), run_id, ticket)
        trigger = next((one for one in self._triggers if one.operation == operation), None)
        if trigger is None:
            raise HTTPException(404, "no run has this address")
        if request.method not in ("GET", "HEAD"):
            raise HTTPException(405, "this path takes GET, HEAD", {"Allow": "GET, HEAD"})
        if trigger.auth and trigger.auth.bearer:
            check_head(trigger, request.headers)
        response = await asyncio.to_thread(deliveries.answer_later, project.store, run_id)
        response.headers.setdefault("Cache-Control", "no-store")
        if response.status_code == 202:
            response.headers.setdefault("Location", f"{_RESULTS}/{run_id}/{ticket}")
        return _naming(run_id, response)

    async def _read_upload(self, request: Request, trigger: Trigger, parameters: dict[str, str]) -> Incoming:
        project, signer = self._project, trigger.signer()
        with closing(Form(request.headers["content-type"])) as form:
            await read_upload(request, project, form, signer.update if signer else None)
            if signer:
                check_signature(trigger, request.headers, signer)
            incoming = Incoming(request, b"", parameters)
            await asyncio.to_thread(
                incoming.take_upload, form, project.operations[trigger.operation], partial(keep_file, project, form)
            )
        return incoming

    async def _answer_slack(self, trigger: Trigger, incoming: Incoming, deadline: float) -> Response:
        if incoming.json.get("type") == "url_verification":
            # Slack only tests the address.
            return json_response({"challenge": incoming.json.get("challenge")})
        incoming.forget("token")
        caller = Caller(as_json=False)
        try:
            run_id = await asyncio.to_thread(self._start, trigger, incoming, caller, slack.event_of(incoming))
        except DuplicateEvent as duplicate:
            return _naming(duplicate.run_id, Response())
        return _naming(run_id, await slack.acknowledge(incoming, caller, deadline))

    def origins_for(self, request: Request, method: str) -> list[str]:
        # Only a run's caller knows the address of its result.
        if _RESULT.fullmatch(request.scope["path"]):
            return [origin for trigger in self._triggers for origin in trigger.cors]
        try:
            return self._find(request, method)[0].cors
        except HTTPException:
            return []

    def _find(self, request: Request, method: str) -> tuple[Trigger, dict[str, str]]:
        # The path is split before it is decoded, so that a parameter may hold a slash.
        try:
            segments = [unquote_to_bytes(part).decode() for part in request.scope["raw_path"].split(b"/") if part]
        except UnicodeDecodeError:
            raise HTTPException(400, "the path is not UTF-8") from None
        methods: set[str] = set()
        for trigger in self._triggers if segments[:1] == ["api"] else ():
            if (parameters := trigger.path.match(segments[1:])) is not None:
                methods |= {"GET", "HEAD"} if trigger.method == "GET" else {trigger.method}
                if method in methods:
                    return trigger, parameters
        if not methods:
            raise HTTPException(404, "no trigger has this path")
        allowed = ", ".join(sorted(methods))
        raise HTTPException(405, f"this path takes {allowed}", {"Allow": allowed})

    def _start(self, trigger: Trigger, incoming: Incoming, caller: Caller, event: str | None) -> str:
        signed = trigger.auth and trigger.auth.hmac
        run_id, ended = self._pool.submit(
            lambda: self._project.start(
                trigger.operation,
                incoming.inputs(self._project.operations[trigger.operation]),
                from_globals=False,
                globals=incoming.globals(signed.header if signed else ""),
                event=event,
                handed_down={"caller": caller},
            )
        )
        ended.add_done_callback(partial(caller.run_ended, run_id))
        return run_id


def _naming(run_id: str, response: Response) -> Response:
    response.headers[RUN_HEADER] = run_id
    return response
