"""The step `approval`."""

from pydantic import Field

from engine import Approval, StepContext, StepKind, Template


class ApprovalStep(Approval):
    shorthand = "question"

    question: Template[str] = Field(description="What the person is asked.")


def ask(settings: ApprovalStep, step: StepContext) -> None:
    """Makes the run wait until a person approves. A rejection, or no answer in time, fails the step."""
    step.ask(step.render(settings.question), notify=settings.notify, expires=settings.expires)


APPROVAL = StepKind(ApprovalStep, ask, brings_data=False)
