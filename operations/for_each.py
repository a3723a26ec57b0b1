"""The step `for_each`."""

from functools import partial
from itertools import count
from typing import Annotated, Any

from pydantic import Field

from engine import GlobalName, Settings, StepCheck, StepContext, StepKind, Steps, Template, Value


class ForEachSettings(Settings):
    items: Template[list[Any]] = Field(description="The list.")
    as_: GlobalName = Field("item", alias="as", validate_default=True, description="The global that holds the item.")
    concurrency: Template[Annotated[int, Field(ge=1, le=200)]] = Field(
        Template(1),
        description="How many items run at once. Items that pass something on through a global run in turn.",
    )
    steps: Steps = Field(description="What to do with one item.")


def for_each(settings: ForEachSettings, step: StepContext) -> list[Value]:
    """Runs its steps once for each item, and gives their values in the order of the items."""
    items, concurrency, name = step.render(settings.items), step.render(settings.concurrency), str(settings.as_)
    done, labels = count(1), step.passes.begin_loop(items)

    def run_item(index: int, step: StepContext) -> Value:
        step.checkpoint()
        # An item in which no step gives a value has none, whatever came before the loop.
        step.previous = None
        with step.passes.numbered(index + 1, items[index]):
            value = step.passes.run_item(settings.steps, name, items[index], labels[index])
        step.output.progress(next(done), len(items))
        return value

    step.output.progress(0, len(items))
    if concurrency == 1:
        return [run_item(index, step) for index in range(len(items))]
    at_once = 1 if step.passes.carried([settings.steps] * 2, [name]) else concurrency
    tasks = [partial(run_item, index) for index in range(len(items))]
    return [outcome.value for outcome in step.branches(tasks, at_once, advice='write "concurrency: 1"')]


def check(settings: ForEachSettings, check: StepCheck) -> None:
    check.binds(settings.as_)


FOR_EACH = StepKind(ForEachSettings, for_each, check=check)
