"""The step `while`."""

from pydantic import Field, PositiveInt

from engine import Condition, Settings, StepContext, StepError, StepKind, Steps, Template


class WhileSettings(Settings):
    condition: Condition = Field(description="Tested before each pass.")
    max_iterations: Template[PositiveInt] | None = Field(
        None, description="The most passes. By default `limits.loop_passes`."
    )
    steps: Steps = Field(description="One pass.")


def repeat(settings: WhileSettings, step: StepContext) -> None:
    """Repeats its steps while the condition holds. It fails if that is still so after the last pass allowed."""
    limit = step.render(settings.max_iterations) if settings.max_iterations else step.limits.loop_passes
    passes = 0
    step.passes.begin_loop()
    while step.holds(settings.condition):
        if passes == limit:
            name = "max_iterations" if settings.max_iterations else "limits.loop_passes"
            raise StepError(
                f"the condition is still true after {limit:,} passes ({name})", retryable=False, kind="limit"
            )
        step.checkpoint()
        passes += 1
        with step.passes.numbered(passes):
            step.run_steps(settings.steps)


WHILE = StepKind(WhileSettings, repeat, brings_data=False)
