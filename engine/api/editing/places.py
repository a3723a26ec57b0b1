"""Places in files, as an editor counts them: lines and characters from 0."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from engine.project.source.yaml_nodes import Document


class Point(NamedTuple):
    line: int
    column: int


class Span(NamedTuple):
    path: Path
    start: Point
    end: Point

    def holds(self, path: Path, point: Point) -> bool:
        return path == self.path and self.start <= point <= self.end


class Edit(NamedTuple):
    span: Span
    text: str


def span_in(document: Document, path: Path, start: int, end: int) -> Span:
    first, last = document.locate(start), document.locate(end)
    return Span(path, Point(first.line - 1, first.column - 1), Point(last.line - 1, last.column - 1))


def edited(text: str, edits: list[Edit]) -> str:
    """Each edit is within one line, and none overlaps another."""
    lines = text.split("\n")
    for (_, start, end), new in sorted(edits, reverse=True):
        lines[start.line] = lines[start.line][: start.column] + new + lines[start.line][end.column :]
    return "\n".join(lines)
