"""Keeps paths inside the folders that a project may use. Links can change, so `confined` belongs inside an effect."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from engine import StepContext
from operations.file.errors import FileFault, quoted

_SEPARATOR = re.compile(r"[/\\]")


def fill_path(pieces: Iterable[tuple[str, bool]]) -> str:
    """Joins a template's pieces. Once a folder has been named, a value cannot climb out of it."""
    path, filled = "", set[int]()
    for piece, is_value in pieces:
        first = len(_SEPARATOR.findall(path))
        path += piece
        if is_value and first:
            filled.update(range(first, len(_SEPARATOR.findall(path)) + 1))
    if any(segment == ".." and index in filled for index, segment in enumerate(_SEPARATOR.split(path))):
        raise FileFault('a value in the path holds "..", which would leave the folder that is named before it')
    return path


def _named(path: str, base: Path) -> Path:
    """A path from `base`, whose links are not yet followed. Both kinds of slash separate folders."""
    if not path.strip():
        raise FileFault("the path is empty")
    if re.search("[\0-\x1f\ud800-\udfff]", path):
        raise FileFault("the path has a line break or a control character")
    path = path.replace("\\", "/")
    return base / (Path(path).expanduser() if path.startswith("~/") else path)


def confined(path: str | Path, step: StepContext, within: Path | None = None, *, changes: bool = False) -> Path:
    """The real path. It is relative to the project's folder, or to `within`, which it then cannot leave.

    `changes` says that the file is to be written, moved or deleted.
    """
    # Missing folders are created, which must not bring back that of a project which has moved.
    if changes and not step.folder.is_dir():
        advice = "move it back, or continue the run from its new folder"
        raise FileFault(f"the project's folder {quoted(str(step.folder))} is gone; {advice}")
    named = _named(path, within or step.folder) if isinstance(path, str) else path
    target = Path(os.path.realpath(named))
    if within and not target.is_relative_to(within):
        raise FileFault("it is outside the connection's folder")
    if _inside(target, step) is None:
        raise FileFault('it is outside the project\'s folder; to use another folder, list it under "folders"')
    if reason := step.refusal(named, changes=changes):
        raise FileFault(reason)
    return target


def portable(path: str, step: StepContext) -> str:
    """The path from the nearest folder that the project may use, which is the same on every machine."""
    try:
        inside = _inside(Path(os.path.realpath(_named(path, step.folder))), step)
    except FileFault:
        inside = None
    return _SEPARATOR.split(path)[-1] if inside is None else inside.as_posix()


def _inside(target: Path, step: StepContext) -> Path | None:
    relatives = [target.relative_to(folder) for folder in step.project.folders if target.is_relative_to(folder)]
    return min(relatives, key=lambda relative: len(relative.parts), default=None)
