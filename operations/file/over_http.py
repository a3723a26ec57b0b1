"""`ReadFile` and `WriteFile` on an `http` connection. Each is the request that an `http` step would send."""

from engine import File, StepContext, Template, Value
from operations.http.addresses import fill_path
from operations.http.links import HEADERS, PAGES, RESPONSE, STATUS, URL
from operations.http.settings import HttpStep
from operations.http.step import request

_AS_SOURCE = {
    RESPONSE: "jitterbit.source.http.response",
    STATUS: "jitterbit.source.http.status_code",
    HEADERS: "jitterbit.source.http.headers",
}


def get(connection: str, name: str, step: StepContext) -> Value:
    """The body's text. What an earlier `http` step has left in the globals stays."""
    settings = HttpStep.model_construct(connection=connection, path=_path(name), response="text")
    with step.globals.bound(dict.fromkeys((*_AS_SOURCE, URL, PAGES))):
        try:
            request(settings, step)
        finally:
            for as_target, as_source in _AS_SOURCE.items():
                step.globals.set(as_source, step.globals.keep(as_target))
        return step.globals.get(RESPONSE)


def post(connection: str, name: str, content: str | bytes | File, step: StepContext) -> None:
    sent = {"path": _path(name), "method": Template("POST"), "body": Template(content), "response": "text"}
    request(HttpStep.model_construct(None, connection=connection, **sent), step)


def _path(name: str) -> Template[str] | None:
    """A name may come from data, so it cannot add a query or climb out of the connection's address."""
    pieces = [piece for segment in name.strip("/").split("/") for piece in (("/", False), (segment, True))]
    return Template(fill_path(pieces)) if name else None
