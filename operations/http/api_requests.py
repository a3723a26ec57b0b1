"""The request for a call of an API's operation, from a step or from a model."""

from __future__ import annotations

from collections.abc import Mapping

from engine import StepContext, StepError, Value
from operations.http import addresses
from operations.http.connection import HttpConnection, HttpSettings, header_texts
from operations.http.openapi.calls import Endpoint, Supplied
from operations.http.openapi.operations import FORM
from operations.http.sending import Request


def supplied_by(connection: HttpSettings, query: Value = None, headers: Value = None) -> Supplied:
    """The parameters that the connection sends, and those of a step's own `query` and `headers`."""
    key = connection.auth and connection.auth.api_key
    written = [one for one in (connection.headers.written, headers) if isinstance(one, dict)]
    supplied = {("header", str(name).lower()) for names in written for name in names}
    supplied |= {("query", str(name)) for name in (query if isinstance(query, dict) else ())}
    return supplied | ({("header", key.header.lower()) if key.header else ("query", str(key.query))} if key else set())


def endpoint_of(connection: str, operation: str, step: StepContext) -> Endpoint:
    return step.project.connection(connection).openapi.operation(operation)  # type: ignore[no-any-return]


def request_for(
    name: str,
    operation: str,
    given: Mapping[str, Value],
    step: StepContext,
    query: Mapping[str, Value] | None = None,
    headers: Mapping[str, Value] | None = None,
) -> Request:
    """`name` is the connection's. Raises StepError if the values are wrong."""
    settings: HttpSettings = step.project.connection(name)
    connection: HttpConnection = step.connection(name)
    endpoint = endpoint_of(name, operation, step)
    values, faults = endpoint.checked(given, supplied_by(settings, query, headers))
    if faults:
        message = f'"{endpoint.name}" was not sent, because its values are wrong: {"; ".join(faults)}'
        raise StepError(message, retryable=False, kind="data")
    path, own, body = endpoint.placed(values)
    server = endpoint.operation["server"]
    base = server if settings.base_url is None and addresses.is_whole_address(server) else connection.base_url
    url = addresses.with_fields(addresses.join(base, path), addresses.encode_fields(query or {}))
    own = header_texts(own)
    wished = {"accept": own.pop("accept")} if "accept" in own else {}
    sent = wished | connection.headers | own | header_texts(headers or {})
    return Request(endpoint.method, url, sent, body, own.get("content-type", "").startswith(FORM))
