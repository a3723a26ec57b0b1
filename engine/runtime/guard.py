"""The files that steps must leave alone: those that hold credentials or runs, and those that make up the project."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from engine.project.credentials import secret_variables
from engine.project.source.files import MAIN_FILE

if TYPE_CHECKING:
    from engine.project.model.definition import Definition

# The parts of an absolute path, as the most lenient file system compares them.
_Place: TypeAlias = tuple[str, ...]

_STORE_ENDINGS = ("", "-wal", "-shm", "-journal", "-locks")
_CREDENTIALS = ".env files and .git may hold credentials, so no step can use them"
_SECRET = "it holds a secret of the project, so no step can use it; use its variable"
_STORE = "it belongs to the store of runs, so no step can use it"
_OWN = "it is, or would become, a part of the project itself, so no step can change it; use another name"
_CODE = 'the project could run it as code, so no step can change it; keep such files in an outer folder of "folders"'


class Guard:
    def __init__(self, definition: Definition, store: str) -> None:
        """`store` is a SQLite path or a PostgreSQL URL."""
        files, folder = definition.files, definition.files.folder
        self._folder = _place(folder)
        private = {entry: _CREDENTIALS for entry in folder.glob(".*") if _is_private(entry.name.casefold())}
        secret = secret_variables(definition)
        for name, _, variable, position, _ in definition.declarations:
            if variable.file and name in secret:
                private[(folder / position.file).parent / variable.file] = _SECRET
        if "://" not in store:
            private |= {Path(f"{Path(store).expanduser().resolve()}{ending}"): _STORE for ending in _STORE_ENDINGS}
        own = [folder / name.replace("\\", "/") for name in (files.main, *files.texts, *files.programs)]
        self._private = _Files(private)
        self._own = _Files(dict.fromkeys(own, _OWN))
        projects = [files, *files.includes]
        self._project_folders = _places(one.folder for one in projects)
        self._yaml_folders = _places(
            one.folder / name for one in projects for name in ("tests", "evals", *["operations"] * one.whole_folder)
        )
        # Python imports from beside its file and from the project's folder, at any depth.
        homes = [path.parent for path in own if path.suffix == ".py"]
        self._python_folders = _places([*(one.folder for one in projects), *homes] if homes else [])
        self._environment = _places([Path(sys.prefix)] if sys.prefix != sys.base_prefix else [])

    def refusal(self, path: Path, *, changes: bool) -> str | None:
        """Why a step may not read an absolute path, or with `changes` write, move or delete it. None if it may.

        Give the path as it was named: both that and where its links lead are judged. Call this inside an effect.
        """
        places, identity = _places([path]), _identity(path)
        if any(_is_private(part) for place in places for part in self._beyond_project(place)):
            return _CREDENTIALS
        if (reason := self._private.reason(places, identity)) or not changes:
            return reason
        return self._own.reason(places, identity) or next(filter(None, map(self._would_join, places)), None)

    def _beyond_project(self, place: _Place) -> _Place:
        """The project may itself live in a folder with a private name."""
        shared = takewhile(lambda pair: pair[0] == pair[1], zip(place, self._folder, strict=False))
        return place[len(list(shared)) :]

    def _would_join(self, place: _Place) -> str | None:
        name = place[-1]
        if name == MAIN_FILE or (name.endswith((".yaml", ".yml")) and _is_in(place, self._yaml_folders)):
            return _OWN
        if name.endswith(".py") and (place[:-1] in self._project_folders or _is_in(place, self._python_folders)):
            return _CODE
        is_installed = _is_in(place, self._environment) and not _is_in(self._folder, self._environment)
        return _CODE if is_installed else None


class _Files:
    """Files and folders, each with a reason. They are found by name, through links, and by their hard links."""

    def __init__(self, reasons: dict[Path, str]) -> None:
        self._by_place = {place: reason for path, reason in reasons.items() for place in _places([path])}
        self._reasons = reasons

    def reason(self, places: list[_Place], identity: tuple[int, int] | None) -> str | None:
        for place in places:
            for length in range(len(place), 0, -1):
                if reason := self._by_place.get(place[:length]):
                    return reason
        if identity is None:
            return None
        return next((reason for path, reason in self._reasons.items() if _identity(path) == identity), None)


def _is_private(name: str) -> bool:
    return name == ".git" or (name.startswith(".env") and name != ".env.example")


def _place(path: Path | str) -> _Place:
    return tuple(part.casefold().rstrip(". ") for part in Path(path).parts)


def _places(paths: Iterable[Path]) -> list[_Place]:
    """Each as it is named, and where it leads."""
    return [_place(find(path)) for path in paths for find in (os.path.abspath, os.path.realpath)]


def _is_in(place: _Place, folders: list[_Place]) -> bool:
    return any(place[: len(folder)] == folder for folder in folders)


def _identity(path: Path) -> tuple[int, int] | None:
    """Only a file that has several names needs one."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 else None
