"""The values that an included project's operation starts with. It sees none of its caller's globals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.definition import Definition
from engine.project.model.variables import Unset
from engine.runtime.interpreter.variables import OTHER_MODEL, Variables
from engine.runtime.journal.run_state import RunState
from engine.script.standalone import StandaloneHost

Values = Mapping[str, Value]


def values_in(project: Definition, run: RunState, amended: Sequence[Values], variables: Variables) -> dict[str, Value]:
    """They follow from the run's start and its amendments, so no step's change to a variable gets there."""
    outer, values = (
        run.definition,
        {name.lower(): one for part in (run.start_values(), *amended) for name, one in part.items()},
    )
    model = {OTHER_MODEL: values[OTHER_MODEL]} if OTHER_MODEL in values else {}
    for name in project.prefix.split(".")[:-1]:
        (inner, given, *_), host = outer.includes[name], StandaloneHost()
        host.globals, host.limits = variables.anew(values), run.limits
        own = {key.lower(): values[f"{name}.{key}".lower()] for key in inner.variables if key not in given}
        for key, template in given.items():
            try:
                own[key.lower()] = template.render(host)
            except StepError as error:
                # As for any variable without a value, only a step that reads it fails.
                own[key.lower()] = Unset(f'the variable "{inner.prefix}{key}" has no value', error.message)
        outer, values = inner, own
    names = (name for name in project.variables if name not in project.included_variables)
    return project.globals | {name: values[name.lower()] for name in names} | model


def amendment_in(project: Definition, run: RunState, amended: Sequence[Values], variables: Variables) -> Values:
    """What the last of these amendments changes there."""
    before, after = (values_in(project, run, part, variables) for part in (amended[:-1], amended))
    changed = {name: value for name, value in after.items() if value != before[name] and not isinstance(value, Unset)}
    # A run that began with an included operation may get new inputs for it.
    first = run.writer.run.operation
    inputs = run.definition.operations[first].inputs if run.definition.owner_of(first) is project else ()
    return changed | {name: value for name, value in amended[-1].items() if name in inputs}
