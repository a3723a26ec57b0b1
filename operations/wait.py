"""The steps `wait` and `emit`."""

from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, TypeAdapter, ValidationInfo, model_validator

from engine import Duration, Settings, StepCheck, StepContext, StepKind, Template, Value, as_text, describe

_DURATION: TypeAdapter[float] = TypeAdapter(Duration)
_EXAMPLE = "such as 2026-03-01T09:30:00+01:00, or with Z for UTC"


def _length(raw: Any) -> float:
    """A computed length may be 0."""
    return 0.0 if raw in (0, "0") and raw is not False else _DURATION.validate_python(raw)


def _moment(raw: Any) -> datetime:
    try:
        moment = raw if isinstance(raw, datetime) else datetime.fromisoformat(raw.strip())
    except (AttributeError, ValueError):
        shown = f'"{raw[:60]}"' if isinstance(raw, str) else describe(raw)
        raise ValueError(f"should be a time {_EXAMPLE}, not {shown}") from None
    if moment.tzinfo is None:
        raise ValueError(f'should be a time with a zone, {_EXAMPLE}; "{raw}" has none')
    return moment


Length = Annotated[float, PlainValidator(_length, json_schema_input_type=float | str)]
Moment = Annotated[datetime, PlainValidator(_moment, json_schema_input_type=str)]


class WaitSettings(Settings):
    shorthand = "for"

    for_: Template[Length] | None = Field(None, alias="for", description="Seconds, or text such as `30m` or `3d`.")
    until: Template[Moment] | None = Field(None, description="A time with a zone. One in the past does not wait.")
    event: Template[str] | None = Field(None, description="The name of an event.")
    key: Template[str] | None = Field(None, description="Which of those events, such as an order's id.")
    timeout: Template[Duration] | None = Field(None, description="How long to wait for the event. By default for ever.")

    @model_validator(mode="after")
    def _is_for_one_thing(self, info: ValidationInfo) -> Self:
        if sum(one is not None for one in (self.for_, self.until, self.event)) != 1:
            advice = '; the longest wait for an event is its "timeout"' if self.event else ""
            raise ValueError(f'takes exactly one of "for", "until" and "event"{advice}')
        if not self.event and (self.key or self.timeout):
            raise ValueError('takes "key" and "timeout" only with "event"')
        if self.event and info.context:
            info.context.note_event(self.event.constant if self.event.is_constant else None, has_key=bool(self.key))
        return self


class EmitSettings(Settings):
    shorthand = "event"

    event: Template[str] = Field(description="The event's name.")
    key: Template[str] | None = Field(None, description="It goes to a wait with the same key, compared as text.")
    data: Template[Any] = Field(Template(None), description="The value of the step that waits for it.")
    id: Template[str] | None = Field(None, description="A second event with this name, key and id is dropped.")


def wait(settings: WaitSettings, step: StepContext) -> Value:
    """Waits for a time, or for an event and gives its data. The run holds no process meanwhile.

    An event that does not come within `timeout` fails the step, with the kind `timeout`.
    """
    if settings.event:
        timeout = step.render(settings.timeout) if settings.timeout else None
        return step.waits.event(step.render(settings.event), settings.key, timeout)
    length: Template[Any] | None = settings.for_ or settings.until
    assert length is not None
    step.waits.timer(step.render(length))
    return step.previous


def emit(settings: EmitSettings, step: StepContext) -> None:
    """Sends an event to the oldest wait for it. If there is none yet, the event is kept for the next."""
    name, id = step.render(settings.event), step.render(settings.id) if settings.id else None
    if not step.waits.emit(name, settings.key, step.render(settings.data), id):
        step.log(f'The event "{name}" with the id {as_text(id)} has been sent before, so this one is dropped')


def check_wait(settings: WaitSettings, check: StepCheck) -> None:
    if check.timeout is not None:
        advice = 'move it inside "wait", beside "event"' if settings.event else "remove it"
        check.error(f'waiting does not count against the "timeout" of a step; {advice}')


def check_emit(settings: EmitSettings, check: StepCheck) -> None:
    if settings.event.is_constant:
        check.event(settings.event.constant, has_key=bool(settings.key), at=settings.event)


def _keeps(settings: WaitSettings | EmitSettings, operation: str) -> str | None:
    return "events" if settings.event else None


WAIT = StepKind(WaitSettings, wait, brings_data=lambda settings: bool(settings.event), keeps=_keeps, check=check_wait)
EMIT = StepKind(EmitSettings, emit, brings_data=False, keeps=_keeps, check=check_emit)
