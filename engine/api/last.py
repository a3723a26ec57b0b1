"""Finds the project that a name, a path or the working directory stands for, and so which run "last" is."""

import os
from contextlib import suppress
from pathlib import Path

from engine.errors import UsageError
from engine.runtime.runs.homes import enclosing_project, read_home
from engine.store.database import Database
from engine.store.records import RunRecord
from engine.store.tables import homes, runs
from engine.store.tables.homes import Home, Keeps, Scope

ProjectKey = str | os.PathLike[str] | Home


def project_here() -> Path | None:
    """The folder of the project that the working directory is, or lies in."""
    return enclosing_project(Path())


def find_scope(database: Database, project: ProjectKey) -> Scope:
    """A string is taken for a path only if that path exists and the store knows no project of that name."""
    if isinstance(project, str) and (homes.knows(database, project) or not os.path.exists(project)):  # noqa: PTH110
        return Scope(project)
    return homes.scope_of(database, project if isinstance(project, Home) else read_home(Path(project)))


def scopes_here(database: Database) -> list[Scope]:
    """The project around the working directory, and the single-file projects in that directory."""
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        return []
    enclosing = enclosing_project(folder)
    try:
        around = [find_scope(database, enclosing)] if enclosing else []
    except UsageError:
        # The project file cannot be read today, so go by the projects that have run from its folder.
        if not (around := homes.scopes_in(database, enclosing or folder)):
            raise
    return list(dict.fromkeys([*around, *homes.scopes_in(database, folder)]))


def follow_moved_project(database: Database, run: RunRecord, project: ProjectKey | None) -> None:
    """If the run's project has moved, and `project` or the one here has its name, record that as its new place."""
    if homes.living_homes(database, run.number):
        return
    with suppress(UsageError):
        place = project_here() if project is None else project
        home = place if place is None or isinstance(place, Home) else read_home(Path(place))
        if home and home.project == run.project and not homes.is_settled(database.query, home, Keeps.NOTHING):
            with database.transaction() as statements:
                homes.settle(statements, home, Keeps.NOTHING, set())


def find_last(database: Database, project: ProjectKey | None, *, to_change: bool) -> RunRecord:
    scopes = scopes_here(database) if project is None else [find_scope(database, project)]
    if to_change and len(rivals := runs.latest_unfinished(database, scopes)) > 1:
        listed = "".join(f"\n  {run.id}  {run.project}  {run.operation}  {run.status}" for run in rivals)
        advice = "name the run, or add --project with a project's name or folder"
        raise UsageError(f'several projects have unfinished runs, so "last" could be the wrong one; {advice}:{listed}')
    if not scopes:
        return runs.find_run(database, "last")
    found = [run for scope in scopes for run in runs.list_runs(database, limit=1, project=scope)]
    if not found:
        what = f'no run of the project "{scopes[0].project}"'
        raise UsageError(f"the store {database.location} has {what}; `studiolo logs` lists the runs of all projects")
    return max(found, key=lambda run: run.number)
