"""The operations with `mcp: true`, as the tools of an MCP server over standard input and output."""

import asyncio
import sys
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any

import anyio
from mcp.server import Server
from mcp.types import CallToolRequestParams, CallToolResult, ListToolsResult, TextContent, Tool

from engine import InputError, Project, Run, StudioloError, UsageError
from engine.api.serving.replies import tool_answer
from engine.data.stored import shown
from engine.data.values import Value, as_text
from engine.limits import Limits
from engine.server.mcp_pipes import exact_stdio_server, for_sdk, from_sdk
from engine.server.pool import RunPool

_ERROR_CHARS = 4000


class ToolServer:
    """`tools` gives the operation for each tool's name. Each call is an ordinary run."""

    def __init__(self, project: Project, tools: dict[str, str], pool: RunPool) -> None:
        self._project = project
        self._tools = tools
        self._pool = pool
        self._client_has_left = False

    async def serve(self) -> None:
        """Returns when the client has closed our input, and the steps under way have ended."""
        server: Server[Any] = Server(
            self._project.name, version=version("studiolo"), on_list_tools=self._list, on_call_tool=self._call
        )
        # Inside this block, whatever else writes to standard output reaches standard error.
        async with exact_stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
            relay, relayed = anyio.create_memory_object_stream[Any]()

            async def watch_for_the_end() -> None:
                async with relay:
                    async for message in incoming:
                        await relay.send(message)
                    self._client_has_left = True

            tasks.start_soon(watch_for_the_end)
            await server.run(relayed, outgoing, server.create_initialization_options())
            await anyio.to_thread.run_sync(self._pool.close)
            sys.stdout.flush()

    async def _list(self, context: object, params: object) -> ListToolsResult:
        tools = []
        for name, title in self._tools.items():
            operation = self._project.operations[title]
            description = (operation.description or "").strip() or None
            tools.append(
                Tool(name=name, title=title, description=description, input_schema=for_sdk(operation.input_schema()))
            )
        return ListToolsResult(tools=tools)

    async def _call(self, context: object, params: CallToolRequestParams) -> CallToolResult:
        name = params.name
        if name not in self._tools:
            return _failure(f"There is no such tool. The tools are: {', '.join(self._tools)}.")
        operation = self._tools[name]
        # Only declared inputs are passed on, because any other name could set a variable or a global.
        declared = {key.lower(): one for key, one in self._project.operations[operation].inputs.items()}
        given = from_sdk(params.arguments or {})
        inputs = {key: declared[key.lower()].mended(value) for key, value in given.items() if key.lower() in declared}
        begin = partial(self._project.start, operation, inputs, from_globals=False)
        try:
            # This cannot be cancelled midway, so the run's id is known when a cancellation arrives.
            submitted = await anyio.to_thread.run_sync(self._pool.submit, begin)
        except InputError as error:
            return _failure(f"{name} did not run, because its arguments are wrong: {'; '.join(error.faults)}")
        except StudioloError as error:
            return _failure(f"{name} did not run: {error}")
        try:
            run = await asyncio.wrap_future(submitted.future)
        except asyncio.CancelledError:
            # A client that just leaves has not cancelled its runs, so they are interrupted and can be resumed.
            if not self._client_has_left:
                asyncio.get_running_loop().run_in_executor(None, self._cancel, submitted.id)
            raise
        except Exception:
            # The text of a bug may hold a secret.
            return _failure(f"{name} stopped on an internal error, and may have done some work (run {submitted.id}).")
        return _result_of(run, name, tool_answer(self._project, operation, run))

    def _cancel(self, run_id: str) -> None:
        # The run may just have ended.
        with suppress(UsageError):
            self._project.store.cancel(run_id)


def _result_of(run: Run, name: str, answer: Value) -> CallToolResult:
    if run.status == "success":
        answer = shown(answer, Limits().value_size)
        return _answer(as_text(answer), answer if isinstance(answer, dict) else None)
    if run.status == "waiting":
        questions = " ".join(question["question"] for question in run.waiting)
        whom = "a person to answer" if all(one["kind"] in ("approval", "in_doubt") for one in run.waiting) else "this"
        # This is no error, which a model would take as a reason to try again.
        return _answer(
            f"{name} has not finished: the run {run.id} is waiting for {whom}: {questions}\n"
            "It goes on by itself after that. Do not call the tool again for this; tell the user.",
            {"run": run.id, "status": run.status, "waiting": run.waiting},
        )
    if run.error:
        # The message is masked already, so it may be cut.
        return _failure(f"{name} failed (run {run.id}): {run.error['message'][:_ERROR_CHARS]}")
    return _failure(f"{name} was {run.status}, and may have done some work (run {run.id}).")


def _answer(text: str, data: Value = None, *, is_error: bool = False) -> CallToolResult:
    # Half a surrogate pair would end the SDK's writer, and the server with it.
    content = TextContent(text=text.encode(errors="replace").decode())
    structured: dict[str, Any] = {} if data is None else {"structured_content": for_sdk(data)}
    return CallToolResult(content=[content], is_error=is_error, **structured)


def _failure(text: str) -> CallToolResult:
    return _answer(text, is_error=True)
