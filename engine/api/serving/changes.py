"""Tells which of a project's files have changed since a server loaded them."""

from contextlib import suppress
from pathlib import Path

from engine.errors import ProjectError
from engine.project.source.files import ProjectFiles, read_text

_Stamp = tuple[int, int] | None


class Changes:
    """Make it just after loading the project. It reads a file only if its time or size is new."""

    def __init__(self, files: ProjectFiles) -> None:
        self._files = files
        self._listed = self._operation_files()
        # The project holds no text of these, so any edit counts.
        self._others = {name: _stamp(self._path(name)) for name in (*files.others, *files.programs)}
        self._compared: dict[str, tuple[_Stamp, bool]] = {}

    def files(self) -> list[str]:
        added = self._operation_files() - self._listed
        edited = {name for name in list(self._files.texts) if self._differs(name)}
        touched = {name for name, stamp in self._others.items() if _stamp(self._path(name)) != stamp}
        return sorted(added | edited | touched)

    def stamps(self) -> dict[str, _Stamp]:
        return {name: _stamp(self._path(name)) for name in self.files()}

    def _operation_files(self) -> set[str]:
        with suppress(ProjectError):
            return {one.name_of(name) for one in (self._files, *self._files.includes) for name in one.operation_files()}
        return set()

    def _differs(self, name: str) -> bool:
        stamp, known = _stamp(path := self._path(name)), self._compared.get(name)
        if known is None or known[0] != stamp:
            try:
                known = stamp, read_text(path, stamp[1] if stamp else 0) != self._files.texts[name]
            except ValueError:
                known = stamp, True
            self._compared[name] = known
        return known[1]

    def _path(self, name: str) -> Path:
        return self._files.folder / name.replace("\\", "/")


def _stamp(path: Path) -> _Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
