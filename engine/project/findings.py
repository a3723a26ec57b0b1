"""All that `check` reports: the problems of loading, and the parts of the project that nothing reaches."""

from typing import NamedTuple

from engine.errors import Problem, ProjectError
from engine.mistakes import fatal
from engine.project.checks.graph import unreached
from engine.project.loader import in_order, read_definition
from engine.project.model.definition import Definition
from engine.project.model.schedule import Schedule
from engine.project.parts import Parts
from engine.project.source.files import ProjectFiles


class Findings(NamedTuple):
    problems: list[Problem]
    # By operation.
    schedules: dict[str, Schedule]
    # None if the main file is no YAML.
    definition: Definition | None = None


def examine(files: ProjectFiles, parts: Parts | None = None) -> Findings:
    try:
        definition = read_definition(files, parts=parts)
    except ProjectError as error:
        return Findings(error.problems, {})
    problems = list(definition.loading.problems)
    # A part with errors is only half read, so what it calls is unknown.
    for node in () if fatal(problems) else unreached(definition):
        advice = 'call it, or add "entry: true" if people start it' if node.kind == "operation" else "run or remove it"
        message = f'nothing reaches the {node.kind} "{node.name}"; {advice}'
        problems.append(Problem("warning", definition.nodes[node], message))
    schedules = {name: operation.schedule for name, operation in definition.operations.items() if operation.schedule}
    return Findings(in_order(problems), schedules, definition)
