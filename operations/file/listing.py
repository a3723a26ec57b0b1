"""Finds the entries of a connection's folder that match a filter. Call this inside an effect."""

from fnmatch import fnmatchcase
from pathlib import Path

from engine import StepContext
from operations.file.connection import Folder
from operations.file.disk import Missing
from operations.file.errors import FileFault, quoted
from operations.file.paths import confined


def is_filter(name: str) -> bool:
    return "*" in name or "?" in name


def place_in(folder: Folder, name: str, step: StepContext, *, changes: bool = False) -> Path:
    return confined(name, step, within=confined(folder.path, step), changes=changes)


def matches(folder: Folder, filter: str, step: StepContext, *, folders: bool = False) -> list[Path]:
    """In the order of their names. The last part of the filter may have wildcards, and a link is given as itself."""
    inner, slash, pattern = filter.replace("\\", "/").rpartition("/")
    root = confined(folder.path, step)
    if "\0" in pattern:
        raise FileFault("the name has a control character")
    parent = confined(inner + slash or ".", step, within=root)
    if not parent.is_dir():
        raise FileNotFoundError(f"the folder {quoted(f'{folder.path}/{inner}'.rstrip('/'))} does not exist")
    is_wanted = Path.is_dir if folders else Path.is_file
    if not is_filter(pattern):
        entry = parent / pattern
        return [entry] if is_wanted(confined(entry, step, within=root)) else []
    # Brackets are common in names, and only * and ? are wildcards.
    named = [entry for entry in parent.iterdir() if fnmatchcase(entry.name, pattern.replace("[", "[[]"))]
    shown = [entry for entry in named if pattern.startswith(".") or not entry.name.startswith(".")]
    return sorted(entry for entry in shown if is_wanted(entry) and _may_use(entry, root, step))


def first_match(folder: Folder, filter: str, step: StepContext) -> Path:
    for entry in matches(folder, filter, step):
        return entry
    raise FileNotFoundError("no file matches") if is_filter(filter) else Missing(place_in(folder, filter, step))


def _may_use(entry: Path, root: Path, step: StepContext) -> bool:
    try:
        confined(entry, step, within=root)
    except FileFault:
        return False
    return True
