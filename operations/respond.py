"""The step `respond`."""

from typing import Annotated, Any, Protocol, cast

from pydantic import BeforeValidator, Field

from engine import EffectKind, Settings, StepContext, StepError, StepKind, Template, Value, as_text, response_content
from operations.http.transport import checked_header

Status = Annotated[int, Field(ge=200, le=599)]
Headers = dict[str, str | list[str]]


def _as_lines(value: Value) -> str | list[str]:
    return [as_text(one) for one in value if one is not None] if isinstance(value, list) else as_text(value)


def _as_written(raw: Any) -> Any:
    if any(one is None or isinstance(one, list | dict) for one in (raw if isinstance(raw, list) else [raw])):
        raise ValueError("should be text, or a list of texts for a repeated header; put each whole value in quotes")
    return raw


Lines = Annotated[str | list[str], BeforeValidator(_as_lines)]


class Respond(Settings):
    shorthand = "body"

    status: Template[Status] = Field(Template(200), description="The HTTP status.")
    headers: dict[str, Annotated[Template[Lines], BeforeValidator(_as_written)]] = Field(
        {}, description="Headers of the response. A list repeats its header, as `Set-Cookie` needs."
    )
    body: Template[Any] = Field(
        Template(None), description="Text or a file is sent as it is, and data as JSON, or as a form under that type."
    )


class Caller(Protocol):
    """What a server puts into `handed_down` under "caller"."""

    def respond(self, status: int, headers: Headers, body: Value) -> bool:
        """False if the run has responded before."""


class _Response(EffectKind):
    needs_answer = False

    def summary(self, request: Value) -> str:
        return f"respond with {request['status']}"


RESPONSE = _Response("respond")


def _headers(settings: Respond, step: StepContext) -> Headers:
    """A name that is written again in another case is repeated too."""
    headers: Headers = {}
    for name, template in settings.headers.items():
        value, before = step.render(template), headers.get(name.lower())
        lines = [checked_header(name, line)[1] for line in _as_list(value)]
        headers[name.lower()] = lines[0] if isinstance(value, str) and before is None else _as_list(before) + lines
    return headers


def _as_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else value or []


def respond(settings: Respond, step: StepContext) -> None:
    """Answers the API caller now, and the run goes on. Without a caller, as under `run`, it is only logged."""
    status = step.render(settings.status)
    headers = _headers(settings, step)
    body = step.render(settings.body)
    caller = cast("Caller | None", step.handed_down.get("caller"))

    def send() -> bool:
        shown = step.output.mask(body, tokens=False)
        # A body that does not fit its type or charset fails the step, whether or not anybody listens.
        try:
            response_content(shown, headers)
        except ValueError as error:
            raise StepError(f"the body cannot be sent: {error}", retryable=False) from None
        return caller is None or caller.respond(status, step.output.mask(headers, tokens=False), shown)

    if not step.effect(RESPONSE, {"status": status, "headers": headers, "body": body}, send, repeatable=True):
        step.log("The caller already has a response, so this one was not sent.", "warning")


RESPOND = StepKind(Respond, respond, brings_data=False)
