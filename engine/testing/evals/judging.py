"""A model as the judge of an answer. It is an operation that is added to the project."""

from __future__ import annotations

import copy
from importlib.metadata import entry_points
from typing import Any

from engine.errors import ProjectError, suggest
from engine.project.loader import in_order
from engine.project.loading.context import Loading
from engine.project.loading.facts import Node
from engine.project.model.definition import Definition
from engine.project.model.project_file import Operation
from engine.project.source.yaml_reader import read_yaml

JUDGE = "(judge)"


def with_judge(definition: Definition, settings: Any) -> Definition:
    """`settings` is the file's `judge`. Raises ProjectError."""
    text = entry_points(group="studiolo.evaluations")["judge"].load()
    raw, loading = read_yaml(settings.position.file, text), Loading(definition.files)
    (step,) = raw["steps"][0].values()
    step.update(settings)
    step.places.update(settings.places)
    models = [name for name, one in definition.connections.items() if "models" in one.type.serves]
    if (name := settings["connection"]) not in models:
        message = f'the project has no model connection "{name}"{suggest(str(name), models)}'
        loading.error(loading.place(settings, "connection"), message)
    operation = loading.validate(Operation, raw, settings.position, "the judge")
    if operation is None or loading.problems:
        raise ProjectError(in_order(loading.problems))
    changed = copy.copy(definition)
    changed.operations = definition.operations | {JUDGE: operation}
    changed.nodes = definition.nodes | {Node("operation", JUDGE): settings.position}
    return changed
