"""What every kind of folder offers. Use a session only inside an effect."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import datetime
from fnmatch import fnmatchcase
from typing import BinaryIO, NamedTuple

from engine import StepContext, did_you_mean, nearest
from operations.file.errors import FileFault, quoted
from operations.file.streams import Content

# Gets what the file holds so far, and gives what to add.
Addition = Callable[[BinaryIO], Iterable[bytes]]


class Entry(NamedTuple):
    name: str
    size: int
    modified: datetime | None
    is_folder: bool = False


class Exists(FileFault):
    def __init__(self, name: str, advice: str) -> None:
        super().__init__(f"{quoted(name.rpartition('/')[2])} exists already, and is never overwritten; {advice}")


def missing(name: str, beside: Iterable[str]) -> FileNotFoundError:
    """Unlike a FileFault it is worth a retry, because the file may yet arrive."""
    closest = nearest(name.rpartition("/")[2], [one for one in beside if not one.startswith(".")])
    return FileNotFoundError(f"it does not exist{did_you_mean(name, closest) if closest else ''}")


def is_filter(name: str) -> bool:
    return "*" in name or "?" in name


class Session(ABC):
    """Names are paths inside the folder, which they cannot leave. Methods raise FileFault, OSError or StepError."""

    # What messages call the folder.
    path: str

    @abstractmethod
    def entries(self, folder: str) -> list[Entry] | None:
        """Those that a step may use. None if there is no such folder."""

    @abstractmethod
    def entry(self, name: str) -> Entry | None: ...

    @abstractmethod
    def read(self, name: str) -> AbstractContextManager[Content]: ...

    @abstractmethod
    def write(self, name: str, chunks: Iterable[bytes], *, if_exists: str | None = None) -> None:
        """The file appears whole or not at all. With the advice `if_exists`, it never replaces one."""

    @abstractmethod
    def append(self, name: str, addition: Addition) -> None: ...

    @abstractmethod
    def move(self, name: str, to: str, *, if_exists: str | None) -> None:
        """It succeeds if it has happened before. Missing folders are created."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """It succeeds if there is no such file."""

    def refuse_change(self, name: str) -> None:  # noqa: B027
        """Raises if the file may not be moved or deleted."""

    def matches(self, filter: str, *, folders: bool = False) -> list[Entry]:
        """In the order of their names, each of which is a path. The last part of the filter may have wildcards."""
        inner, slash, pattern = filter.replace("\\", "/").rpartition("/")
        if "\0" in pattern:
            raise FileFault("the name has a control character")
        if is_filter(pattern):
            entries = self.entries(inner + slash or ".")
        elif entry := self.entry(filter):
            entries = [entry]
        else:
            entries = None if self.entries(inner + slash or ".") is None else []
        if entries is None:
            only = "; only the last part of a path may have wildcards" * is_filter(inner)
            raise FileNotFoundError(f"the folder {quoted(f'{self.path}/{inner}'.strip('/'))} does not exist{only}")
        # Brackets are common in names, and only * and ? are wildcards.
        named = [one for one in entries if not is_filter(pattern) or fnmatchcase(one.name, pattern.replace("[", "[[]"))]
        shown = [one for one in named if pattern.startswith(".") or not one.name.startswith(".")]
        wanted = sorted(one for one in shown if one.is_folder == folders)
        return [one._replace(name=inner + slash + one.name) for one in wanted]

    def first_match(self, filter: str) -> str:
        for entry in self.matches(filter):
            return entry.name
        raise FileNotFoundError("no file matches") if is_filter(filter) else self.missing(filter)

    def missing(self, name: str) -> FileNotFoundError:
        return missing(name, [entry.name for entry in self.entries(name.rpartition("/")[0] or ".") or ()])


class Folder(ABC):
    """What a connection opens. `file` is the name or the filter for a call that gives none."""

    def __init__(self, path: str, file: str, encoding: str) -> None:
        self.path, self.file, self.encoding = path, file, encoding

    @abstractmethod
    def session(self, step: StepContext) -> AbstractContextManager[Session]: ...
