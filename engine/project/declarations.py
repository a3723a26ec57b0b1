"""Reads `variables`, `environments` and `globals`, and gives each variable its value in the chosen environment."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from engine.errors import Position, suggest
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.facts import named
from engine.project.loading.sections import section
from engine.project.loading.settings import known_keys
from engine.project.model.definition import Declaration, Definition
from engine.project.model.names import GlobalName
from engine.project.model.variables import Environment, Variable, like, value_of
from engine.project.source.files import read_text
from engine.project.source.yaml_nodes import plain, position_of

# It becomes part of a file's name.
_ENVIRONMENT_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def read_variables(top: Any, definition: Definition, environ: Mapping[str, str]) -> None:
    loading, own = definition.loading, _read_own(top, definition)
    by_environment = _read_environments(top, definition, own)
    chosen = by_environment.get(definition.environment or "", {})
    for name, declared in own.items():
        used = chosen.get(name, declared)
        written = [declared, *(one[name] for one in by_environment.values() if name in one)]
        definition.declarations += [one._replace(is_used=one is used) for one in written]
        variable = definition.variables[name] = declared.variable.replaced_by(used.variable)
        try:
            file_text = _file_text(variable, used.position, loading)
            value = value_of(definition.prefix + name, variable, environ, file_text, loading.files.dotenv)
            # Without a default of its own, an environment's variable still has the type of the project's.
            is_untyped = isinstance(value, str) and not (variable.has_default or variable.file or variable.secret)
            definition.values[name] = like(declared.variable.default_value, value) if is_untyped else value
        except ValueError as error:
            loading.error(used.position, f"the environment variable {variable.env} {error}")


def read_globals(top: Any, definition: Definition) -> None:
    for name, raw, position in section(top, "globals", definition.loading):
        _declare_global(name, position, definition)
        definition.globals[str(name)] = plain(raw)


def _read_own(top: Any, definition: Definition) -> dict[str, Declaration]:
    loading, unfinished, own = definition.loading, None, {}
    for name, raw, position in section(top, "variables", loading):
        _declare_global(name, position, definition)
        if unfinished and name in Variable.model_fields and (name != "description" or unfinished[1] is None):
            advice = f'if it is a key of "{unfinished[0]}", indent it further'
            loading.warn(position, f'this is a variable called "{name}"; {advice}')
        is_block = isinstance(raw, dict) and position_of(raw, position).line > position.line
        unfinished = (name, raw) if raw is None or is_block else None
        if variable := _variable(name, raw, position, loading):
            own[str(name)] = Declaration(str(name), str(name), variable, position)
    return own


def _variable(name: str, raw: Any, position: Position, loading: Loading) -> Variable | None:
    if isinstance(raw, dict):
        raw = known_keys(raw, Variable.model_fields, loading, '; a dictionary as the value goes under "default"')
    return loading.validate(Variable, raw, position, f'the variable "{name}"')


def _read_environments(
    top: Any, definition: Definition, own: Mapping[str, Declaration]
) -> dict[str, dict[str, Declaration]]:
    loading, spellings, found = definition.loading, {name.lower(): name for name in own}, {}
    for environment, raw, position in section(top, "environments", loading):
        overrides: dict[str, Declaration] = {}
        found[str(environment)] = overrides
        if environment.lower() == "example":
            loading.error(position, 'an environment cannot be called "example", as .env.example is for git')
        elif not re.fullmatch(_ENVIRONMENT_NAME, environment):
            loading.error(position, "the name of an environment is up to 64 letters, digits and - _ . such as prod")
        if not isinstance(raw, dict | None):
            loading.error(position, f'the environment "{environment}" should be {{variables: ...}}, not {show(raw)}')
            continue
        keys = known_keys(raw or {}, Environment.model_fields, loading, '; values go under "variables"')
        for key, value, at in section(keys, "variables", loading):
            loading.facts.namings.append(named(key, at))
            if (name := spellings.get(key.lower())) is None:
                hint = suggest(key, own) or '; declare it under the project\'s "variables"'
                loading.error(at, f'the project has no variable "{key}"' + hint)
            elif name in overrides:
                loading.error(at, f'"{key}" is already on line {overrides[name].position.line}; remove one of the two')
            elif variable := _variable(key, value, at, loading):
                overrides[name] = Declaration(name, str(key), variable, at)
    definition.environments = {name: list(overrides) for name, overrides in found.items()}
    if (chosen := definition.environment) and chosen not in found and not definition.prefix:
        known = f"; it has: {', '.join(found)}" if found else '; declare it under "environments"'
        place = next((loading.where(key) for key in top if key == "environments"), loading.position)
        loading.error(place, f'the project has no environment "{chosen}"{known}')
    return found


def _declare_global(name: str, position: Position, definition: Definition) -> None:
    definition.loading.validate(GlobalName, name, position, "this key")
    first = definition.global_places.setdefault(name.lower(), position)
    if first != position:
        reason = "variables and globals share their names, whatever the letter case"
        definition.loading.error(position, f'"{name}" is already declared on line {first.line}: {reason}')


def _file_text(variable: Variable, position: Position, loading: Loading) -> str | None:
    if variable.file is None:
        return None
    files = loading.files
    try:
        if not variable.secret:
            return files.read(variable.file, loading.limits.file_bytes)
        # A secret's file is no part of the snapshot, and a clone may well lack it.
        files.others.add(files.name_of(variable.file))
        return read_text(path) if (path := files.folder / variable.file).exists() else None
    except ValueError as error:
        loading.error(position, f'the file "{variable.file}" ' + str(error))
        return None
