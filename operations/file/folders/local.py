"""A folder on this machine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from stat import S_ISDIR, S_ISREG

from engine import StepContext
from operations.file.errors import FileFault, quoted
from operations.file.folders import disk
from operations.file.folders.base import Addition, Entry, Folder, Session, missing
from operations.file.paths import confined
from operations.file.streams import CHUNK_BYTES, Content
from operations.file.text import DEFAULT_ENCODING


class LocalFolder(Folder):
    def session(self, step: StepContext) -> AbstractContextManager[Session]:
        return nullcontext(_Session(self.path, step, is_connection=self is not PROJECT))


# For a step without a connection. Its paths may lead to all the folders that the project may use.
PROJECT = LocalFolder("", "", DEFAULT_ENCODING)


class _Session(Session):
    def __init__(self, path: str, step: StepContext, *, is_connection: bool) -> None:
        self.path, self._step = path, step
        self._root = confined(path, step) if is_connection else None

    def _place(self, name: str | Path, *, changes: bool = False) -> Path:
        return confined(name, self._step, within=self._root, changes=changes)

    def _own_place(self, name: str) -> Path:
        """To move or delete a link is to do so with the link itself."""
        self._place(name)
        folder, slash, own = name.replace("\\", "/").rpartition("/")
        return self._place(folder + slash or ".") / own

    def entries(self, folder: str) -> list[Entry] | None:
        parent, found = self._place(folder), list[Entry]()
        if not parent.is_dir():
            return None
        for path in parent.iterdir():
            with suppress(FileFault):
                found += filter(None, [_entry(path.name, self._place(path))])
        return found

    def entry(self, name: str) -> Entry | None:
        return _entry(name.replace("\\", "/").rpartition("/")[2], self._place(name))

    def missing(self, name: str) -> FileNotFoundError:
        path = self._place(name)
        return missing(path.name, [one.name for one in path.parent.iterdir()] if path.parent.is_dir() else [])

    @contextmanager
    def read(self, name: str) -> Iterator[Content]:
        path = self._place(name)
        disk.refuse_special(path)
        if not path.exists():
            raise self.missing(name)
        with path.open("rb") as file:
            yield Content(name, os.fstat(file.fileno()).st_size, iter(partial(file.read, CHUNK_BYTES), b""))

    def write(self, name: str, chunks: Iterable[bytes], *, if_exists: str | None = None) -> None:
        disk.write(self._place(name, changes=True), chunks, if_exists)

    def append(self, name: str, addition: Addition) -> None:
        disk.append(self._place(name, changes=True), addition)

    def refuse_change(self, name: str) -> None:
        if reason := self._step.refusal(path := self._own_place(name), changes=True):
            raise FileFault(f"{quoted(path.name)} matches, but {reason}")

    def move(self, name: str, to: str, *, if_exists: str | None) -> None:
        self._place(name, changes=True)
        source, target = self._own_place(name), self._place(to, changes=True)
        if os.path.lexists(source):
            disk.move(source, target, if_exists)
        elif not target.is_file():
            raise self.missing(name)

    def delete(self, name: str) -> None:
        disk.refuse_special(self._place(name, changes=True))
        self._own_place(name).unlink(missing_ok=True)


def _entry(name: str, path: Path) -> Entry | None:
    try:
        status = path.stat()
    except OSError:
        return None
    if not (S_ISDIR(status.st_mode) or S_ISREG(status.st_mode)):
        return None
    return Entry(name, status.st_size, datetime.fromtimestamp(int(status.st_mtime), UTC), S_ISDIR(status.st_mode))
