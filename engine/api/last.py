"""Says which project is meant, and so which run "last" is."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import UsageError
from engine.runtime.runs.homes import enclosing_project, read_home
from engine.store.tables import homes, runs
from engine.store.tables.homes import Home, Keeps, Scope

if TYPE_CHECKING:
    from engine.store.database import Database
    from engine.store.records import RunRecord

Which = str | os.PathLike[str] | Home


def find_scope(database: Database, project: Which) -> Scope:
    """Text is a name that the store knows, or else the path of a project."""
    if isinstance(project, str) and (homes.knows(database, project) or not os.path.exists(project)):  # noqa: PTH110
        return Scope(project)
    return homes.scope_of(database, project if isinstance(project, Home) else read_home(Path(project)))


def scopes_here(database: Database) -> list[Scope]:
    """The project whose folder this is or lies in, and those that are single files here."""
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        return []
    enclosing = enclosing_project(folder)
    try:
        around = [find_scope(database, enclosing)] if enclosing else []
    except UsageError:
        # Its file is broken today, but it has run from there.
        if not (around := homes.scopes_in(database, enclosing or folder)):
            raise
    return list(dict.fromkeys([*around, *homes.scopes_in(database, folder)]))


def look_for_home(database: Database, run: RunRecord, project: Which | None) -> None:
    """If the run's project has moved and has not run since, it may be the one that is meant here."""
    if homes.living_homes(database, run.number):
        return
    with suppress(UsageError):
        place = enclosing_project(Path()) if project is None else project
        home = place if place is None or isinstance(place, Home) else read_home(Path(place))
        if home and home.project == run.project and not homes.is_settled(database.query, home, Keeps.NOTHING):
            with database.transaction() as statements:
                homes.settle(statements, home, Keeps.NOTHING, set())


def find_last(database: Database, project: Which | None, *, to_change: bool) -> RunRecord:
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
