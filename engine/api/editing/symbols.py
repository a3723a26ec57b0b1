"""Every place that names an operation, a script, a connection or a variable."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from engine.api.editing.places import Span
from engine.api.editing.reading import Reading
from engine.errors import Position, ProjectError
from engine.project.loading.facts import starts_of
from engine.project.model.definition import Definition
from engine.project.source.yaml_nodes import Text
from engine.project.source.yaml_reader import read_yaml
from engine.script.lexer import tokenize

VARIABLE = "variable"
_NEAR_CHARS = 2000
_PATH = r"[^\W\d]\w*(?:\.\w+)*"
_MARKUP = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
# In these two, only the named groups are names. The other parts are there to be skipped.
_IN_TEMPLATE = re.compile(rf""""[^"]*"|'[^']*'|[|.]\s*\w+|\w+\s*=(?!=)|(?P<name>{_PATH})""")
_IN_JAVASCRIPT = re.compile(
    rf"""[GS]etVar\(\s*["']\$?(?P<text>{_PATH})|//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    rf"""|(?<![\w$.])\$(?P<name>{_PATH})"""
)
# In a test or an evaluation: the keys whose values name operations, and those whose own keys name variables.
_OPERATION_KEYS = ("operation", "calls", "tools", "not_tools")
_VARIABLE_KEYS = ("variables", "globals", "values")


class Symbol(NamedTuple):
    """`project` is the main file of the project that has it. A variable's `name` is in lower case."""

    project: Path
    kind: str
    name: str


class Occurrence(NamedTuple):
    span: Span
    symbol: Symbol
    is_declaration: bool = False


@lru_cache(maxsize=8)
def occurrences_in(reading: Reading) -> list[Occurrence]:
    """With those in included projects, and in tests and evaluations."""
    found: dict[Span, Occurrence] = {}
    for project in reading.definition.with_includes() if reading.definition else ():
        for one in _Finder(reading, project).all():
            found.setdefault(one.span, one)
    return sorted(found.values())


def project_of(reading: Reading, symbol: Symbol) -> Definition | None:
    projects = reading.definition.with_includes() if reading.definition else ()
    return next((project for project in projects if main_of(project) == symbol.project), None)


def main_of(project: Definition) -> Path:
    return project.files.folder / project.files.main


def name_at(reading: Reading, position: Position, name: str) -> Span | None:
    """Where the name stands, at the position or soon after it, as inside a `<TAG>` or quotes."""
    text, start = reading.document(position.file).text, reading.offset(position)
    is_tag = re.compile(r"""[\\"'\s]*<TAG>""", re.IGNORECASE).match(text, start)
    pattern = rf"[:/]\s*({re.escape(name)})\s*(?:</|/)" if is_tag else rf"(?<!\w)({re.escape(name)})(?!\w)"
    found = re.compile(pattern).search(text, start, start + _NEAR_CHARS)
    return reading.span(position.file, *found.span(1)) if found and "\n" not in name else None


class _Finder:
    def __init__(self, reading: Reading, project: Definition) -> None:
        self._reading, self._project = reading, project

    def all(self) -> Iterator[Occurrence]:
        project, facts = self._project, self._project.facts
        for (kind, name), position in project.nodes.items():
            if name not in project.owners or kind != "operation":
                yield from self._node(kind, name, position, is_declaration=True)
        for reference in facts.references:
            yield from self._node(*reference.target, reference.locate())
        for naming in facts.namings:
            yield from self._written(naming.name, naming.locate(), project)
        for included in project.includes.values():
            for name in included.keys:
                yield from self._written(name, project.loading.where(name), included.definition)
        for text, locate, is_javascript, _ in facts.scripts:
            for name, offset in _in_javascript(text) if is_javascript else _in_script(text):
                yield from self._variable(name, locate(offset), project)
        for text, locate, reads in facts.templates:
            roots = {read.name.lower().partition(".")[0] for read in reads}
            for name, offset in _in_template(text):
                if name.lower().partition(".")[0] in roots:
                    yield from self._variable(name, locate(offset), project)
        for folder in ("tests", "evals"):
            for path in sorted((project.files.folder / folder).glob("*.y*ml")):
                yield from self._in_test(project.files.name_of(f"{folder}/{path.name}"))

    def _node(self, kind: str, name: str, position: Position, *, is_declaration: bool = False) -> Iterator[Occurrence]:
        """Of `billing.Charge`, only "Charge" is the operation's own name."""
        owner = self._project.owner_of(name) if kind == "operation" else self._project
        own = (self._project.prefix + name).removeprefix(owner.prefix)
        if span := name_at(self._reading, position, name):
            span = span._replace(start=span.start._replace(column=span.end.column - len(own)))
            yield Occurrence(span, Symbol(main_of(owner), kind, own), is_declaration)

    def _written(self, name: str, position: Position, project: Definition) -> Iterator[Occurrence]:
        """A name that YAML has, perhaps in quotes."""
        if span := name_at(self._reading, position, name):
            start = Position(position.file, span.start.line + 1, span.start.column + 1)
            is_declaration = project.global_places.get(name.lower()) == position
            yield from (one._replace(is_declaration=is_declaration) for one in self._variable(name, start, project))

    def _variable(self, path: str, position: Position, project: Definition) -> Iterator[Occurrence]:
        """`path` may go on with members, or start with the name of an include."""
        start = self._reading.offset(position)
        while path.lower() in map(str.lower, project.included_variables):
            include, _, path = path.partition(".")
            inner = next(one for name, one in project.includes.items() if name.lower() == include.lower())
            project, start = inner.definition, start + len(include) + 1
        known = [name for name in starts_of(path) if name.lower() in project.global_places]
        known = known or [name for name in starts_of(path) if name.lower() in project.facts.times_written][:1]
        name = known[-1] if known else path
        if self._reading.document(position.file).text.startswith(name, start):
            span = self._reading.span(position.file, start, start + len(name))
            yield Occurrence(span, Symbol(main_of(project), VARIABLE, name.lower()))

    def _in_test(self, file: str) -> Iterator[Occurrence]:
        try:
            pending = [read_yaml(file, self._reading.document(file).text)]
        except ProjectError:
            return
        for node in pending:
            for key, value in node.items() if isinstance(node, dict) else ():
                if key in _OPERATION_KEYS or key == "answers":
                    names = _names(value) if key != "answers" else _keys(value)
                    for name in (name for name in names if name in self._project.operations):
                        yield from self._node("operation", name, name.position)
                elif key in _VARIABLE_KEYS:
                    for name in _keys(value):
                        yield from self._written(name, name.position, self._project)
                elif key in ("turns", "cases", "expect", "amendments"):
                    pending += value if isinstance(value, list) else [value]


def _keys(node: Any) -> list[Text]:
    return [key for key in node if isinstance(key, Text)] if isinstance(node, dict) else []


def _names(node: Any) -> Iterator[Text]:
    """A name, or a list of names that may each stand in a mapping with its details."""
    for item in node if isinstance(node, list) else [node]:
        parts = [*item, item.get("operation"), item.get("name")] if isinstance(item, dict) else [item]
        yield from (part for part in parts if isinstance(part, Text))


def _in_script(text: str) -> Iterator[tuple[str, int]]:
    tokens = tokenize(text)
    yield from ((token.text[1:], token.offset + 1) for token in tokens if token.kind == "global")
    for (function, bracket), argument in zip(pairwise(tokens), tokens[2:], strict=False):
        if (function.text.lower(), bracket.kind, argument.kind) in (("get", "(", "string"), ("set", "(", "string")):
            yield argument.text.removeprefix("$"), argument.offset + 1 + argument.text.startswith("$")


def _in_javascript(text: str) -> Iterator[tuple[str, int]]:
    return ((one[one.lastgroup], one.start(one.lastgroup)) for one in _IN_JAVASCRIPT.finditer(text) if one.lastgroup)


def _in_template(text: str) -> Iterator[tuple[str, int]]:
    for markup in _MARKUP.finditer(text):
        yield from ((one["name"], one.start()) for one in _IN_TEMPLATE.finditer(text, *markup.span()) if one["name"])
