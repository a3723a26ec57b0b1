"""Bytes to and from the disk. A write that fails leaves the file as it was."""

import fcntl
import os
import shutil
from collections.abc import Callable
from io import FileIO
from pathlib import Path

from engine import StepError, nearest
from operations.file.errors import FileFault, quoted


class Missing(FileNotFoundError):
    """Unlike a FileFault it is worth a retry, because the file may yet arrive."""

    def __init__(self, path: Path) -> None:
        beside = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        closest = nearest(path.name, [name for name in beside if not name.startswith(".")])
        super().__init__("it does not exist" + (f'; did you mean "{closest}"?' if closest else ""))


def _refuse_special(path: Path) -> None:
    # Opening a pipe or a device could block for ever.
    if path.exists() and not path.is_file():
        raise FileFault("it is a folder" if path.is_dir() else "it is not an ordinary file")


def _prepare(path: Path) -> None:
    _refuse_special(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise FileFault("a folder in its path is really a file") from None


def read_bytes(path: Path, max_bytes: int) -> bytes:
    _refuse_special(path)
    if not path.exists():
        raise Missing(path)
    if (size := path.stat().st_size) > max_bytes:
        raise FileFault(f"it has {size:,} bytes, and the most is {max_bytes:,}; split it, or raise limits.file_bytes")
    return path.read_bytes()


def create(path: Path, data: bytes, advice: str) -> None:
    """Never overwrites. `advice` is for when the file exists."""
    _prepare(path)
    try:
        file = path.open("xb", buffering=0)
    except FileExistsError:
        raise FileFault(f"{quoted(path.name)} exists already, and is never overwritten; {advice}") from None
    try:
        with file:
            _write(file, data)
    except BaseException:
        path.unlink()
        raise


def replace(path: Path, data: bytes) -> None:
    """A reader sees the old content or the new, never a part."""
    _prepare(path)
    # Renaming over a file ignores its permissions.
    if path.exists() and not os.access(path, os.W_OK):
        raise FileFault("it is read-only")
    draft = path.with_name(f".studiolo-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb", buffering=0) as file:
            if path.exists():
                shutil.copymode(path, draft)
            _write(file, data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append(path: Path, addition: Callable[[FileIO], bytes]) -> None:
    """`addition` may look at what the file holds. No other append comes between that look and the write."""
    _prepare(path)
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = file.seek(0, os.SEEK_END)
        try:
            _write(file, addition(file))
        except OSError:
            try:
                file.truncate(size)
            except OSError as error:
                message = f"a part of what was appended may have been written: {error.strerror}"
                raise StepError(message, outcome_unknown=True) from None
            raise


def _write(file: FileIO, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    os.fsync(file.fileno())
