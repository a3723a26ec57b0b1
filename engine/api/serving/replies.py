"""What the caller of a run gets back: the reply to an API request, or the answer of an MCP tool."""

from typing import NamedTuple

from engine.api.project import Project, definition_of
from engine.api.results import streamed
from engine.data.values import Value
from engine.runtime.responses import Asked, Content, Headers
from engine.runtime.runs.execution import Run
from engine.store.records import UNFINISHED

_TOOL_ANSWER = "function_resp"


class Reply(NamedTuple):
    status: int
    headers: Headers
    content: Content


def final_reply(run: Run, *, as_json: bool) -> Reply | int:
    """The reply for a run that has ended or stopped, or only a status if it has none to give. Raises ValueError."""
    if run.status in UNFINISHED:
        return 202
    asked = Asked.of((data := streamed(run))["globals"])
    # A response that was prepared before the failure must not pass for a success.
    if run.status != "success" and asked.status < 400:
        return 500
    if run.status != "success" and asked.body is None:
        headers = {name: value for name, value in asked.headers.items() if name != "content-type"}
        asked = Asked(asked.status, headers, {"run": run.id})
    return Reply(asked.status, asked.headers, asked.content(data["result"], as_json=as_json))


def tool_answer(project: Project, operation: str, run: Run) -> Value:
    """As for an agent's tool, this is `$function_resp` if the run has set it and the project never reads it."""
    definition = definition_of(project)
    is_read = any(read.name.lower().split(".")[0] == _TOOL_ANSWER for read in definition.facts.reads)
    if is_read or definition.operations[operation].result is not None:
        return run.result
    before, after = (
        next((value for name, value in values.items() if name.lower() == _TOOL_ANSWER), None)
        for values in (definition.globals, run.globals)
    )
    return run.result if after == before else after
