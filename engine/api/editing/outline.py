"""The parts of a project that one file has."""

from __future__ import annotations

from typing import NamedTuple

from engine.api.editing.places import Point, Span
from engine.api.editing.reading import Reading
from engine.api.editing.symbols import VARIABLE, name_at
from engine.errors import Position


class Part(NamedTuple):
    name: str
    kind: str
    whole: Span
    title: Span
    steps: list[Part]


def outline(reading: Reading, file: str) -> list[Part]:
    if (project := reading.definition) is None:
        return []
    lines = reading.document(file).text.split("\n")
    variables = [
        (name, VARIABLE, project.global_places[name.lower()]) for name in (*project.variables, *project.globals)
    ]
    parts = []
    for name, kind, position in [*variables, *((name, kind, at) for (kind, name), at in project.nodes.items())]:
        if position.file != file or not name.strip():
            continue
        whole = _block(reading, lines, position, position.column - 1)
        operation, steps = project.operations.get(name) if kind == "operation" else None, []
        for step in operation.steps.steps if operation else ():
            span = _block(reading, lines, step.position, step.position.column - 2)
            # A step that an alias repeats stands elsewhere.
            if step.position.file == file and whole.start <= span.start and span.end <= whole.end:
                steps.append(Part(step.name.strip() or "step", "step", span, span._replace(end=span.start), []))
        title = name_at(reading, position, name)
        parts.append(Part(name, kind, whole, title if title and title.end <= whole.end else whole, steps))
    return sorted(parts, key=lambda part: part.whole)


def _block(reading: Reading, lines: list[str], position: Position, indentation: int) -> Span:
    """From the position to the last of the lines after it that are indented further."""
    first = last = min(position.line, len(lines)) - 1
    for number in range(first + 1, len(lines)):
        if content := lines[number].lstrip():
            if len(lines[number]) - len(content) <= indentation:
                break
            last = number
    return Span(reading.path_of(position.file), Point(first, position.column - 1), Point(last, len(lines[last])))
