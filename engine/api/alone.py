"""What whoever runs one step alone should be told."""

from __future__ import annotations

from collections.abc import Collection

from engine.api.project import Project, definition_of
from engine.project.checks.flow import footprint
from engine.project.loading.facts import is_among
from engine.project.model.step_names import find_step


def missing_globals(project: Project, operation: str, step: str, given: Collection[str]) -> list[str]:
    """The globals that the step may read, and that a whole run would have from its inputs or from other steps."""
    definition = definition_of(project)
    inputs = definition.operations[operation].inputs
    have = {*definition.global_places, *(name.lower() for name in given)}
    have |= {name.lower() for name, one in inputs.items() if not one.required}
    others = (name for one in definition.operations.values() for name in one.inputs)
    elsewhere = {name.lower(): str(name) for name in (*definition.facts.writes, *others)}
    needs = footprint(find_step(definition, operation, step).uses, definition).needs
    return sorted(elsewhere[name] for name in needs & elsewhere.keys() if not is_among(name, have))
