"""Detects that a SQLite store is a copy, by a folder beside it with two empty marker files.

The file `TOKEN` is never changed, so its creation time shows whether the folder itself is a copy. The file `TOKEN.N`
counts the synced commits, one of which precedes each write that is unsafe to repeat. The count is in the name, so that
restoring a copy of the folder cannot overwrite it. It is raised after the commit, so a crash never leaves it too high.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

from engine.store.creation_time import creation_time_ns
from engine.store.database import Read, Statements

# macOS gives the creation time as a float, which rounds it.
_SLACK_NS = 1000


class _Continuity(NamedTuple):
    token: str
    place: str
    born: int
    commits: int


def _read(read: Read) -> _Continuity | None:
    return next((_Continuity(*row) for row in read("SELECT token, place, born, commits FROM continuity", ())), None)


def _folder_of(store: str) -> str:
    return f"{store}-marks"


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def _agrees(stored: _Continuity, folder: str, names: list[str]) -> bool:
    if stored.token not in names or any(count > stored.commits for count in _counts(stored.token, names)):
        return False
    anchor = f"{folder}/{stored.token}"
    try:
        # The ctime is cheap to read, but chmod and chown change it. Only then is the creation time needed.
        is_untouched = os.stat(anchor).st_ctime_ns == stored.born  # noqa: PTH116
        return is_untouched or (creation_time_ns(Path(anchor)) or 2**63) <= stored.born + _SLACK_NS
    except FileNotFoundError:
        return False


def _counts(token: str, names: list[str]) -> Iterator[int]:
    return (int(count) for name in names if name != (count := name.removeprefix(f"{token}.")) and count.isdecimal())


class MarkerFiles:
    def __init__(self, store: Path, explaining: Callable[[], AbstractContextManager[None]]) -> None:
        self._store = os.fsencode(store).decode(errors="backslashreplace")
        self._folder = _folder_of(str(store))
        self._explaining = explaining
        self._replaced: list[Path] = []

    def is_original(self, read: Read) -> bool:
        with self._explaining():
            # The folder is read first, so that a commit between the two reads does not look like a lost one.
            names, stored = _names(self._folder), _read(read)
            return stored is not None and stored.place == self._store and _agrees(stored, self._folder, names)

    def adopt(self, statements: Statements) -> bool:
        with self._explaining():
            names, stored = _names(self._folder), _read(statements.execute)
            replaced = [Path(self._folder, name) for name in names]
            if stored is None:
                # A store that never had markers, beside a folder that has counted commits, is an old copy.
                is_copy = any("." in name for name in names) and any(statements.execute("SELECT 1 FROM runs LIMIT 1"))
            elif _agrees(stored, self._folder, names):
                is_copy = False
            else:
                left_behind = self._left_behind(stored)
                is_copy, replaced = not left_behind, replaced + left_behind
            anchor = Path(self._folder, os.urandom(8).hex())
            anchor.parent.mkdir(mode=0o700, exist_ok=True)
            anchor.touch(0o600)
            row = (anchor.name, self._store, anchor.stat().st_ctime_ns)
        if stored is None:
            statements.execute("INSERT INTO continuity (token, place, born) VALUES (?, ?, ?)", row)
        else:
            statements.execute("UPDATE continuity SET token = ?, place = ?, born = ?", row)
        self._replaced = replaced
        return is_copy

    def _left_behind(self, stored: _Continuity) -> list[Path]:
        """The markers of a store that was moved without them. They get removed, so a second copy cannot claim them."""
        folder = _folder_of(stored.place)
        with suppress(OSError):
            if not os.path.lexists(stored.place) and _agrees(stored, folder, names := _names(folder)):
                return [Path(folder, name) for name in names]
        return []

    def clean_up(self) -> None:
        replaced, self._replaced = self._replaced, []
        for path in replaced:
            with suppress(OSError):
                path.unlink()
                # Only an empty folder goes.
                path.parent.rmdir()

    def count(self, token: str, commits: int) -> None:
        mark = f"{self._folder}/{token}"
        with self._explaining():
            try:
                os.rename(f"{mark}.{commits - 1}", f"{mark}.{commits}")  # noqa: PTH104
            except FileNotFoundError:
                # This is the first synced commit, or another process has not yet recorded the one before.
                with suppress(FileNotFoundError):
                    Path(f"{mark}.{commits}").touch(0o600)
                for earlier in (count for count in _counts(token, _names(self._folder)) if count < commits):
                    Path(f"{mark}.{earlier}").unlink(missing_ok=True)
