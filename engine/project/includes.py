"""Reads `include`. An included project loads by itself, and the including one gets its operations and variables."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from engine.errors import Position, ProjectError, suggest
from engine.project.checks.flow import footprint
from engine.project.loading.context import Loading
from engine.project.loading.facts import Node, Use, is_among
from engine.project.loading.sections import section
from engine.project.model.definition import Definition, Included
from engine.project.model.project_file import Include
from engine.project.source.files import ProjectFiles
from engine.project.templates.template import Template

# Takes the included project's files, and the prefix of its names.
Reader = Callable[[ProjectFiles, str], Definition]
_NAME = r"[^\W\d][\w-]*"
_WITHOUT_TRIGGERS = {"api": None, "chat": None, "schedule": None, "mcp": False, "entry": False}


def read_includes(top: Any, definition: Definition, read: Reader) -> bool:
    """Call it after the project's own operations are read. Gives whether all included operations are known."""
    loading, is_complete = definition.loading, True
    for name, raw, position in section(top, "include", loading):
        if not re.fullmatch(_NAME, name):
            loading.error(
                position, "the name of an include is one word, such as billing: it starts its operations' names"
            )
        # What the templates read is no use by the last operation.
        loading.facts.uses, first = [], len(loading.facts.reads)
        include = loading.validate(Include, raw, position, f'the include "{name}"')
        _check_reads(definition, first)
        reads = [read.name for read in loading.facts.reads[first:]]
        inner = include and _read(include, f"{definition.prefix}{name}.", loading.where(raw), definition, read)
        if include and inner:
            given = _given(name, include, inner, loading)
            definition.includes[str(name)] = Included(inner, given, reads, list(include.variables))
            _take_variables(str(name), position, definition)
            _take_operations(str(name), inner, definition)
        is_complete = is_complete and bool(inner and inner.is_complete)
    return is_complete


def _check_reads(definition: Definition, first: int) -> None:
    loading, own = definition.loading, definition.variables.keys() - definition.included_variables
    for name, locate, _ in loading.facts.reads[first:]:
        if not is_among(name, set(map(str.lower, own))):
            hint = suggest(name, own) or '; declare it under "variables"'
            loading.error(locate(), f'an include takes only variables, and "{name}" is none' + hint)


def _read(include: Include, prefix: str, at: Position, definition: Definition, read: Reader) -> Definition | None:
    loading = definition.loading
    try:
        files = loading.files.included(include.path)
        inner = read(files, prefix)
    except ValueError as error:
        loading.error(at, f'"{include.path}" cannot be included: ' + str(error))
        return None
    except ProjectError as error:
        loading.problems += error.problems
        return None
    # Its warnings are for its own `check`.
    loading.problems += [problem for problem in inner.loading.problems if problem.severity == "error"]
    loading.files.programs.update(files.beside_includer(program) for program in files.programs)
    return inner


def _given(name: str, include: Include, inner: Definition, loading: Loading) -> dict[str, Template[Any]]:
    spellings, given = {key.lower(): key for key in inner.variables}, {}
    for key, template in include.variables.items():
        if key.lower() in spellings:
            given[spellings[key.lower()]] = template
        else:
            loading.error(loading.where(key), f'"{name}" has no variable "{key}"' + suggest(key, inner.variables))
    return given


def _take_variables(name: str, at: Position, definition: Definition) -> None:
    """Those that the include does not give become `name.variable` here, so a run keeps and hides them like its own."""
    loading, (inner, given, *_) = definition.loading, definition.includes[name]
    for one in inner.declarations:
        definition.declarations.append(
            one._replace(name=f"{name}.{one.name}", is_used=one.is_used and one.name not in given)
        )
    for key in (key for key in inner.values if key not in given):
        full, variable = f"{name}.{key}", inner.variables[key]
        if place := definition.global_places.get(full.lower()):
            loading.error(
                place, f'"{full}" is a variable of the include "{name}"; give it a value there, or rename this'
            )
        file = variable.file and inner.files.beside_includer(variable.file)
        definition.variables[full] = variable.model_copy(update={"file": file}) if file else variable
        definition.values[full], definition.global_places[full.lower()] = (
            inner.values[key],
            inner.global_places[key.lower()],
        )
        definition.included_variables.add(full)
    varying = sorted({key for keys in inner.environments.values() for key in keys} - given.keys())
    if (chosen := definition.environment) and chosen not in inner.environments and varying:
        problem = f'"{name}" has no environment "{chosen}", but its "{varying[0]}" differs between environments'
        loading.error(at, f'{problem}; add "{chosen}" there, or give that variable under "variables" here')


def _take_operations(name: str, inner: Definition, definition: Definition) -> None:
    loading = definition.loading
    for own in inner.names("operation"):
        node = Node("operation", f"{name}.{own}")
        if place := definition.nodes.get(node):
            loading.error(place, f'the include "{name}" has the operation "{own}" too; rename this one')
        definition.nodes[node], definition.owners[node.name] = inner.nodes[Node("operation", own)], inner.owner_of(own)
        if operation := inner.operations.get(own):
            definition.operations[node.name] = operation.model_copy(update=_WITHOUT_TRIGGERS)
        # No global crosses over. But state is shared by all calls, and its names are those with a space.
        needs, changes = footprint([Use("call", Node("operation", own))], inner)
        uses = [*(Use("read", one) for one in sorted(needs)), *(Use("set", one) for one in sorted(changes))]
        loading.facts.uses_by_node[node] = [Use(kind, f"{one} of {name}") for kind, one in uses if " " in one]
    loading.facts.events |= {(event and f"{name}.{event}", has_key) for event, has_key in inner.facts.events}
