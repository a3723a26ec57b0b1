"""The witness of a SQLite store: a folder beside it, with two empty files.

`TOKEN` is never changed, so its age shows whether the folder itself is a copy. `TOKEN.N` counts the synced commits,
which precede each write that is unsafe to repeat. The count is in the name, so that a copy of the folder cannot
overwrite it. It follows the commit, so that no crash leaves it ahead of the store.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from engine.errors import StoreError
from engine.store.births import born_ns

if TYPE_CHECKING:
    from collections.abc import Callable

    from engine.store.database import Read, Statements

# macOS gives the time of birth as a float, which rounds it.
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
        # A change of owner or mode changes the one time, and only then is the other needed.
        is_untouched = os.stat(anchor).st_ctime_ns == stored.born  # noqa: PTH116
        return is_untouched or (born_ns(Path(anchor)) or 2**63) <= stored.born + _SLACK_NS
    except FileNotFoundError:
        return False


def _counts(token: str, names: list[str]) -> Iterator[int]:
    return (int(count) for name in names if name != (count := name.removeprefix(f"{token}.")) and count.isdecimal())


class Marks:
    def __init__(self, store: Path, failure: Callable[[OSError], StoreError]) -> None:
        self._store = os.fsencode(store).decode(errors="backslashreplace")
        self._folder = _folder_of(str(store))
        self._failure = failure
        self._replaced: list[Path] = []

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(error) from None

    def vouches(self, read: Read) -> bool:
        with self._explaining():
            # In this order, a commit between the two looks cannot pass for one that the store has lost.
            names, stored = _names(self._folder), _read(read)
            return stored is not None and stored.place == self._store and _agrees(stored, self._folder, names)

    def renew(self, statements: Statements) -> bool:
        with self._explaining():
            names, stored = _names(self._folder), _read(statements.execute)
            replaced = [Path(self._folder, name) for name in names]
            if stored is None:
                # A store from before there were marks, in the place of one that has counted, is an old copy of that.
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
        """The marks of a store that was moved here without them. Taking them away leaves none for a second copy."""
        folder = _folder_of(stored.place)
        with suppress(OSError):
            if not os.path.lexists(stored.place) and _agrees(stored, folder, names := _names(folder)):
                return [Path(folder, name) for name in names]
        return []

    def tidy(self) -> None:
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
                # It is the first, or another process is about to leave its own count.
                with suppress(FileNotFoundError):
                    Path(f"{mark}.{commits}").touch(0o600)
                for earlier in (count for count in _counts(token, _names(self._folder)) if count < commits):
                    Path(f"{mark}.{earlier}").unlink(missing_ok=True)
