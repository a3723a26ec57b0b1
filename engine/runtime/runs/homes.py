"""Stops a project that would use another project's stored data, or start again without its own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from engine.errors import ProjectError, UsageError
from engine.project.source.files import MAIN_FILE, ProjectFiles
from engine.store.tables import homes, sessions
from engine.store.tables.homes import Home, Keeps
from engine.store.tables.restores import notice_restore

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.project.model.steps import Step
    from engine.store.database import Database


@lru_cache(maxsize=32)
def home_of(definition: Definition) -> Home:
    files = definition.files
    path, text = str(files.folder / files.main), files.texts.get(files.main, "")
    return Home(definition.name, definition.is_named, path, text, definition.environment)


def read_home(path: str | Path) -> Home:
    """Reads no more than the name, so the project may have errors, and none of its code runs."""
    from engine.project.source.yaml_reader import read_yaml

    files = ProjectFiles.find(path)
    main = files.folder / files.main
    try:
        top = read_yaml(files.main, files.read(files.main))
    except (ValueError, ProjectError) as error:
        advice = "mend it, or name the run by its id"
        raise UsageError(f"cannot tell which project {main} is ({str(error).strip()}); {advice}") from None
    name = top.get("name") if isinstance(top, dict) else None
    is_named = isinstance(name, str | int) and name != ""
    return Home(str(name) if is_named else files.folder.name, is_named, str(main), files.texts[files.main])


def enclosing_project(folder: Path) -> Path | None:
    # The working directory may have been removed, and a folder above it may be closed to this user.
    with suppress(FileNotFoundError):
        folder = folder.absolute()
    return next((one for one in (folder, *folder.parents) if os.path.isfile(one / MAIN_FILE)), None)  # noqa: PTH113


def admit(database: Database, definition: Definition, *, uses_events: bool) -> None:
    """Before a project's first run in this process. Raises UsageError."""
    notice_restore(database)
    home, spaces = home_of(definition), _spaces(definition)
    has_queues = any(operation.concurrency for operation in definition.operations.values())
    keeps = Keeps.MEMORY if spaces or has_queues else Keeps.NOTHING
    if uses_events or any(homes.READS_RUNS in text.lower() for text in definition.files.texts.values()):
        keeps = Keeps.RUNS
    if not homes.is_settled(database.query, home, keeps):
        with database.transaction() as statements:
            homes.settle(statements, home, keeps, set(definition.operations))
    for space, kind in spaces.items():
        if space.startswith(sessions.SESSION):
            able = {project.prefix + name for project, step, name in _steps(definition) if step.kind is kind}
            _refuse_to_forget(database, home, space.removeprefix(sessions.SESSION), able)


def _spaces(definition: Definition) -> dict[str, object]:
    """The spaces of memory that the project's steps are known to use, each with the kind of step that does."""
    return {
        project.own_space(space): step.kind
        for project, step, operation in _steps(definition)
        if step.kind.keeps and (space := step.kind.keeps(step.settings, operation))
    }


def _steps(definition: Definition) -> Iterator[tuple[Definition, Step, str]]:
    """Each step, with its project and the name of its operation there."""
    return ((one, step, step.owner.name) for one in definition.with_includes() for step in one.steps if step.owner)


def _refuse_to_forget(database: Database, home: Home, operation: str, able: set[str]) -> None:
    """Refuses an operation without sessions if the store has some of one that is gone: it was probably renamed."""
    if sessions.has_sessions(database.query, home.project, operation):
        return
    for old in sessions.operations_with_sessions(database.query, home.project):
        paths = [] if old in able else sessions.last_homes(database.query, home.project, old)
        if old not in able and (home.path in paths or not any(Path(path).exists() for path in paths)):
            raise forgotten_sessions(home, old, operation)


def forgotten_sessions(home: Home, old: str, new: str) -> UsageError:
    from shlex import join

    which = ["--project", home.name, *(["--env", home.environment] if home.environment else [])]
    return UsageError(
        f'the store has the conversations of an agent in the operation "{old}", which this project no longer has,'
        f' and "{new}" would start without them.'
        f"\n  If it was renamed:     {join(['studiolo', 'sessions', 'move', old, new, *which])}"
        f"\n  If they are not needed: {join(['studiolo', 'sessions', 'delete', '--all', '--operation', old, *which])}"
    )
