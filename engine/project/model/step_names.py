"""What a test and `run --step` call the steps of an operation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from engine.errors import UsageError, suggest
from engine.project.model.definition import Definition
from engine.project.model.steps import Step, Steps

# Under this name, a test says that an operation runs out of time while it computes.
TIME_LIMIT = "time_limit"


class StepNames:
    """A step goes by its `name`, else its kind. Those that share one are also `http#1`, `http#2`, in file order."""

    def __init__(self, definition: Definition) -> None:
        self._numbered: dict[int, str] = {}
        self._shared: set[int] = set()
        self._known: dict[str, list[str]] = {}
        for name, operation in definition.operations.items():
            steps = sorted(_steps_in(operation.steps), key=lambda step: step.position)
            counts = Counter(key for key in ("approval", "concurrency") if getattr(operation, key))
            totals = counts + Counter(step.name for step in steps)
            self._known[name] = [*totals, *(f"{key}#1" for key in counts)]
            for step in steps:
                counts[step.name] += 1
                self._numbered[id(step)] = f"{step.name}#{counts[step.name]}"
                self._known[name].append(self._numbered[id(step)])
                if totals[step.name] > 1:
                    self._shared.add(id(step))

    def known(self, operation: str) -> list[str]:
        return self._known[operation]

    def numbered(self, step: Step) -> str:
        """An operation's own approval or queue, which is in no list of steps, comes before them all."""
        return self._numbered.get(id(step), f"{step.name}#1")

    def shortest(self, step: Step) -> str:
        return self.numbered(step) if id(step) in self._shared else step.name


def find_step(definition: Definition, operation: str, name: str) -> Step:
    """Raises UsageError unless the name is that of one step."""
    names = StepNames(definition)
    steps = sorted(_steps_in(definition.operations[operation].steps), key=lambda step: step.position)
    found = [step for step in steps if name in (step.name, names.numbered(step))]
    if not found:
        known = [names.shortest(step) for step in steps]
        raise UsageError(f'"{operation}" has no step "{name}"{suggest(name, known)}')
    if len(found) > 1:
        choices = ", ".join(f'"{names.numbered(step)}" (line {step.position.line})' for step in found)
        raise UsageError(f'"{operation}" has several steps "{name}"; choose one of {choices}')
    return found[0]


def _steps_in(settings: Any) -> Iterator[Step]:
    if isinstance(settings, Steps):
        for step in settings.steps:
            yield step
            yield from _steps_in([step.settings, step.options.on_error, step.options.undo])
    elif isinstance(settings, BaseModel | dict | list):
        for part in settings if isinstance(settings, list) else dict(settings).values():
            yield from _steps_in(part)
