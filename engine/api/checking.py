"""Looks at project files without a store, and so without importing the runtime."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from engine.project.source.files import ENVIRONMENT as ENVIRONMENT
from engine.project.source.files import ProjectFiles, chosen_environment

if TYPE_CHECKING:
    from engine.api.backend import Location
    from engine.errors import Problem
    from engine.project.findings import Findings


def check(path: Location, *, environment: str | None = None) -> list[Problem]:
    """All errors and warnings of a project, in the order of its files."""
    return examine_project(path, environment).problems


def examine_project(path: Location, environment: str | None = None) -> Findings:
    from engine.project.findings import examine

    return examine(ProjectFiles.find(path, chosen_environment(environment)))


def editor_schema(*, operations_only: bool = False) -> dict[str, Any]:
    """The JSON Schema of project files. Making it imports every step kind."""
    from engine.project.schema import project_schema

    return project_schema(operations_only=operations_only)
