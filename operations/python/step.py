"""The step `python`."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from engine import EffectKind, Settings, StepCheck, StepContext, StepError, StepKind, Template, Value
from operations.python.function import Function


class PythonStep(Settings):
    shorthand = "function"

    function: Function = Field(description="A file of the project and a function in it, as in `tools.py:lookup`.")
    with_: Template[dict[str, Any]] = Field(Template({}), alias="with", description="Its arguments, by name.")


class PythonCall(EffectKind):
    """An outcome has what was `printed`, and the `value` or a `failure`."""

    example = "what it returns"

    def summary(self, request: Value) -> str:
        return f"the Python function {request['function']}"

    def content(self, request: Value) -> Value:
        return request["with"] or None

    def to_answer(self, request: Value, outcome: Value) -> Value:
        return outcome.get("value")

    def from_answer(self, request: Value, answer: Value) -> Value:
        return {"printed": [], "value": answer}


_PYTHON_CALL = PythonCall("python")


def call_function(settings: PythonStep, step: StepContext) -> Value:
    """Calls a Python function of the project, and gives what it returns, which has to be data. A `Path` becomes a file.

    What it prints goes to the log, and so does the traceback of a failure. It counts as a write unless the step is
    `idempotent`.
    """
    arguments, logged = step.render(settings.with_), 0

    def log(text: str) -> None:
        nonlocal logged
        logged += 1
        step.log(text)

    def perform() -> Value:
        from operations.python.call import call

        outcome = call(settings.function, arguments, step, log)
        # Masked here, because the journal treats an outcome as outside data, but the project printed these.
        return outcome | {"printed": step.output.mask(outcome["printed"])}

    def read(outcome: Value) -> Value:
        # The function's prints were logged as they came. In a replay they come from the journal.
        for text in outcome["printed"][logged:]:
            step.log(text)
        if failure := outcome.get("failure"):
            raise StepError(failure["message"], outcome_unknown=failure["outcome_unknown"], kind=failure.get("kind"))
        return outcome["value"]

    request = {"function": str(settings.function), "with": arguments}
    return step.effect(_PYTHON_CALL, request, perform, repeatable=step.idempotent, read=read)


def check(settings: PythonStep, check: StepCheck) -> None:
    written = settings.with_.written
    if isinstance(written, dict) and not any("{" in str(name) for name in written):
        for message, name in settings.function.argument_faults(list(written)):
            check.error(message, name)


PYTHON = StepKind(PythonStep, call_function, check=check)
