"""`/v1/chat/completions` and `/v1/models`."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from engine import MOST_ATTACHED_BYTES, InputError, Project, StoreError
from engine.api.serving.triggers import ChatModel, enabled_chats
from engine.api.sessions import CHAT_REQUEST
from engine.api.store import backend_of
from engine.api.usage import tokens_of
from engine.data.values import Value, to_json
from engine.server.chat.answers import Listener, answer_of
from engine.server.chat.messages import Message, for_run, read_messages
from engine.server.pool import RunPool, Submitted
from engine.server.triggers.api import RUN_HEADER
from engine.server.triggers.bodies import body_chunks, json_response, parse_json
from engine.server.triggers.credentials import check_head

PREFIX = "/v1/"
_FAILED = "the assistant could not answer"
# A proxy closes a connection that stays silent while tools run.
_SILENCE_SECONDS = 15
_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def error_body(message: str, status: int) -> Value:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}}


class Chats:
    """Raises UsageError if one has no key."""

    def __init__(self, project: Project, pool: RunPool) -> None:
        self._project, self._pool, self._since = project, pool, int(time.time())
        self._models = [ChatModel(project, name, chat) for name, chat in enabled_chats(project).items()]
        self.origins = [origin for model in self._models for origin in model.cors]

    def routes(self) -> list[Route]:
        return [
            Route(f"{PREFIX}chat/completions", self._complete, methods=["POST"]),
            Route(f"{PREFIX}models", self._list),
            Route(f"{PREFIX}models/{{name:path}}", self._describe),
        ] * bool(self._models)

    def _open_to(self, request: Request) -> dict[str, ChatModel]:
        """A caller does not learn of the others."""
        models, refusals = {}, []
        for model in self._models:
            try:
                check_head(model, request.headers)
                models[model.name] = model
            except HTTPException as refusal:
                refusals.append(refusal)
        if not models:
            raise refusals[0]
        return models

    def _entry(self, model: ChatModel) -> Value:
        return {"id": model.name, "object": "model", "created": self._since, "owned_by": "studiolo"}

    async def _list(self, request: Request) -> Response:
        return json_response({"object": "list", "data": list(map(self._entry, self._open_to(request).values()))})

    async def _describe(self, request: Request) -> Response:
        return json_response(self._entry(_named(request.path_params["name"], self._open_to(request))))

    async def _complete(self, request: Request) -> Response:
        models, state = self._open_to(request), request.app.state
        limit = state.max_upload_bytes or state.max_body_bytes + MOST_ATTACHED_BYTES * 4 // 3
        body = await asyncio.to_thread(parse_json, b"".join([chunk async for chunk in body_chunks(request, limit)]))
        if not isinstance(body, dict):
            raise HTTPException(400, "the body should be a JSON object")
        model, listener = _named(body.get("model"), models), Listener()
        messages = await asyncio.to_thread(read_messages, body.get("messages"), state.max_body_bytes)
        try:
            run = await asyncio.to_thread(self._start, model, messages, body, listener)
        except InputError as error:
            # The error's own message would name the project's files.
            raise HTTPException(400, f"the message is refused: {'; '.join(error.faults)}") from None
        head = {"id": f"chatcmpl-{run.id}", "created": int(time.time()), "model": model.name}
        headers = {RUN_HEADER: run.id, "Cache-Control": "no-store"}
        if body.get("stream") is True:
            wants_usage = isinstance(options := body.get("stream_options"), dict) and options.get("include_usage")
            events = self._events(run, listener, head, with_usage=bool(wants_usage))
            return StreamingResponse(events, 200, headers | {"X-Accel-Buffering": "no"}, "text/event-stream")
        while not run.future.done():
            await listener.has_news.wait()
            listener.news()
        if (answer := await asyncio.to_thread(answer_of, run.future)) is None:
            # OpenAI's clients would send it again, and so repeat what the run has done.
            return json_response(error_body(_FAILED, 500), 500, headers | {"x-should-retry": "false"})
        message = {"role": "assistant", "content": answer, "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
        usage = await self._usage(run.id)
        return json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage}, 200, headers)

    def _start(self, model: ChatModel, messages: list[Message], body: dict[str, Any], listener: Listener) -> Submitted:
        project, own = self._project, {"operation": model.operation, "stream": body.get("stream") is True}
        run = self._pool.submit(
            lambda: project.start(
                model.operation,
                {model.into: messages[-1].text},
                from_globals=False,
                globals={CHAT_REQUEST: own | for_run(messages, body.get("user"), project)},
                handed_down={"caller": listener},
            )
        )
        run.future.add_done_callback(listener.wake)
        return run

    async def _events(
        self, run: Submitted, listener: Listener, head: dict[str, Any], *, with_usage: bool
    ) -> AsyncIterator[bytes]:
        head = head | {"object": "chat.completion.chunk"}

        def chunk(delta: Value, finish_reason: str | None = None) -> bytes:
            return _event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

        yield chunk({"role": "assistant", "content": ""})
        while not run.future.done():
            try:
                await asyncio.wait_for(listener.has_news.wait(), _SILENCE_SECONDS)
            except TimeoutError:
                yield b": working\n\n"
            if text := listener.news():
                yield chunk({"content": text})
        if (answer := await asyncio.to_thread(answer_of, run.future)) is None:
            yield _event(error_body(_FAILED, 500))
            return
        if text := listener.ending(answer):
            yield chunk({"content": text})
        yield chunk({}, "stop")
        if with_usage:
            yield _event(head | {"choices": [], "usage": await self._usage(run.id)})
        yield b"data: [DONE]\n\n"

    async def _usage(self, run_id: str) -> Value:
        # The answer matters more than its counts.
        with suppress(StoreError):
            tokens = await asyncio.to_thread(tokens_of, backend_of(self._project.store), run_id)
            return {
                "prompt_tokens": tokens["input_tokens"],
                "completion_tokens": tokens["output_tokens"],
                "total_tokens": tokens["input_tokens"] + tokens["output_tokens"],
                "prompt_tokens_details": {"cached_tokens": tokens["cached_tokens"]},
            }
        return None


def _named(name: Any, models: Mapping[str, ChatModel]) -> ChatModel:
    if not isinstance(name, str) or name not in models:
        raise HTTPException(404 if name else 400, f'"model" should be one of: {", ".join(models)}')
    return models[name]


def _event(data: Value) -> bytes:
    # Some clients end a line at more than a line feed.
    text = to_json(data).translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})
    return f"data: {text}\n\n".encode(errors="backslashreplace")
