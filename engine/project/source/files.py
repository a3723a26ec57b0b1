"""Reads a project's files, and remembers them: what was read is the snapshot that a run keeps."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from engine.errors import Position, Problem, ProjectError, UsageError, suggest
from engine.limits import MEBIBYTE

MAIN_FILE = "project.yaml"
MAX_SOURCE_BYTES = 8 * MEBIBYTE
# Under operations/, a file or folder whose name starts with one of these is not read.
_LEFT_OUT = "_."


def read_text(path: Path, max_bytes: int = MAX_SOURCE_BYTES) -> str:
    """A UTF-8 file's text, with plain line ends. Raises ValueError with words that follow the file's name."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        closest = suggest(path.name, beside)
        raise ValueError("does not exist" + (closest if "did you mean" in closest else "")) from None
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(data) > max_bytes:
        raise ValueError(f"is larger than the limit of {max_bytes / MEBIBYTE:g} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"is not UTF-8 text (see line {line}); save it with the encoding UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def file_error(position: Position, message: str) -> ProjectError:
    return ProjectError([Problem("error", position, message)])


class ProjectFiles:
    """The files of one project, by their names relative to its folder."""

    def __init__(self, folder: Path, main: str, *, whole_folder: bool, snapshot: dict[str, str] | None = None) -> None:
        self.folder = folder
        self.main = main
        # The code that steps and connections run from the disk, which is no part of the snapshot.
        self.programs: set[str] = set()
        self.whole_folder = whole_folder
        self.texts = dict(snapshot or {})
        self.is_snapshot = snapshot is not None

    @classmethod
    def find(cls, location: str | os.PathLike[str]) -> ProjectFiles:
        path = Path(location)
        if path.is_dir():
            if not (path / MAIN_FILE).is_file():
                others = sorted(file.name for file in path.glob("*.y*ml"))
                advice = f"name a file, such as {path / others[0]}" if others else "`studiolo init` writes one"
                raise UsageError(f"the folder {path} has no {MAIN_FILE}; {advice}")
            path /= MAIN_FILE
        elif not path.exists():
            beside = [str(entry) for entry in path.parent.iterdir()] if path.parent.is_dir() else []
            raise UsageError(f"there is no project at {path}{suggest(str(path), beside)}")
        return cls(path.parent.resolve(), path.name, whole_folder=path.name == MAIN_FILE)

    def read(self, name: str, max_bytes: int = MAX_SOURCE_BYTES) -> str:
        if name not in self.texts:
            self.texts[str(name)] = read_text(self.folder / name.replace("\\", "/"), max_bytes)
        return self.texts[name]

    def operation_files(self, data_files: Iterable[str] = ()) -> list[str]:
        """Those nearer the top come first. In a subfolder, one of `data_files` is no file of operations."""
        if not self.whole_folder:
            return []
        data = {Path(name.replace("\\", "/")) for name in data_files}
        # A snapshot has only the files that were read, by whichever rule held when its run began.
        paths = map(Path, self.texts) if self.is_snapshot else self._files_under(Path("operations"), frozenset())
        found = {
            path
            for path in paths
            if path.parts[0] == "operations"
            and path.suffix.lower() in (".yaml", ".yml")
            and (path not in data or (len(path.parts) == 2 and path.name[0] not in _LEFT_OUT))
        }
        return [name for _, name in sorted((len(path.parts), path.as_posix()) for path in found)]

    def _files_under(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        """Links are followed, except back to a folder above."""
        if not (self.folder / folder).is_dir() or (real := (self.folder / folder).resolve()) in above:
            return
        try:
            entries = [entry for entry in os.scandir(real) if entry.name[0] not in _LEFT_OUT]
        except OSError as error:
            raise file_error(Position(folder.as_posix()), f"the folder cannot be read: {error.strerror}") from None
        for entry in entries:
            path = folder / entry.name
            yield from self._files_under(path, above | {real}) if entry.is_dir() else [path]
