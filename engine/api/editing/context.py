"""What may be written at a point of a project's file, and what is known there."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from engine.api.editing.cursor import Cursor, find_cursor
from engine.api.editing.places import Point
from engine.api.editing.shapes import Shape, project_shape
from engine.project.loading.kinds import ServiceOperation
from engine.project.model.definition import Definition

_OPEN_MARKUP = re.compile(r"\{[{%](?:(?![}%]\}).)*\Z", re.DOTALL)


class Context:
    """`role` is that of the file: "project", "operations", "script" or "javascript"."""

    def __init__(self, text: str, point: Point, role: str, project: Definition | None) -> None:
        lines = text.split("\n")
        line = lines[point.line] if point.line < len(lines) else ""
        self.project, self.head, self.tail = project, line[: point.column], line[point.column :]
        self.cursor: Cursor | None = None
        self._role = role
        if role in ("project", "operations"):
            self.cursor = find_cursor(text, point)
        if self.cursor and role == "operations":
            path, holders = self.cursor[:2]
            self.cursor = self.cursor._replace(path=["operations", *path], holders=[{}, *holders])

    @cached_property
    def shape(self) -> Shape:
        """That of the value, or in a key that of its mapping."""
        if self.cursor is None:
            return Shape([], {})
        path, holders = self.cursor[:2]
        shape = self._in_service_call(path) or project_shape().at(path, holders)
        return shape.fitting(holders[-1]) if self.cursor.is_key else shape

    @cached_property
    def language(self) -> str | None:
        """ "script", "javascript" or "template", if the point is in one."""
        if self._role in ("script", "javascript"):
            return self._role
        if self.cursor and not self.cursor.is_key and (code := self.shape.holds & {"script", "javascript"}):
            return "javascript" if self.beside("language") == "javascript" else min(code)
        is_open = _OPEN_MARKUP.search(self.head) or (self.cursor and _OPEN_MARKUP.search(self.cursor.before))
        return "template" if is_open else None

    def beside(self, key: str) -> Any:
        holder = self.cursor.holders[-1] if self.cursor else None
        return holder.get(key) if isinstance(holder, dict) else None

    def named(self, what: str, depth: int | None = None) -> str | None:
        """The nearest setting around the point that holds such a name, looking outwards from the holder at `depth`."""
        path, holders = self.cursor[:2] if self.cursor else ([], [])
        for index in reversed(range(len(holders) if depth is None else depth + 1)):
            shape, holder = project_shape().at(path[:index], holders), holders[index]
            for key, value in holder.items() if isinstance(holder, dict) else ():
                if isinstance(value, str) and value and key in shape.keys and what in shape.member(key).holds:
                    return value
            if "on_error" in shape.keys:
                # This is the step. Those around it have nothing to do with it.
                break
        return None

    @cached_property
    def service_operations(self) -> Mapping[str, ServiceOperation]:
        """Those of the connection that the step or the tool names."""
        connection = self.project and self.project.connections.get(self.named("connection") or "")
        if connection and connection.settings and connection.type.operations:
            with suppress(ValueError):
                return connection.type.operations(connection.settings)
        return {}

    def _in_service_call(self, path: list[str | int]) -> Shape | None:
        if "with" not in path:
            return None
        depth = path.index("with")
        if operation := self.service_operations.get(self.named("service operation", depth) or ""):
            with suppress(ValueError):
                return Shape.of(operation.inputs()).at(path[depth + 1 :])
        return None
