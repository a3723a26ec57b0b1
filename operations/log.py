"""The step `log`."""

from engine import StepContext, StepKind, Template, Value


def log(text: Template[str], step: StepContext) -> Value:
    """Writes a message to the operation log. Keeps the value of the step before."""
    step.log(step.render(text))
    return step.previous


LOG = StepKind(Template[str], log, brings_data=False)
