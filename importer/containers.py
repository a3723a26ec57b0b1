"""The files of an export, from a `.jpk` or a folder, within fixed limits."""

from __future__ import annotations

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from engine import UsageError

MOST_FILES = 50_000
MOST_FILE_BYTES = 16 << 20
MOST_BYTES = 128 << 20
_UNUSED_FOLDERS = {"cache", "settings", "testfiles", ".git", "__MACOSX"}
_UNUSED_FILES = {"ui.xml", "plugins.xml", "deleted.xml"}
_NOT_AN_EXPORT = "give a .jpk file or a project folder of Jitterbit Design Studio"
_IS_JSON = "is JSON, as an export of Integration Studio is. That format cannot be imported, as it has no public sample"

_Member = tuple[PurePosixPath, Callable[[], IO[bytes]]]


def read_files(source: Path) -> dict[PurePosixPath, bytes]:
    """Its XML files and schemas, by their names from the folder of `project.xml`. Raises UsageError."""
    try:
        if source.is_dir():
            return _read(source, _in_folder(source))
        with source.open("rb") as file:
            start = file.read(200)
        if start.lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"["):
            raise UsageError(f"{source} {_IS_JSON}; {_NOT_AN_EXPORT}")
        if not start.startswith(b"PK"):
            raise UsageError(f"{source} is no export; {_NOT_AN_EXPORT}")
        if source.stat().st_size > MOST_BYTES:
            raise _too_large(source)
        with zipfile.ZipFile(source) as archive:
            members = (one for one in archive.infolist() if not one.is_dir())
            return _read(
                source,
                ((PurePosixPath(one.filename.replace("\\", "/")), partial(archive.open, one)) for one in members),
            )
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or source}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError) as error:
        raise UsageError(f"{source} is damaged or has a password ({error}); export the project again") from None


def _in_folder(top: Path) -> Iterator[_Member]:
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(set(inner) - _UNUSED_FOLDERS)
        # A link could bring in a file from outside the export.
        for path in (path for name in names if (path := Path(folder, name)).is_file() and not path.is_symlink()):
            yield PurePosixPath(path.relative_to(top).as_posix()), partial(io.FileIO, path)


def _read(source: Path, members: Iterator[_Member]) -> dict[PurePosixPath, bytes]:
    found = {}
    for count, (name, open_file) in enumerate(members):
        if count >= MOST_FILES:
            raise _too_large(source)
        found[name] = open_file
    home, files, total = _home(source, list(found)), {}, 0
    for name in sorted(name for name in found if name.is_relative_to(home)):
        own = name.relative_to(home)
        if own.suffix.lower() not in (".xml", ".xsd") or own.name in _UNUSED_FILES or own.name.startswith("._"):
            continue
        if _UNUSED_FOLDERS.isdisjoint(own.parts[:-1]):
            with found[name]() as file:
                files[own] = file.read(MOST_FILE_BYTES + 1)
            if len(files[own]) > MOST_FILE_BYTES or (total := total + len(files[own])) > MOST_BYTES:
                raise _too_large(source)
    return files


def _home(source: Path, names: list[PurePosixPath]) -> PurePosixPath:
    homes = sorted(name.parent for name in names if name.name == "project.xml" and "__MACOSX" not in name.parts)
    homes = [home for home in homes if not any(home.is_relative_to(other) and home != other for other in homes)]
    if len(homes) > 1:
        choices = ", ".join(f'"{home}"' for home in homes[:10])
        raise UsageError(f"{source} has several projects or environments; name the folder of one: {choices}")
    if not homes:
        fault = _IS_JSON if any(name.name == "project.json" for name in names) else "has no project.xml"
        raise UsageError(f"{source} {fault}; {_NOT_AN_EXPORT}")
    return homes[0]


def _too_large(source: Path) -> UsageError:
    limits = f"{MOST_FILES:,} files, {MOST_FILE_BYTES >> 20} MiB in one and {MOST_BYTES >> 20} MiB in all"
    return UsageError(f"{source} is too large: the limits are {limits}; export a part of the project")
