"""The step `for_each`."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Annotated, Any, NamedTuple

from pydantic import Field, PositiveInt

from engine import GlobalName, Records, StepCheck, StepContext, StepError, StepKind, Steps, Template, Value
from operations.rejects import Rejecting, Rejects

# Items start side by side in groups, so that a long list is never in memory and too many rejects end the loop soon.
_GROUP_RECORDS = 1000
_GROUP_ROUNDS = 10


class ForEachSettings(Rejecting):
    items: Template[Sequence[Any]] = Field(description="The list.")
    as_: GlobalName = Field("item", alias="as", validate_default=True, description="The global that holds the item.")
    batch: Template[PositiveInt] | None = Field(None, description="Each item is a list of up to this many.")
    concurrency: Template[Annotated[int, Field(ge=1, le=200)]] = Field(
        Template(1),
        description="How many items run at once. Items that pass something on through a global run in turn.",
    )
    collect: bool = Field(True, description="With `false`, the items' values are not kept, and the step gives null.")
    steps: Steps = Field(description="What to do with one item.")


class _Batches(Sequence[Value]):
    def __init__(self, items: Sequence[Value], length: int) -> None:
        self._items, self._starts = items, range(0, len(items), length)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Value:
        start = self._starts[index]
        return self._items[start : start + self._starts.step]


class _Rejected(NamedTuple):
    text: str
    error: StepError


class _Loop:
    def __init__(self, settings: ForEachSettings, step: StepContext) -> None:
        self._settings, self._step = settings, step
        records, self._concurrency = step.render(settings.items), step.render(settings.concurrency)
        self._batch = step.render(settings.batch) if settings.batch else 1
        self._items = _Batches(records, self._batch) if settings.batch else records
        self.is_long = isinstance(records, Records)
        self.rejects = Rejects.of(settings, step)
        self._done, self._labels = count(1), step.passes.begin_loop(self._items)

    def values(self) -> Iterator[Value]:
        """Runs the items, and gives the value of each that is not rejected."""
        step, total = self._step, len(self._items)
        step.output.progress(0, total)
        length = self._group_length()
        for first in range(0, max(total, 1), length):
            group = [(index, self._items[index]) for index in range(first, min(first + length, total))]
            if self.is_long:
                step.passes.receive([item for _, item in group])
            for (index, item), value in zip(group, self._run_group(group), strict=True):
                if self.rejects and isinstance(value, _Rejected):
                    self.rejects.add(index + 1, item, *value)
                else:
                    yield value

    def _group_length(self) -> int:
        if self.rejects and self._concurrency > 1:
            return self._concurrency * _GROUP_ROUNDS
        return max(_GROUP_RECORDS // self._batch, self._concurrency) if self.is_long else max(len(self._items), 1)

    def _run_group(self, group: list[tuple[int, Value]]) -> Iterator[Value]:
        step, settings = self._step, self._settings
        if self._concurrency == 1:
            return (self._run_item(index, item, step) for index, item in group)
        at_once = 1 if step.passes.carried([settings.steps] * 2, [str(settings.as_)]) else self._concurrency
        run_item = self._run_item
        tasks = [partial(run_item, index, item) for index, item in group]
        return (outcome.value for outcome in step.branches(tasks, at_once, advice='write "concurrency: 1"'))

    def _run_item(self, index: int, item: Value, step: StepContext) -> Value:
        settings, judge = self._settings, step.passes.begin_record() if self.rejects else None
        step.checkpoint()
        # An item in which no step gives a value has none, whatever came before the loop.
        step.previous = None
        try:
            with step.passes.numbered(index + 1, item):
                value = step.passes.run_item(settings.steps, str(settings.as_), item, self._labels[index])
        except StepError as error:
            if judge is None or (text := judge(error)) is None:
                raise
            value = _Rejected(text, error)
        step.output.progress(next(self._done), len(self._items))
        return value if settings.collect or isinstance(value, _Rejected) else None


def for_each(settings: ForEachSettings, step: StepContext) -> Value:
    """Runs its steps once for each item, and gives their values in the order of the items."""
    loop, values = _Loop(settings, step), None
    if not settings.collect:
        for _ in loop.values():
            pass
    elif loop.is_long:
        with step.stored.records() as writer:
            for value in loop.values():
                writer.append(value)
            values = writer.finish()
    else:
        values = list(loop.values())
    if loop.rejects:
        loop.rejects.close()
    return values


def check(settings: ForEachSettings, check: StepCheck) -> None:
    check.binds(settings.as_)


FOR_EACH = StepKind(ForEachSettings, for_each, check=check)
