"""One row of a run's log, with nothing cut."""

from collections.abc import Mapping

from starlette.exceptions import HTTPException

from engine import Project, UsageError
from engine.data.values import Json
from engine.server.viewer.own_runs import own_run


def whole_row(project: Project, query: Mapping[str, str], run: str, row: int) -> Json:
    own = own_run(project, run)
    try:
        return project.store.row(own, row, lazy=True)
    except UsageError as error:
        raise HTTPException(404, str(error)) from None
