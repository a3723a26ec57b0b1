"""What `check` adds to the errors: warnings, which cannot change a result."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import Problem, ProjectError
from engine.mistakes import fatal
from engine.project.checks.graph import unreached
from engine.project.loader import in_order, read_definition

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.project.model.schedule import Schedule
    from engine.project.source.files import ProjectFiles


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
    # A part with errors is only half read, so what it calls is unknown.
    if not fatal(problems):
        problems += _unreached(definition)
    schedules = {name: operation.schedule for name, operation in definition.operations.items() if operation.schedule}
    return Findings(in_order(problems), schedules)


def _unreached(definition: Definition) -> Iterator[Problem]:
    nodes = unreached(definition)
    for node in nodes:
        advice = 'call it, or add "entry: true" if people start it' if node.kind == "operation" else "run or remove it"
        yield Problem("warning", definition.nodes[node], f'nothing reaches the {node.kind} "{node.name}"; {advice}')
