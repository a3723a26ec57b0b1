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
        Template(1), description="How many items run at once. Above 1, each works on a copy of the globals."
    )
    steps: Steps = Field(description="What to do with one item.")


def for_each(settings: ForEachSettings, step: StepContext) -> list[Value]:
    """Runs its steps once for each item, and gives their values in the order of the items."""
    items, concurrency, name = step.render(settings.items), step.render(settings.concurrency), str(settings.as_)
    done = count(1)

    def run_item(item: Value, step: StepContext) -> Value:
        step.checkpoint()
        # An item in which no step gives a value has none, whatever came before the loop.
        step.previous = None
        with step.globals.bound({name: item}):
            value = step.run_steps(settings.steps)
        step.progress(next(done), len(items))
        return value

    step.progress(0, len(items))
    if concurrency == 1:
        return [run_item(item, step) for item in items]
    return [outcome.value for outcome in step.branches([partial(run_item, item) for item in items], concurrency)]


def check(settings: ForEachSettings, check: StepCheck) -> None:
    check.binds(settings.as_)
    if settings.concurrency.written == 1:
        return
    for name in check.accumulators(settings.steps):
        if not f"{name.lower()}.".startswith(f"{settings.as_.lower()}."):
            reason = "with concurrency above 1 each item has its own copy, and only the last item's change is kept"
            check.warn(f'the global "{name}" accumulates here, but {reason}; use the list that for_each gives')


FOR_EACH = StepKind(ForEachSettings, for_each, check=check)
