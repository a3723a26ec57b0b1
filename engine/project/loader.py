"""Turns a project's files into a Definition, noting every problem on the way."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from engine.errors import Position, Problem, ProjectError
from engine.limits import Limits
from engine.mistakes import Mistake, fatal
from engine.project.checks.globals import check_globals
from engine.project.checks.references import check_references
from engine.project.checks.steps import check_steps
from engine.project.checks.triggers import check_triggers
from engine.project.loading.context import CodeWrapper, Loading
from engine.project.loading.explain import show
from engine.project.loading.facts import Node, NodeKind
from engine.project.loading.hints import PROJECT_KEYS
from engine.project.loading.settings import known_keys
from engine.project.loading.yaml_traps import check_document
from engine.project.model.definition import Definition
from engine.project.model.names import GlobalName
from engine.project.model.project_file import FORMAT, Connection, NamedScript, Operation, ProjectFile
from engine.project.model.variables import Variable, read_environment, value_of
from engine.project.source.files import ProjectFiles, file_error, read_text
from engine.project.source.yaml_nodes import Document, plain, position_of
from engine.project.source.yaml_reader import read_yaml
from engine.project.templates.template import Template

T = TypeVar("T")
Entries = Iterator[tuple[str, Any, Position]]
_PLACEHOLDER_SIGNS = ("{{", "${", "'$", "%$", "'[", "%[", "=[", "= [")


def load_definition(
    files: ProjectFiles,
    environment: Mapping[str, str] | None = None,
    *,
    stored: ProjectFiles | None = None,
    wrapper: CodeWrapper | None = None,
) -> Definition:
    """Raises ProjectError with all errors, if there are any.

    A `Mistake` does not count in a snapshot. Nor does it in files that replace the snapshot `stored` in a run, if
    that snapshot has it too.
    """
    definition = read_definition(files, environment, wrapper)
    errors = [problem for problem in in_order(definition.loading.problems) if problem.severity == "error"]
    if files.is_snapshot:
        errors = fatal(errors)
    elif errors and stored:
        # An edit elsewhere moves a mistake, so its place cannot tell an old one from a new one.
        added = Counter(error.message for error in errors) - Counter(_mistakes_of(stored, environment))
        errors = [error for error in errors if error.message in added]
    if errors:
        raise ProjectError(errors)
    files.note_version()
    return definition


def _mistakes_of(files: ProjectFiles, environment: Mapping[str, str] | None) -> list[str]:
    try:
        problems = in_order(read_definition(files, environment).loading.problems)
    except ProjectError:
        return []
    return [problem.message for problem in problems if isinstance(problem, Mistake)]


def in_order(problems: list[Problem]) -> list[Problem]:
    # An alias repeats the problems of its anchor.
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.position)


def read_definition(
    files: ProjectFiles, environment: Mapping[str, str] | None = None, wrapper: CodeWrapper | None = None
) -> Definition:
    """As much of the project as is valid. Raises ProjectError only if its main file cannot be read as YAML.

    `environment` stands in for the process's and for `.env`.
    """
    loading = Loading(files, wrapper)
    top = _read_top(loading)
    if top.get("limits") is not None:
        raw = known_keys(top["limits"], [field.name for field in dataclasses.fields(Limits)], loading)
        loading.limits = loading.validate(Limits, raw, loading.where(top["limits"]), '"limits"') or Limits()
    definition = Definition(loading)
    if (name := top.get("name")) is not None:
        name = str(name) if isinstance(name, int) else name
        if name := loading.validate(str, name, loading.where(name), '"name"'):
            definition.name, definition.is_named = name, True
    _read_variables(top, definition, _environment(loading) if environment is None else environment)
    if folders := top.get("folders"):
        position = loading.place(top, "folders")
        definition.folders = loading.validate(list[Template[str]], folders, position, '"folders"') or []
    for name, raw, position in _section(top, "globals", loading):
        _declare_global(name, position, definition)
        definition.globals[str(name)] = plain(raw)
    _read_nodes(_section(top, "connections", loading), "connection", Connection, definition.connections, definition)
    _read_nodes(_section(top, "scripts", loading), "script", NamedScript, definition.scripts, definition)
    _read_nodes(_section(top, "operations", loading), "operation", Operation, definition.operations, definition)
    data_files = [variable.file for variable in definition.variables.values() if variable.file]
    complete = all([_read_operation_file(file, definition) for file in files.operation_files(data_files)])  # noqa: C419
    if complete and not definition.names("operation") and not loading.problems:
        loading.error(Position(files.main), 'the project has no operations; add some under the key "operations"')
    # If a file could not be read, every reference to its operations would be reported too.
    if complete:
        check_references(definition)
    check_steps(definition)
    check_triggers(definition)
    # A part with errors is only half read, so what it sets is unknown.
    if not fatal(loading.problems):
        check_globals(definition)
        _check_placeholders(top, definition)
    return definition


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
    try:
        text = loading.files.read(file)
        raw = read_yaml(file, text)
    except ValueError as error:
        raise file_error(Position(file), f"the file {error}") from None
    check_document(raw, Document(file, text), loading)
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


def _section(top: Any, key: str, loading: Loading) -> Entries:
    return _entries(top.get(key), f'"{key}"', loading.place(top, key), loading)


def _entries(raw: Any, subject: str, position: Position, loading: Loading) -> Entries:
    if isinstance(raw, dict):
        yield from ((name, value, loading.where(name)) for name, value in raw.items())
    elif raw is not None:
        loading.error(position, f'{subject} should be a mapping of "name: ..." entries, not {show(raw)}')


def _read_operation_file(file: str, definition: Definition) -> bool:
    """Whether the file could be read as YAML."""
    loading = definition.loading
    try:
        raw = _read_document(file, loading)
    except ProjectError as error:
        loading.problems += error.problems
        return False
    if isinstance(raw, dict) and list(raw) == ["operations"] and "steps" not in (raw["operations"] or ()):
        loading.error(loading.where(raw), 'this file lists operations directly; remove the line "operations:"')
        raw = raw["operations"]
    entries = (entry for entry in _entries(raw, "the file", Position(file), loading) if entry[0][:2] != "x-")
    _read_nodes(entries, "operation", Operation, definition.operations, definition)
    return True


def _read_nodes(entries: Entries, kind: NodeKind, shape: type[T], into: dict[str, T], definition: Definition) -> None:
    loading = definition.loading
    for name, raw, position in entries:
        node = loading.facts.owner = Node(kind, str(name))
        if node in definition.nodes:
            loading.error(position, f'the {kind} "{name}" is already at {definition.nodes[node]}; rename one of them')
        definition.nodes.setdefault(node, position)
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


def _declare_global(name: str, position: Position, definition: Definition) -> None:
    definition.loading.validate(GlobalName, name, position, "this key")
    first = definition.global_places.setdefault(name.lower(), position)
    if first != position:
        reason = "variables and globals share their names, whatever the letter case"
        definition.loading.error(position, f'"{name}" is already declared on line {first.line}: {reason}')


def _environment(loading: Loading) -> Mapping[str, str]:
    try:
        return read_environment(loading.files.folder)
    except ProjectError as error:
        loading.problems += error.problems
        return {}


def _read_variables(top: Any, definition: Definition, environment: Mapping[str, str]) -> None:
    loading, unfinished = definition.loading, None
    for name, raw, position in _section(top, "variables", loading):
        _declare_global(name, position, definition)
        if unfinished and name in Variable.model_fields and (name != "description" or unfinished[1] is None):
            advice = f'if it is a key of "{unfinished[0]}", indent it further'
            loading.warn(position, f'this is a variable called "{name}"; {advice}')
        unfinished = (name, raw) if raw is None or (isinstance(raw, dict) and _is_block(raw, position)) else None
        if isinstance(raw, dict):
            raw = known_keys(raw, Variable.model_fields, loading, '; a dictionary as the value goes under "default"')
        variable = loading.validate(Variable, raw, position, f'the variable "{name}"')
        if variable is None:
            continue
        definition.variables[str(name)] = variable
        try:
            file_text = _file_text(variable, position, loading)
            definition.values[str(name)] = value_of(name, variable, environment, file_text)
        except ValueError as error:
            loading.error(position, f"the environment variable {variable.env} {error}")


def _is_block(mapping: Any, key: Position) -> bool:
    return position_of(mapping, key).line > key.line


def _file_text(variable: Variable, position: Position, loading: Loading) -> str | None:
    if variable.file is None:
        return None
    path = loading.files.folder / variable.file
    try:
        if not variable.secret:
            return loading.files.read(variable.file, loading.limits.file_bytes)
        # A secret's file is no part of the snapshot, and a clone may well lack it.
        return read_text(path) if path.exists() else None
    except ValueError as error:
        loading.error(position, f'the file "{variable.file}" {error}')
        return None
