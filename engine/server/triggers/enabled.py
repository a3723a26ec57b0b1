"""Which API triggers this server offers."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine import Project
    from engine.project.model.triggers import Api


def enabled_apis(project: Project) -> dict[str, Api]:
    """By the name of their operation."""
    apis = {name: operation.api for name, operation in project.operations.items()}
    return {name: api for name, api in apis.items() if api and project.render(api.enabled)}
