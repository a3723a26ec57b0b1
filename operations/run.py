"""The step `run`."""

from typing import Any, Self

from pydantic import Field, model_validator

from engine import InputName, OperationName, Settings, StepCheck, StepContext, StepKind, Template, Value


class RunSettings(Settings):
    shorthand = "operation"
    hints = {"name": 'name it with "operation"', "inputs": 'its inputs go under "with"'}  # noqa: RUF012

    operation: OperationName = Field(description="The operation to run, with its chain.")
    with_: dict[InputName, Template[Any]] = Field(
        {}, alias="with", description="Its inputs. One that is left out is taken from the global of that name."
    )
    wait: bool = Field(True, description="With `false` it runs alongside, on a copy of the globals, and gives null.")
    detach: bool = Field(False, description="It becomes a run of its own, and the step gives `{run}` with its id.")

    @model_validator(mode="after")
    def _is_one_way(self) -> Self:
        if self.detach and self.wait and "wait" in self.model_fields_set:
            raise ValueError('never waits for a detached run; remove "wait" or "detach"')
        return self


def run_operation(settings: RunSettings, step: StepContext) -> Value:
    """Runs another operation and gives its result. Fails if that operation, or one in its chain, fails."""
    inputs = {str(name): step.pass_on(template) for name, template in settings.with_.items()}
    if settings.detach:
        return {"run": step.detach(str(settings.operation), inputs)}
    if not settings.wait:
        step.start(str(settings.operation), inputs)
        return None
    outcome = step.call(str(settings.operation), inputs)
    if outcome.error:
        raise outcome.error
    return outcome.value


def check(settings: RunSettings, check: StepCheck) -> None:
    check.inputs(settings.operation, settings.with_)
    check.missing_inputs(settings.operation, settings.with_)


RUN = StepKind(RunSettings, run_operation, check=check)
