"""The operations of an API's document, as a model is offered them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

from engine import Schema, StepCheck, StepContext, StepError, Value, shown, suggest, to_json, tool_name
from operations.agent.settings import ApiEntry
from operations.agent.tools import OfferedTool
from operations.http.api_requests import request_for, supplied_by
from operations.http.connection import HttpSettings
from operations.http.openapi.calls import Endpoint
from operations.http.openapi.checks import check_values
from operations.http.sending import exchange, request_name
from operations.http.transport import READS
from operations.models.providers.base import Tool
from operations.models.providers.messages import Call, Json

# OpenAI and Gemini refuse more in one request.
MOST_TOOLS = 128
_NAME_CHARS = 64


class Offer(NamedTuple):
    endpoint: Endpoint
    declaration: Tool
    # The parameters that the entry or the connection gives.
    hidden: set[str]


def check_api(entry: ApiEntry, check: StepCheck) -> list[str]:
    """Works out the entry's offers, and gives the names of their tools. With too many, only their number counts."""
    connection: HttpSettings | None = check.connection(entry.api)
    document = getattr(connection, "openapi", None)
    if connection and not document:
        check.error(f'the connection "{entry.api}" needs "openapi", the document with its operations', entry.api)
    if not connection or not document or document.server is None:
        return []
    patterns = ["*"] if entry.allow is None else entry.allow
    try:
        names = document.matching(patterns)
    except ValueError as error:
        check.error(str(error), entry.api)
        return []
    if len(names) > MOST_TOOLS:
        return list(names)
    endpoints = []
    for name in names:
        try:
            endpoints.append(document.operation(name))
        except ValueError as error:
            (check.error if name in patterns else check.warn)(str(error) + ", so the model does not get it", entry.api)
    entry.offers[:] = _offers(entry, endpoints, connection)
    known = {name for endpoint in endpoints for name in endpoint.names}
    for name in entry.with_.keys() - known:
        check.error(f'none of these operations has a parameter "{name}"' + suggest(name, known), name)
    for endpoint in endpoints:
        check_values(endpoint, {name: template.written for name, template in entry.with_.items()}, check)
    if not names:
        check.warn('"allow" is empty, so the model gets no tool of this API', entry.api)
    return [offer.declaration.name for offer in entry.offers]


def _offers(entry: ApiEntry, endpoints: list[Endpoint], connection: HttpSettings) -> list[Offer]:
    names = [(entry.prefix + tool_name(endpoint.name))[:_NAME_CHARS] for endpoint in endpoints]
    counts, offers = Counter(names), []
    for name, endpoint in zip(names, endpoints, strict=True):
        if counts[name] > 1:
            name = f"{name[: _NAME_CHARS - 7]}_{sha256(ascii(endpoint.name).encode()).hexdigest()[:6]}"
        # Header names may differ in case from one operation to the next, and a fixed one must be fixed in all.
        fixed = endpoint.among({("header", key.lower()) for key in entry.with_})
        hidden = fixed | endpoint.among(supplied_by(connection)) | (entry.with_.keys() & set(endpoint.names))
        offers.append(Offer(endpoint, Tool(name, description_of(endpoint), _without(endpoint.schema, hidden)), hidden))
    return offers


def description_of(endpoint: Endpoint) -> str:
    summary, description = endpoint.operation["summary"], endpoint.operation["description"]
    parts = [description] if description.startswith(summary.rstrip("…")) else [summary, description]
    return "\n\n".join(filter(None, parts)) or f"{endpoint.method} {endpoint.operation['path']}"


def _without(schema: Json, hidden: set[str]) -> Json:
    properties = {name: member for name, member in schema["properties"].items() if name not in hidden}
    return schema | {"properties": properties, "required": [name for name in schema["required"] if name not in hidden]}


class ApiTool(OfferedTool):
    def __init__(self, entry: ApiEntry, offer: Offer, fixed: Mapping[str, Value], step: StepContext) -> None:
        self._endpoint, self._hidden = offer.endpoint, offer.hidden
        super().__init__(offer.declaration, f'"{offer.endpoint.name}" of the API "{entry.api}"', entry.timeout)
        self._connection, self._supplied = str(entry.api), supplied_by(step.project.connection(entry.api))
        self._needs_approval = entry.approval == "all" or (
            entry.approval == "writes" and offer.endpoint.method not in READS
        )
        by_lower = {name.lower(): value for name, value in fixed.items()}
        self._fixed = {
            name: fixed.get(name, by_lower[name.lower()]) for name in offer.hidden if name.lower() in by_lower
        }

    def _values(self, arguments: Json) -> Json:
        return {name: value for name, value in arguments.items() if name not in self._hidden} | self._fixed

    def faults(self, arguments: Json) -> list[str]:
        return self._endpoint.checked(self._values(arguments), self._supplied)[1]

    def mended(self, arguments: Json) -> Json:
        return Schema(self.declaration.schema).mended(arguments)  # type: ignore[no-any-return]

    def run(self, call: Call, arguments: Json, step: StepContext, handed_down: Mapping[str, object]) -> Value:
        values, name = self._values(arguments), self._connection
        request = request_for(name, self._endpoint.name, values, step)
        if self._needs_approval:
            about = f"{self.source} ({request_name(request.method, request.url)})"
            step.ask(f"Run {about} with {to_json(shown(values))}?", headline=f"Run {about}?", fields=values)
        return step.retrying(
            partial(exchange, request, step.connection(name), step), step.project.connection(name).retry
        )


def api_tools(entry: ApiEntry, step: StepContext) -> list[Any]:
    fixed = {str(name): step.render(template) for name, template in entry.with_.items()}
    for name, value in fixed.items():
        # Left out, a fixed filter such as a tenant would give the model everyone's data.
        if value is None or value == "":
            raise StepError(f'the fixed parameter "{name}" of the API "{entry.api}" is empty', retryable=False)
    return [ApiTool(entry, offer, fixed, step) for offer in entry.offers]
