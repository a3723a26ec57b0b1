"""The step `transform`."""

from typing import Self

from pydantic import Field, model_validator

from engine import Script, Settings, StepContext, StepKind, Value
from operations.transform.mapping import Mapping
from operations.transform.state import transforming


class TransformSettings(Settings):
    script: Script | None = Field(None, description="A script that runs first, for the globals it sets.")
    mapping: Mapping | None = Field(
        None, description="The shape of the target. A text leaf is Jitterbit Script, and a node with `each` repeats."
    )

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.script and not self.mapping:
            raise ValueError('needs "mapping", "script" or both')
        return self


def transform(settings: TransformSettings, step: StepContext) -> Value:
    """Runs `script`, then builds the value that `mapping` describes. Without a mapping it passes `Source` on.

    `{each, as, where, map}` gives a list with one `map` for each item that meets `where`. `{where, map}` leaves its
    field out unless the condition holds.
    """
    with transforming(step, settings.mapping.loop_names if settings.mapping else None) as state:
        if settings.script:
            step.evaluate(settings.script)
        return settings.mapping.build(state) if settings.mapping else step.source


TRANSFORM = StepKind(TransformSettings, transform)
