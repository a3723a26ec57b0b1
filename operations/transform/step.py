"""The step `transform`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from engine import Script, StepContext, StepKind, Value, strict_numbers
from operations.rejects import Rejecting, Rejects
from operations.transform.mapping import Mapping
from operations.transform.state import RUNNING, Transformation


class TransformSettings(Rejecting):
    script: Script | None = Field(None, description="A script that runs first, for the globals it sets.")
    mapping: Mapping | None = Field(
        None, description="The shape of the target. A text leaf is Jitterbit Script, and a node with `each` repeats."
    )
    numbers: Literal["strict", "studio"] = Field(
        "strict",
        description="In the mapping, text that is not wholly a number is an error where one is needed. With `studio` it"
        " counts as the number that it starts with, or 0, as in a script.",
    )
    fields: Literal["typed", "text"] = Field(
        "typed", description="With `text`, each script's value becomes text as `String` gives it. Null stays."
    )

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.script and not self.mapping:
            raise ValueError('needs "mapping", "script" or both')
        if self.rejects and not (self.mapping and self.mapping.loop_names):
            raise ValueError('has "rejects", but no records to reject; its mapping needs a loop with "each"')
        return self


def transform(settings: TransformSettings, step: StepContext) -> Value:
    """Runs `script`, then builds the value that `mapping` describes. Without a mapping it passes `Source` on.

    `{each, as, where, map}` gives a list with one `map` for each item that meets `where`. `{where, map}` leaves its
    field out unless the condition holds.
    """
    state = Transformation(step, settings.mapping.loop_names if settings.mapping else (), Rejects.of(settings, step))
    state.as_text = settings.fields == "text"
    token = RUNNING.set(state if settings.mapping else None)
    try:
        if settings.script:
            step.evaluate(settings.script)
        with strict_numbers(settings.numbers == "strict"):
            value = settings.mapping.build(state) if settings.mapping else step.source
    finally:
        RUNNING.reset(token)
    if state.rejects:
        state.rejects.close()
    return value


TRANSFORM = StepKind(TransformSettings, transform)
