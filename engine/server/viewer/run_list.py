"""`GET /runs`: the project's runs, with the filters of `logs`."""

from collections.abc import Mapping
from typing import Any

from starlette.exceptions import HTTPException

from engine import Project, UsageError

MAX_LISTED_RUNS = 1000
_FILTERS = ("status", "operation", "search", "text", "since", "until", "tool", "session", "before")


def list_runs(project: Project, query: Mapping[str, str]) -> dict[str, Any]:
    limit = query.get("limit", "100")
    if not (limit.isdecimal() and len(limit) < 10 and 1 <= int(limit) <= MAX_LISTED_RUNS):
        raise HTTPException(400, f'"limit" should be a number from 1 to {MAX_LISTED_RUNS}')
    filters: dict[str, Any] = {name: query.get(name) or None for name in _FILTERS}
    filters["failures"] = query.get("failures", "").lower() not in ("", "false", "0")
    try:
        return {"runs": project.store.runs(project=project.name, limit=int(limit), **filters)}
    except UsageError as error:
        raise HTTPException(400, str(error)) from None
