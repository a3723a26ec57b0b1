"""Writes a copy of the store that only its owner can read. The file gets its name only when it is complete."""

from __future__ import annotations

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from engine.errors import UsageError, writing
from engine.store.database import Database


def write_backup(database: Database, file: Path) -> None:
    _require_free(file)
    with writing(file):
        with TemporaryDirectory(prefix=".studiolo-backup-", dir=file.parent) as folder:
            draft = Path(folder, "draft").absolute()
            draft.touch(0o600)
            database.copy_to(draft)
            _sync(draft)
            _require_free(file)
            draft.rename(file)
        _sync(file.parent)


def _require_free(file: Path) -> None:
    if os.path.lexists(file):
        raise UsageError(f"{file} exists already, and a backup overwrites nothing; name a new file")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
