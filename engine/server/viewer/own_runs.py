"""Several projects may share a store, and a token is for the runs of one of them."""

from contextlib import suppress

from starlette.exceptions import HTTPException

from engine import Project, UsageError
from engine.api.store import backend_of


def find_own(project: Project, run: str) -> str | None:
    """The run's whole id."""
    with suppress(UsageError):
        return str(project.store.describe(run, project=project.name)["run"])
    return None


def own_run(project: Project, run: str) -> str:
    """The run's whole id, or else a 404."""
    if found := find_own(project, run):
        return found
    hint = backend_of(project.store).suggest_run(run, project.name)
    raise HTTPException(404, f'this project has no run "{run}"{hint}')
