"""Runs the `check` of each step's kind, once the whole project is known."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from engine.errors import nearest, suggest
from engine.project.checks.globals import check_hidden
from engine.project.loading.facts import Node, Reference
from engine.project.loading.kinds import Kind, S
from engine.project.model.definition import Definition
from engine.project.model.inputs import bind_inputs
from engine.project.model.project_file import Operation
from engine.project.model.steps import Step, Steps
from engine.project.source.yaml_nodes import position_of
from engine.project.templates.template import Template


class StepCheck:
    """What a step kind's `check` sees. `at` is a name or a template from its settings; by default, the step."""

    def __init__(self, step: Step, definition: Definition) -> None:
        self._step = step
        self._definition = definition
        self._loading = definition.loading

    def operation(self, name: str) -> Operation | None:
        """None if it is unknown or invalid, which has been reported already."""
        return self._definition.operations.get(name)

    def connection(self, name: str) -> Any:
        """A connection's settings. None if it is unknown or invalid, which has been reported already."""
        connection = self._definition.connections.get(name)
        return connection.settings if connection else None

    def error(self, message: str, at: Any = None) -> None:
        self._loading.error(position_of(at, self._step.position), message)

    def mistake(self, message: str, at: Any = None) -> None:
        """An error in a step that can run, but would not do what was meant. It stops new runs, and no stored one."""
        self._loading.mistake(position_of(at, self._step.position), message)

    def warn(self, message: str, at: Any = None) -> None:
        """Only for what cannot change a result, because only `check` shows warnings."""
        self._loading.warn(position_of(at, self._step.position), message)

    def refer(self, operation: str, edge: str, at: Any = None) -> None:
        """Add an edge to the graph that no field type could declare, such as one that a template names."""
        position = position_of(at, self._step.position)
        reference = Reference(self._step.owner, Node("operation", operation), edge, lambda: position)
        self._definition.facts.references.append(reference)

    def inputs(self, operation: str, given: Iterable[str]) -> None:
        """Report the names in `given` that are not inputs of the operation, and constants that do not fit theirs."""
        if (called := self.operation(operation)) is None:
            return
        declared = {name.lower(): schema for name, schema in called.inputs.items()}
        for name in given:
            if name.lower() not in declared:
                hint = suggest(name, called.inputs) or '; declare it under its "inputs"'
                self.error(f'the operation "{operation}" has no input "{name}"' + hint, name)
            elif isinstance(given, Mapping) and isinstance(value := given[name], Template) and value.is_constant:
                schema = declared[name.lower()]
                for fault in bind_inputs({name: schema}, {name: value.constant})[1]:
                    quotes = "; put it in quotes" if schema.wants_quotes(value.constant) else ""
                    self.warn(f'"{operation}" will refuse this input: {fault}{quotes}', name)

    def missing_inputs(self, operation: str, given: Iterable[str]) -> None:
        """Warn of required inputs that are not given, and that no global of the project could give."""
        called, facts = self.operation(operation), self._definition.facts
        if called is None or facts.computed_writes:
            return
        names = {name.lower() for name in given}
        # The input's own declaration counts as one write, unless that is in an included project.
        own = operation not in self._definition.owners
        for name, declared in called.inputs.items():
            if declared.required and name.lower() not in names and facts.times_written[name.lower()] <= own:
                self.warn(f'nothing gives "{operation}" its input "{name}"; add "with: {{{name}: ...}}"', operation)

    def event(self, name: str, *, has_key: bool, at: Any = None) -> None:
        """Report an event that the step sends if the project waits for it under another spelling, or not at all."""
        facts = self._definition.facts
        if fault := facts.event_fault(name, has_key=has_key):
            is_typo = nearest(name, [one for one, _ in facts.events if one]) is not None
            (self.mistake if is_typo else self.warn)(fault, at)

    @property
    def timeout(self) -> float | None:
        """The step's own `timeout`."""
        return self._step.options.timeout

    def reads(self, name: str) -> bool:
        """Whether the project reads a member such as `usage.cost`, or reads its holder and names the member."""
        facts, texts = self._definition.facts, self._definition.files.texts.values()
        is_read = any(f"{name}.".startswith(f"{read.name.lower()}.") for read in facts.reads)
        return is_read and any(re.search(rf"\b{re.escape(name.rpartition('.')[2])}\b", text) for text in texts)

    def query(self, text: str) -> None:
        """Report the globals that this SQL names as if it were a template."""
        if "$" in text or "[" in text:
            self._definition.facts.queries.append((text, self._step.position))

    def binds(self, name: str) -> None:
        """Report each declared `name.member` that the nested steps read, as binding the global `name` hides it."""
        nested = [value for value in dict(self._step.settings).values() if isinstance(value, Steps)]
        at = position_of(name, self._step.position)
        check_hidden(name, at, [use for steps in nested for use in steps.uses], self._definition)


@dataclass(eq=False, repr=False, kw_only=True)
class StepKind(Kind[S]):
    """A settings model and the function that runs it: `run(settings, step)`, whose docstring is the manual entry.

    `brings_data` makes the step's value the next `Source`, and may be a test of the settings. `sets` names the
    globals that it sets, and `check` looks at the settings once the whole project is known. `keeps` takes the
    settings and the operation's name, and gives the space of `step.memory` that the step will use, if any.
    If `retries_parts` holds for the settings, the step's `retry` applies only to what it passes to `step.retrying`.
    """

    check: Callable[[S, StepCheck], None] | None = None


def check_steps(definition: Definition) -> None:
    for step in definition.steps:
        if isinstance(step.kind, StepKind) and step.kind.check:
            step.kind.check(step.settings, StepCheck(step, definition))
