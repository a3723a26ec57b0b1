"""Changes to this machine's files. One that fails leaves them as they were."""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from io import FileIO
from pathlib import Path
from typing import BinaryIO, cast

from engine import StepError
from operations.file.errors import FileFault
from operations.file.folders.base import Addition, Exists
from operations.file.streams import CHUNK_BYTES


def refuse_special(path: Path) -> None:
    # Opening a pipe or a device could block for ever.
    # From Python 3.14 on, `exists` would hide a name that is too long, or a folder that may not be read.
    with suppress(FileNotFoundError, NotADirectoryError):
        if not stat.S_ISREG(mode := path.stat().st_mode):
            raise FileFault("it is a folder" if stat.S_ISDIR(mode) else "it is not an ordinary file")


def _prepare(path: Path) -> None:
    refuse_special(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise FileFault("a folder in its path is really a file") from None


def write(path: Path, chunks: Iterable[bytes], if_exists: str | None) -> None:
    """A reader sees the old content or the new, never a part. With the advice `if_exists`, it never overwrites."""
    _prepare(path)
    if path.exists() and if_exists:
        raise Exists(path.name, if_exists)
    # Renaming over a file ignores its permissions.
    if path.exists() and not os.access(path, os.W_OK):
        raise FileFault("it is read-only")
    draft = path.with_name(f".studiolo-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb", buffering=0) as file:
            if path.exists():
                shutil.copymode(path, draft)
            _write(file, chunks)
        _rename(draft, path, if_exists)
    finally:
        draft.unlink(missing_ok=True)


def move(source: Path, target: Path, if_exists: str | None) -> None:
    refuse_special(source)
    if target.is_dir():
        raise FileFault('"to" is a folder; add the name of the file')
    _prepare(target)
    if source == target:
        return
    try:
        _rename(source, target, if_exists)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with source.open("rb") as file:
            write(target, iter(partial(file.read, CHUNK_BYTES), b""), if_exists)
        source.unlink()


def _rename(source: Path, target: Path, if_exists: str | None) -> None:
    """A rename would replace a file that has just appeared, and a link does not."""
    if not if_exists:
        source.replace(target)
        return
    try:
        os.link(source, target, follow_symlinks=False)
    except FileExistsError:
        # Both names are one file if a move was killed between its two calls, or if they differ only in letter case.
        if not os.path.samestat(source.lstat(), target.lstat()):
            raise Exists(target.name, if_exists) from None
        if source.lstat().st_nlink == 1:
            source.replace(target)
            return
    except OSError:
        # Some file systems have no links.
        if os.path.lexists(target):
            raise Exists(target.name, if_exists) from None
        source.replace(target)
        return
    source.unlink()


def append(path: Path, addition: Addition) -> None:
    """No other append comes between the addition's look at the file and the write."""
    _prepare(path)
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        try:
            _write(file, addition(cast("BinaryIO", file)))
        except BaseException:
            try:
                file.truncate(size)
            except OSError as error:
                message = f"a part of what was appended may have been written: {error.strerror}"
                raise StepError(message, outcome_unknown=True) from None
            raise


def _write(file: FileIO, chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        rest = memoryview(chunk)
        while rest:
            rest = rest[file.write(rest) :]
    os.fsync(file.fileno())
