"""Finds the project that a name, a path or the working directory stands for, and so which run "last" is."""

import os
from contextlib import suppress
from pathlib import Path

from engine.errors import UsageError
from engine.runtime.runs.homes import enclosing_project, read_home
from engine.store.codec import storable
from engine.store.database import Database
from engine.store.records import RunRecord, split_key
from engine.store.tables import homes, runs
from engine.store.tables.homes import Home, Keeps, Scope

ProjectKey = str | os.PathLike[str] | Home


def project_here() -> Path | None:
    """The folder of the project that the working directory is, or lies in."""
    return enclosing_project(Path())


def find_scope(database: Database, project: ProjectKey | None, environment: str | None) -> Scope | None:
    """None if that is all runs. For `environment`, see `Backend`.

    A string is taken for a path only if that path exists and the store knows no project of that name.
    """
    if isinstance(project, Home):
        return homes.scope_of(database, project)
    keys = homes.project_keys(database)
    if not project:
        chosen = tuple(key for key in keys if _is_in(key, environment))
        return None if len(chosen) == len(keys) else Scope(chosen)
    known = list(map(split_key, keys))
    is_name = isinstance(project, str) and (storable(project) in dict(known) or not os.path.exists(project))  # noqa: PTH110
    home = Home(str(project), True, "", "") if is_name else read_home(Path(project))
    others = [one for name, one in known if name == storable(home.name) and environment is None]
    scopes = [homes.scope_of(database, home._replace(environment=one)) for one in {environment or None, *others}]
    lineages = tuple(lineage for scope in scopes for lineage in scope.lineages or ())
    return Scope(tuple(sorted(scope.projects[0] for scope in scopes)), None if home.is_named else lineages)


def _is_in(key: str, environment: str | None) -> bool:
    return environment in (None, split_key(key)[1] or "")


def scopes_here(database: Database, environment: str | None) -> list[Scope]:
    """The project around the working directory, and the single-file projects in that directory."""

    def that_ran_in(folder: Path) -> list[Scope]:
        return [scope for scope in homes.scopes_in(database, folder) if _is_in(scope.projects[0], environment)]

    try:
        folder = Path.cwd()
    except FileNotFoundError:
        return []
    enclosing = enclosing_project(folder)
    try:
        around = [find_scope(database, enclosing, environment)] if enclosing else []
    except UsageError:
        # The project file cannot be read today, so go by the projects that have run from its folder.
        if not (around := [*that_ran_in(enclosing or folder)]):
            raise
    return list(filter(None, dict.fromkeys([*around, *that_ran_in(folder)])))


def follow_moved_project(database: Database, run: RunRecord, project: ProjectKey | None) -> None:
    """If the run's project has moved, and `project` or the one here has its name, record that as its new place."""
    if homes.living_homes(database, run.number):
        return
    with suppress(UsageError):
        place = project_here() if project is None else project
        home = place if place is None or isinstance(place, Home) else read_home(Path(place))
        home = home and home._replace(environment=split_key(run.project)[1])
        if home and home.project == run.project and not homes.is_settled(database.query, home, Keeps.NOTHING):
            with database.transaction() as statements:
                homes.settle(statements, home, Keeps.NOTHING, set())


def find_last(database: Database, project: ProjectKey | None, environment: str | None, *, to_change: bool) -> RunRecord:
    here = scopes_here(database, environment) if project is None else []
    scopes = here or list(filter(None, [find_scope(database, project, environment)]))
    if to_change and len(rivals := runs.latest_unfinished(database, scopes)) > 1:
        listed = "".join(f"\n  {run.id}  {run.project}  {run.operation}  {run.status}" for run in rivals)
        is_one = len({split_key(run.project)[0] for run in rivals}) == 1 < len({run.project for run in rivals})
        what, option = (
            ("environments", "--env") if is_one else ("projects", "--project with a project's name or folder")
        )
        advice = f"name the run, or add {option}"
        raise UsageError(f'several {what} have unfinished runs, so "last" could be the wrong one; {advice}:{listed}')
    if not scopes:
        return runs.find_run(database, "last")
    found = [run for scope in scopes for run in runs.list_runs(database, limit=1, project=scope)]
    if not found:
        its = f' of the project "{split_key(scopes[0].projects[0])[0]}"' if here or project else ""
        what = f"no run{its}" + (f' in the environment "{environment}"' if environment else "")
        raise UsageError(f"the store {database.location} has {what}; `studiolo logs` lists the runs of all projects")
    return max(found, key=lambda run: run.number)
