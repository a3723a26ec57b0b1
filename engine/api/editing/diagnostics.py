"""The problems of `check`, each with the text that it is about and the fix that it suggests."""

from __future__ import annotations

import re
from typing import NamedTuple

from engine.api.editing.places import Edit, Point, Span
from engine.api.editing.reading import Reading
from engine.api.editing.symbols import name_at
from engine.errors import Position, Suggestion

_TOKEN = re.compile(r"""[ \t]*("[^"\n]*"|'[^'\n]*'|[^\s,:;()\[\]{}"']+|.?)""")
# A problem that is reported at its step may be about a word further down in it.
_NEAR_CHARS = 2000


class Diagnostic(NamedTuple):
    span: Span
    severity: str
    message: str
    fix: Edit | None


def diagnostics_of(reading: Reading) -> list[Diagnostic]:
    unknown = {
        reference.locate(): reference.target.name
        for project in (reading.definition.with_includes() if reading.definition else ())
        for reference in project.facts.references
        if reference.target not in project.nodes
    }
    found = []
    for problem in reading.problems:
        fix = _fix(reading, problem.position, problem.message) if isinstance(problem.message, Suggestion) else None
        name = unknown.get(problem.position)
        span = (fix and fix.span) or (name and name_at(reading, problem.position, name))
        found.append(Diagnostic(span or _token(reading, problem.position), problem.severity, problem.message, fix))
    return found


def _fix(reading: Reading, position: Position, suggestion: Suggestion) -> Edit | None:
    file, start, wrong = position.file, reading.offset(position), suggestion.name
    word = re.compile(rf"(?<!\w){re.escape(wrong)}(?!\w)").search(
        reading.document(file).text, start, start + _NEAR_CHARS
    )
    return Edit(reading.span(file, *word.span()), suggestion.meant) if word and wrong and "\n" not in wrong else None


def _token(reading: Reading, position: Position) -> Span:
    file, start = position.file, reading.offset(position)
    if (text := reading.document(file).text) and (token := _TOKEN.match(text, min(start, len(text)))):
        return reading.span(file, *token.span(1))
    point = Point(position.line - 1, position.column - 1)
    return Span(reading.path_of(file), point, point)
