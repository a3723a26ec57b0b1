"""The step `transform`."""

from pydantic import Field

from engine import Script, Settings, StepContext, StepKind, Value


class TransformSettings(Settings):
    script: Script = Field(description="A script that runs for the globals it sets.")


def transform(settings: TransformSettings, step: StepContext) -> Value:
    """Runs a script on `Source`, and passes `Source` on."""
    step.evaluate(settings.script)
    return step.source


TRANSFORM = StepKind(TransformSettings, transform)
