"""What `check` adds to the errors: things that are legal, and most often mistakes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import Problem, ProjectError, suggest
from engine.project.graph import unreached
from engine.project.loader import in_order, read_definition
from engine.project.variables import short_secrets

if TYPE_CHECKING:
    from engine.project.definition import Definition
    from engine.project.files import ProjectFiles
    from engine.project.triggers import Schedule

# The runtime sets these, or the step that calls an operation does.
_GIVEN = ("jitterbit", "source", "approval")


class Findings(NamedTuple):
    problems: list[Problem]
    # By operation.
    schedules: dict[str, Schedule]


def find_problems(files: ProjectFiles) -> list[Problem]:
    return examine(files).problems


def examine(files: ProjectFiles) -> Findings:
    try:
        definition = read_definition(files)
    except ProjectError as error:
        return Findings(error.problems, {})
    problems = list(definition.loading.problems)
    # A part with errors is only half read, so what it sets and calls is unknown.
    if not any(problem.severity == "error" for problem in problems):
        problems += [*_never_set(definition), *_unreached(definition)]
    for name, message in short_secrets(definition.variables, definition.values):
        problems.append(Problem("warning", definition.global_places[name.lower()], message))
    schedules = {name: operation.schedule for name, operation in definition.operations.items() if operation.schedule}
    return Findings(in_order(problems), schedules)


def _never_set(definition: Definition) -> Iterator[Problem]:
    loading = definition.loading
    known = {name.lower() for name in (*loading.writes, *_GIVEN)}
    for read in loading.reads:
        parts = read.name.lower().split(".")
        if not any(".".join(parts[:length]) in known for length in range(1, len(parts) + 1)):
            known.add(read.name.lower())
            hint = suggest(read.name, loading.writes)
            if "did you mean" in hint or not loading.writes_any:
                hint = hint if "did you mean" in hint else '; declare it under "variables", "globals" or "inputs"'
                yield Problem("warning", read.locate(), f'the global "{read.name}" is read but set nowhere{hint}')


def _unreached(definition: Definition) -> Iterator[Problem]:
    nodes = unreached(definition)
    for node in nodes:
        advice = 'call it, or add "entry: true" if people start it' if node.kind == "operation" else "run or remove it"
        yield Problem("warning", definition.nodes[node], f'nothing reaches the {node.kind} "{node.name}"; {advice}')
