"""The step `case`."""

from typing import Annotated

from pydantic import Field

from engine import Condition, Settings, StepCheck, StepContext, StepKind, Steps, Value


class Branch(Settings):
    hints = {  # noqa: RUF012
        **dict.fromkeys(("if", "condition"), 'the condition of a branch is "when"'),
        **dict.fromkeys(("else", "default"), 'the default is a last branch with "steps" and no "when"'),
    }

    when: Condition | None = Field(None, description="The condition. The last branch may have none.")
    steps: Steps = Field(description="What to do.")


def choose(branches: list[Branch], step: StepContext) -> Value:
    """Runs the first branch whose condition holds, and gives the value of its last step. Null if none holds."""
    for branch in branches:
        if branch.when is None or step.holds(branch.when):
            return step.run_steps(branch.steps)
    return None


def check(branches: list[Branch], check: StepCheck) -> None:
    if any(branch.when is None for branch in branches[:-1]):
        check.error('a branch without "when" is the default, so it must be the last')


CASE: StepKind[list[Branch]] = StepKind(
    Annotated[list[Branch], Field(min_length=1)], choose, brings_data=False, check=check
)
