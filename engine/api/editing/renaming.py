"""Renames an operation, a script, a connection or a variable, or says why that would break the project."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from pathlib import Path

from engine.api.editing.places import Edit, edited
from engine.api.editing.reading import Reading
from engine.api.editing.symbols import VARIABLE, Symbol, occurrences_in, project_of
from engine.errors import UsageError
from engine.project.loading.facts import Node, is_among
from engine.project.model.definition import Definition
from engine.project.source.yaml_reader import implicit_value

# These need no quotes in YAML, a script, a template or a <TAG>.
_VARIABLE_NAME = re.compile(r"[^\W\d]\w*(\.\w+)*")
_NODE_NAME = re.compile(r"\w([\w .()-]*[\w)])?")


def rename(readings: list[Reading], symbol: Symbol, name: str) -> list[Edit]:
    """`readings` are all projects that may have the symbol. Raises UsageError."""
    name = name.strip().removeprefix("$")
    is_variable = symbol.kind == VARIABLE
    if not (_VARIABLE_NAME if is_variable else _NODE_NAME).fullmatch(name) or not isinstance(implicit_value(name), str):
        signs = "_ and ." if is_variable else "spaces and _ - . ( )"
        raise UsageError(f'"{name}" would need quotes in some places; use a name of letters, digits, {signs}')
    for reading in readings:
        if not reading.is_whole:
            raise UsageError(f"a file cannot be read, and may have the name too; first mend {reading.problems[0]}")
        if project := project_of(reading, symbol):
            (_check_variable if is_variable else _check_node)(project, symbol, name)
    spans = {one.span for reading in readings for one in occurrences_in(reading) if one.symbol == symbol}
    edits = [Edit(span, name) for span in sorted(spans)]
    for reading in readings:
        _refuse_new_errors(reading, edits)
    return edits


def _check_node(project: Definition, symbol: Symbol, name: str) -> None:
    if name != symbol.name and any(node == (symbol.kind, name) for node in project.nodes):
        raise UsageError(f'the project has the {symbol.kind} "{name}" already')
    for caller, (kind, start) in project.facts.computed_references:
        if kind == symbol.kind and symbol.name.startswith(start) and not name.startswith(start):
            where = f'"{caller.name}"' if isinstance(caller, Node) else "a script"
            raise UsageError(f'{where} computes a name that starts with "{start}", and would no longer find this one')


def _check_variable(project: Definition, symbol: Symbol, name: str) -> None:
    facts, old = project.facts, symbol.name
    used = {*facts.times_written, *(read.name.lower() for read in facts.reads)}
    if name.lower() != old and (name.lower() in used or name == "Source"):
        raise UsageError(f'the project uses the name "{name}" already')
    by_steps = {one.lower() for step in project.steps for one in step.kind.sets}
    if is_among(old, {"jitterbit", "studiolo", "error", "approval", *by_steps}) or old not in facts.times_written:
        raise UsageError(f'"{old}" gets its value from the engine or from outside, under that name')
    for operation, one in project.operations.items():
        if old in map(str.lower, one.inputs):
            raise UsageError(f'"{old}" is an input of "{operation}", which callers and models give by that name')
    for start, end in facts.computed_writes:
        if (start or end) and old.startswith(start.lower()) and old.endswith(end.lower()):
            raise UsageError(f'a script computes a name like "{start}…{end}", which may be this one')


def _refuse_new_errors(reading: Reading, edits: list[Edit]) -> None:
    """A name may also be written in a way that no edit can follow, such as with an escape."""
    by_path: dict[Path, list[Edit]] = defaultdict(list)
    for edit in edits:
        by_path[edit.span.path].append(edit)
    texts = {path: edited(reading.files.text_at(path), own) for path, own in by_path.items()}
    after = Reading(reading.main, {**reading.files.unsaved, **texts}, reading)
    before = Counter(problem.position[:2] for problem in reading.problems if problem.severity == "error")
    for problem in (problem for problem in after.problems if problem.severity == "error"):
        before[problem.position[:2]] -= 1
        if before[problem.position[:2]] < 0:
            raise UsageError(f"nothing was renamed, because that would leave this: {problem}")
