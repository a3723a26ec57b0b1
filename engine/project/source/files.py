"""Reads a project's files, and remembers them: what was read is the snapshot that a run keeps."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from engine.errors import Position, Problem, ProjectError, UsageError, nearest, suggest
from engine.limits import MEBIBYTE

MAIN_FILE = "project.yaml"
MAX_SOURCE_BYTES = 8 * MEBIBYTE
EXCERPT = "excerpt of "
ENVIRONMENT = "STUDIOLO_ENV"
# Under operations/, a file or folder whose name starts with one of these is not read.
_LEFT_OUT = "_."
_MOST_INCLUDES = 200


def chosen_environment(given: str | None) -> str | None:
    """The one that is named, or else that of STUDIOLO_ENV. An empty name is that of no environment."""
    return os.environ.get(ENVIRONMENT) if given is None else given


def read_text(path: Path, max_bytes: int = MAX_SOURCE_BYTES) -> str:
    """A UTF-8 file's text, with LF line ends. Raises ValueError with a message to put after the file's name."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except FileNotFoundError:
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggest(path.name, beside) if nearest(path.name, beside) else ""
        raise ValueError("does not exist" + hint) from None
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
    """The files of one project in one environment. `texts` also has those of the projects that it includes."""

    def __init__(
        self, folder: Path, main: str, environment: str | None = None, *, snapshot: dict[str, str] | None = None
    ) -> None:
        self.folder = folder
        self.main = main
        self.environment = environment or None
        self.dotenv = f".env.{environment}" if environment else ".env"
        # For an included project: its folder as the including one names it, and the files of that one.
        self._path = ""
        self._includer: ProjectFiles | None = None
        # All the included ones, however deep.
        self.includes: list[ProjectFiles] = []
        # An editor's texts, which count in place of what is on the disk.
        self.unsaved: Mapping[Path, str] = {}
        # The names in `texts` that are read as YAML, and those of files that matter without being in there.
        self.documents: set[str] = set()
        self.others = {self.dotenv}
        # Files of code that steps and connections run from the disk, and those with excerpts. The snapshot lacks them.
        self.programs: set[str] = set()
        # A main file with another name stands alone, without operations/.
        self.whole_folder = main == MAIN_FILE
        self.texts = {name: text for name, text in (snapshot or {}).items() if not name.startswith(EXCERPT)}
        # What the project uses of files that are too large for the snapshot, by names that start with EXCERPT.
        self.excerpts = {name: text for name, text in (snapshot or {}).items() if name.startswith(EXCERPT)}
        self.is_snapshot = snapshot is not None
        # As in `runs.version`. It is set once all files have been read.
        self.version: str | None = None

    @classmethod
    def find(cls, location: str | os.PathLike[str], environment: str | None = None) -> ProjectFiles:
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
        return cls(path.parent.resolve(), path.name, environment)

    def included(self, path: str) -> ProjectFiles:
        """`path` is a folder or a YAML file. Raises ValueError."""
        path = posixpath.normpath(path.replace("\\", "/"))
        folder, main = posixpath.split(path) if path.lower().endswith((".yaml", ".yml")) else (path, MAIN_FILE)
        # A snapshot has all its texts, so the folder may be gone by now.
        inner = ProjectFiles(Path(os.path.realpath(self.folder / folder)), main, self.environment)
        inner._path, inner._includer, inner.is_snapshot, inner.unsaved = folder, self, self.is_snapshot, self.unsaved
        inner.texts, inner.excerpts, inner.documents, inner.others = (
            self.texts,
            self.excerpts,
            self.documents,
            self.others,
        )
        inner.includes = self.includes
        if len(self.includes) >= _MOST_INCLUDES:
            raise ValueError(f"a project has at most {_MOST_INCLUDES} includes, with those that they have")
        self.includes.append(inner)
        chain = [inner]
        while includer := chain[0]._includer:
            chain.insert(0, includer)
            if (includer.folder, includer.main) == (inner.folder, inner.main):
                cycle = " includes ".join(one.name_of(one.main) for one in chain)
                raise ValueError(f"that makes a cycle ({cycle}); move what they share into a project of its own")
        if not (self.is_snapshot or (inner.folder / main).is_file()):
            self.others.add(inner.name_of(main))
            if inner.folder.is_dir() and any(inner.folder.iterdir()):
                raise ValueError(f"the folder {inner.folder} has no {main}")
            beside = [posixpath.join(posixpath.dirname(folder), one.name) for one in inner.folder.parent.glob("*/")]
            hint = suggest(folder, beside) if nearest(folder, beside) and not inner.folder.is_dir() else ""
            advice = hint or "; if it is a git submodule, run `git submodule update --init`"
            raise ValueError(f"the folder {inner.folder} is {'empty' if inner.folder.is_dir() else 'missing'}" + advice)
        return inner

    @property
    def outermost(self) -> ProjectFiles:
        return self._includer.outermost if self._includer else self

    def beside_includer(self, name: str) -> str:
        """An included project's file, as the including one would name it."""
        return posixpath.normpath(posixpath.join(self._path, name.replace("\\", "/")))

    def name_of(self, name: str) -> str:
        """A file's name in `texts` and in messages, which starts from the folder of the outermost project."""
        return self._includer.name_of(self.beside_includer(name)) if self._includer else str(name)

    def read(self, name: str, max_bytes: int = MAX_SOURCE_BYTES) -> str:
        if (key := self.name_of(name)) not in self.texts:
            path = self.folder / name.replace("\\", "/")
            try:
                self.texts[key] = self.text_at(path.resolve() if self.unsaved else path, max_bytes)
            except ValueError:
                self.others.add(key)
                raise
        return self.texts[key]

    def text_at(self, path: Path, max_bytes: int = MAX_SOURCE_BYTES) -> str:
        return self.unsaved[path] if path in self.unsaved else read_text(path, max_bytes)

    def note_version(self) -> None:
        folders = () if self.is_snapshot else (self.folder, *self.folder.parents)
        # Unlike `Path.exists`, this does not raise for a folder that may not be read.
        if root := next((folder for folder in folders if os.path.exists(folder / ".git")), None):  # noqa: PTH110
            from engine.project.source.git import version_of

            texts = {self.folder / name.replace("\\", "/"): text for name, text in self.texts.items()}
            programs = [self.folder / name for name in self.programs if not name.startswith("/")]
            self.version = version_of(root, texts, programs, self.folder / "operations" if self.whole_folder else None)

    def operation_files(self, data_files: Iterable[str] = ()) -> list[str]:
        """The YAML files under operations/, shallowest first. Those of `data_files` in subfolders are left out."""
        if not self.whole_folder:
            return []
        data = {Path(name.replace("\\", "/")) for name in data_files}
        # A snapshot holds exactly the files that its release read, so today's rules must not filter it again.
        paths = self._in_snapshot() if self.is_snapshot else self._files_under(Path("operations"), frozenset())
        found = {
            path
            for path in paths
            if path.suffix.lower() in (".yaml", ".yml")
            and (path not in data or (len(path.parts) == 2 and path.name[0] not in _LEFT_OUT))
        }
        return [name for _, name in sorted((len(path.parts), path.as_posix()) for path in found)]

    def _in_snapshot(self) -> Iterator[Path]:
        folder = Path(self.name_of("operations"))
        paths = (path for path in map(Path, self.texts) if path.is_relative_to(folder))
        return (Path("operations", path.relative_to(folder)) for path in paths)

    def _files_under(self, folder: Path, above: frozenset[Path]) -> Iterator[Path]:
        """Follows links, except to one of the folders `above`, which would never end."""
        if not (self.folder / folder).is_dir() or (real := (self.folder / folder).resolve()) in above:
            return
        try:
            entries = [entry for entry in os.scandir(real) if entry.name[0] not in _LEFT_OUT]
        except OSError as error:
            raise file_error(
                Position(self.name_of(folder.as_posix())), f"the folder cannot be read: {error.strerror}"
            ) from None
        for entry in entries:
            path = folder / entry.name
            yield from self._files_under(path, above | {real}) if entry.is_dir() else [path]
