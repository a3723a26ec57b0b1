"""The step `approval`."""

from pydantic import Field

from engine import Approval, Input, InputName, StepCheck, StepContext, StepKind, Template, Value


class ApprovalStep(Approval):
    shorthand = "question"

    question: Template[str] = Field(description="What the person is asked.")
    inputs: dict[InputName, Input] = Field({}, description="Values that the person gives, each a JSON Schema.")


def ask(settings: ApprovalStep, step: StepContext) -> Value:
    """Makes the run wait until a person approves. A rejection, or no answer in time, fails the step.

    With `inputs`, it gives the person's values by name.
    """
    question = step.render(settings.question)
    return step.ask(question, notify=settings.notify, expires=settings.expires, inputs=settings.inputs) or None


def check(settings: ApprovalStep, check: StepCheck) -> None:
    for name, declared in settings.inputs.items():
        if declared.takes_files:
            check.error(f'"{name}" takes a file, which an approver cannot give', name)


APPROVAL = StepKind(ApprovalStep, ask, brings_data=lambda settings: bool(settings.inputs), check=check)
