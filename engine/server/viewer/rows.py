"""One row of a run's log, with nothing cut."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException

from engine import Project, UsageError
from engine.server.viewer.data import Json


def whole_row(project: Project, query: Mapping[str, str], run: str, row: int) -> Json:
    try:
        own = project.store.describe(run, project=project.name)["run"]
    except UsageError:
        raise HTTPException(404, f'this project has no run "{run}"') from None
    try:
        return project.store.row(own, row, lazy=True)
    except UsageError as error:
        raise HTTPException(404, str(error)) from None
