"""Turns a project's files into a Definition, noting every problem on the way."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from engine.errors import Position, Problem, ProjectError
from engine.limits import Limits
from engine.mistakes import Mistake, fatal
from engine.project.checks.globals import check_globals
from engine.project.checks.references import check_references
from engine.project.checks.steps import check_steps
from engine.project.checks.triggers import check_triggers
from engine.project.declarations import read_globals, read_variables
from engine.project.loading.context import CodeWrapper, Loading, wrapper_of
from engine.project.loading.explain import show
from engine.project.loading.facts import Node, NodeKind
from engine.project.loading.hints import PROJECT_KEYS
from engine.project.loading.sections import Entries, entries, section
from engine.project.loading.settings import known_keys
from engine.project.loading.yaml_traps import check_document
from engine.project.model.definition import Definition
from engine.project.model.project_file import FORMAT, Connection, NamedScript, Operation, ProjectFile
from engine.project.model.variables import read_environ
from engine.project.source.files import ProjectFiles, file_error
from engine.project.source.yaml_nodes import Document
from engine.project.source.yaml_reader import read_yaml
from engine.project.templates.template import Template

if TYPE_CHECKING:
    from engine.project.parts import Parts

T = TypeVar("T")
_PLACEHOLDER_SIGNS = ("{{", "${", "'$", "%$", "'[", "%[", "=[", "= [")


def load_definition(
    files: ProjectFiles,
    environ: Mapping[str, str] | None = None,
    *,
    stored: ProjectFiles | None = None,
    wrapper: CodeWrapper | None = None,
) -> Definition:
    """Raises ProjectError with all errors, if there are any.

    A `Mistake` does not count in a snapshot. Nor does it in files that replace the snapshot `stored` in a run, if
    that snapshot has it too.
    """
    definition = read_definition(files, environ, wrapper)
    errors = [problem for problem in in_order(definition.loading.problems) if problem.severity == "error"]
    if files.is_snapshot:
        errors = fatal(errors)
    elif errors and stored:
        # An edit elsewhere moves a mistake, so its place cannot tell an old one from a new one.
        added = Counter(error.message for error in errors) - Counter(_mistakes_of(stored, environ))
        errors = [error for error in errors if error.message in added]
    if errors:
        raise ProjectError(errors)
    files.note_version()
    return definition


def _mistakes_of(files: ProjectFiles, environ: Mapping[str, str] | None) -> list[str]:
    try:
        problems = in_order(read_definition(files, environ).loading.problems)
    except ProjectError:
        return []
    return [problem.message for problem in problems if isinstance(problem, Mistake)]


def in_order(problems: list[Problem]) -> list[Problem]:
    # An alias repeats the problems of its anchor.
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.position)


def read_definition(
    files: ProjectFiles,
    environ: Mapping[str, str] | None = None,
    wrapper: CodeWrapper | None = None,
    parts: Parts | None = None,
) -> Definition:
    """As much of the project as is valid. Raises ProjectError only if its main file cannot be read as YAML.

    `environ` stands in for the process's environment variables and for `.env`.
    """
    loading = Loading(files, wrapper)
    top = _read_top(loading)
    if top.get("limits") is not None:
        raw = known_keys(top["limits"], [field.name for field in dataclasses.fields(Limits)], loading)
        loading.limits = loading.validate(Limits, raw, loading.where(top["limits"]), '"limits"') or Limits()
    return _read_project(top, Definition(loading), _read_environ(loading) if environ is None else environ, parts)


def _read_project(top: Any, definition: Definition, environ: Mapping[str, str], parts: Parts | None) -> Definition:
    loading = definition.loading
    if (name := top.get("name")) is not None:
        name = str(name) if isinstance(name, int) else name
        if name := loading.validate(str, name, loading.where(name), '"name"'):
            definition.name, definition.is_named = name, True
    read_variables(top, definition, environ)
    if folders := top.get("folders"):
        position = loading.place(top, "folders")
        definition.folders = loading.validate(list[Template[str]], folders, position, '"folders"') or []
    read_globals(top, definition)
    _read_nodes(section(top, "connections", loading), "connection", Connection, definition.connections, definition)
    _read_nodes(section(top, "scripts", loading), "script", NamedScript, definition.scripts, definition)
    _read_nodes(section(top, "operations", loading), "operation", Operation, definition.operations, definition)
    data_files = [one.variable.file for one in definition.declarations if one.variable.file]
    for file in loading.files.operation_files(data_files):
        if parts is None:
            _read_operation_file(file, definition)
        else:
            parts.add(file, definition, _read_operation_file)
    if definition.is_complete and not definition.names("operation") and not loading.problems:
        loading.error(loading.position, 'the project has no operations; add some under the key "operations"')
    if top.get("include") is not None:
        from engine.project.includes import read_includes

        definition.is_complete &= read_includes(top, definition, partial(_read_included, loading, environ, parts))
    # If a file could not be read, every reference to its operations would be reported too.
    if definition.is_complete:
        check_references(definition)
    check_steps(definition)
    check_triggers(definition)
    # A part with errors is only half read, so what it sets is unknown.
    if not fatal(loading.problems):
        check_globals(definition)
        _check_placeholders(top, definition)
    return definition


def _read_included(
    outer: Loading, environ: Mapping[str, str], parts: Parts | None, files: ProjectFiles, prefix: str
) -> Definition:
    """It has the limits and the `.env` of the outermost project, because a run is one of that."""
    loading = Loading(files, wrapper_of(outer))
    loading.limits = outer.limits
    return _read_project(_read_top(loading), Definition(loading, prefix), environ, parts)


def _check_placeholders(top: Any, definition: Definition) -> None:
    """The check is slow to import, so look first for any text that could hold a placeholder."""
    facts = definition.facts
    scripts = [script for script in facts.scripts if any(sign in script.text for sign in _PLACEHOLDER_SIGNS)]
    values = dict(top.get("globals") or {})
    for name, raw in (top.get("variables") or {}).items():
        if not definition.variables[name].secret:
            values[name] = raw.get("default") if isinstance(raw, dict) else raw
    values = {name: value for name, value in values.items() if "{{" in (text := str(value)) or "${" in text}
    if facts.template_texts or facts.bracketed_names or facts.queries or scripts or values:
        from engine.project.checks.placeholders import check_placeholders

        check_placeholders(definition, scripts, values)


def _read_document(file: str, loading: Loading) -> Any:
    name = loading.files.name_of(file)
    loading.files.documents.add(name)
    try:
        text = loading.files.read(file)
        raw = read_yaml(name, text)
    except ValueError as error:
        raise file_error(Position(name), "the file " + str(error)) from None
    check_document(raw, Document(name, text), loading)
    return raw


def _read_top(loading: Loading) -> Any:
    raw = _read_document(loading.files.main, loading)
    if raw is not None and not isinstance(raw, dict):
        raise file_error(loading.where(raw), f'a project is a mapping with the key "operations", not {show(raw)}')
    raw = raw or {}
    if raw.get("format", FORMAT) not in (FORMAT, str(FORMAT)):
        message = f"this Studiolo reads format {FORMAT}, not {show(raw['format'])}; upgrade Studiolo"
        raise file_error(loading.place(raw, "format"), message)
    # Keys that start with "x-" are ignored, so that they can hold YAML anchors.
    keys = [*ProjectFile.model_fields, *(key for key in raw if key.startswith("x-"))]
    return known_keys(raw, keys, loading, hints=PROJECT_KEYS)


def _read_operation_file(file: str, definition: Definition) -> None:
    loading = definition.loading
    try:
        raw = _read_document(file, loading)
    except ProjectError as error:
        loading.problems += error.problems
        definition.is_complete = False
        return
    if isinstance(raw, dict) and list(raw) == ["operations"] and "steps" not in (raw["operations"] or ()):
        loading.error(loading.where(raw), 'this file lists operations directly; remove the line "operations:"')
        raw = raw["operations"]
    found = (
        entry
        for entry in entries(raw, "the file", Position(loading.files.name_of(file)), loading)
        if entry[0][:2] != "x-"
    )
    _read_nodes(found, "operation", Operation, definition.operations, definition)


def _read_nodes(found: Entries, kind: NodeKind, shape: type[T], into: dict[str, T], definition: Definition) -> None:
    loading = definition.loading
    for name, raw, position in found:
        node = loading.facts.owner = Node(kind, str(name))
        definition.declare(node, position)
        if not name.strip():
            loading.error(position, f"this {kind} has an empty name; give it one")
        loading.facts.uses = loading.facts.uses_by_node[node] = []
        if kind == "operation" and (fault := _misplaced(name, raw)):
            loading.error(position, f'the operation "{name}" {fault}')
        elif (entry := loading.validate(shape, raw, position, f'the {kind} "{name}"')) is not None:
            into[node.name] = entry
    loading.facts.owner = None


def _misplaced(name: str, raw: Any) -> str | None:
    fault = 'has no "steps"' if isinstance(raw, dict) else f"should be a mapping, not {show(raw)}"
    if name in Operation.model_fields and not (isinstance(raw, dict) and "steps" in raw):
        return f"{fault}; if this key belongs to an operation, indent it under that operation's name"
    return f'{fault}; put the list under the key "steps"' if isinstance(raw, list) else None


def _read_environ(loading: Loading) -> Mapping[str, str]:
    try:
        return read_environ(loading.files)
    except ProjectError as error:
        loading.problems += error.problems
        return {}
