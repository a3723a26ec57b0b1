"""The index of a `knowledge` connection: a cache in SQLite, which each search first brings up to date."""

from __future__ import annotations

import glob
import os
import sqlite3
import stat
import time
from contextlib import closing, suppress
from hashlib import sha256
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory

from engine import StepContext, StepError, Value, cache_folder
from operations.file.errors import FileFault, naming
from operations.file.streams import in_time
from operations.knowledge.passages import passages_of
from operations.knowledge.words import matches_for, words_of

# Raise it when passages or words come out otherwise.
_VERSION = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS files (source TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, source TEXT, text TEXT, heading TEXT, page INTEGER);
    CREATE INDEX IF NOT EXISTS passages_by_source ON passages (source);
    CREATE VIRTUAL TABLE IF NOT EXISTS words
        USING fts5(text, tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'");
"""
_BEST = """
    SELECT id, source, text, -rank, heading, page FROM (SELECT rowid, rank FROM words(?) ORDER BY rank LIMIT ?) AS best
    JOIN passages ON id = best.rowid ORDER BY rank, source, id
"""
_MEMBERS = ("source", "text", "score", "heading", "page")
# A file that was changed just now could change again within the same tick of its clock.
_SETTLED_NANOSECONDS = 2_000_000_000
_COMMIT_SECONDS = 0.5


def _best(database: sqlite3.Connection, query: str, limit: int) -> list[list[Value]]:
    found: dict[int, list[Value]] = {}
    for place, match in enumerate(matches_for(query)):
        for id, source, text, score, *where in database.execute(_BEST, (match, limit)) if len(found) < limit else ():
            found.setdefault(id, [source, text, 0.0 if place else score, *where])
    return list(found.values())[:limit]


class Index:
    def __init__(self, folder: Path, patterns: list[str]) -> None:
        self._folder, self._patterns = folder, patterns
        home = cache_folder() / "knowledge"
        with suppress(OSError):
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(home, os.W_OK):
            # As in a container without a home. Each process then builds its own.
            self._temporary = TemporaryDirectory(prefix="studiolo-")
            home = Path(self._temporary.name)
        self._path = home / f"{sha256(ascii([_VERSION, folder, patterns]).encode()).hexdigest()[:24]}.db"

    def search(self, query: str, limit: int, step: StepContext) -> list[dict[str, Value]]:
        """Call this inside an effect."""
        was_damaged = False
        for _ in in_time(repeat(None), step):
            try:
                with closing(sqlite3.connect(self._path, timeout=1)) as database:
                    database.executescript(_TABLES)
                    self._update(database, step)
                    rows = _best(database, query, limit)
                return [{name: one for name, one in zip(_MEMBERS, row, strict=True) if one is not None} for row in rows]
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) and not was_damaged:
                    self._path.unlink(missing_ok=True)
                    was_damaged = True
                elif code != sqlite3.SQLITE_BUSY:
                    raise StepError(f"cannot use the search index {self._path}: {error}") from None
        raise AssertionError

    def _stamps(self) -> dict[str, str]:
        """By each file's path in the project. The stamp is empty for one that has not settled."""
        stamps, settled = {}, time.time_ns() - _SETTLED_NANOSECONDS
        for pattern in self._patterns:
            for source in map(os.path.normpath, glob.iglob(pattern, root_dir=self._folder, recursive=True)):
                try:
                    status = os.stat(os.path.join(self._folder, source))
                except OSError as error:
                    raise StepError(f'cannot read "{source}": {error.strerror}') from None
                if stat.S_ISREG(status.st_mode):
                    stamp = f"{status.st_ctime_ns} {status.st_mtime_ns} {status.st_size} {status.st_ino}"
                    stamps[source] = stamp if status.st_ctime_ns < settled else ""
        if not stamps:
            raise StepError(f"no file matches {' or '.join(self._patterns)} in {self._folder}", retryable=False)
        return stamps

    def _update(self, database: sqlite3.Connection, step: StepContext) -> None:
        stamps, indexed = self._stamps(), dict(database.execute("SELECT source, stamp FROM files"))
        changed = sorted(
            source for source in {*stamps, *indexed} if (stamps.get(source) or None) != indexed.get(source, 0)
        )
        folders, committed = step.project.folders if changed else [], time.monotonic()
        for done, source in enumerate(in_time(changed, step), 1):
            with naming(f'cannot read "{source}"'):
                if not source.isprintable():
                    raise FileFault("its name has a character that cannot be printed; rename it")
                database.execute(
                    "DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE source = ?)", [source]
                )
                for table in ("passages", "files"):
                    database.execute(f"DELETE FROM {table} WHERE source = ?", [source])
                if source in stamps:
                    self._add(database, source, folders, step)
                    database.execute("INSERT INTO files VALUES (?, ?)", (source, stamps[source]))
            # What is done survives a failure or a kill, and other processes get their turn.
            if time.monotonic() - committed > _COMMIT_SECONDS:
                database.commit()
                committed = time.monotonic()
                step.output.progress(done, len(changed))
        database.commit()

    def _add(self, database: sqlite3.Connection, source: str, folders: list[Path], step: StepContext) -> None:
        path = self._folder / source
        if not any(map(path.resolve().is_relative_to, folders)):
            raise FileFault('it is outside the project; add its folder to "folders"', kind="error")
        if refusal := step.refusal(path, changes=False):
            raise FileFault(refusal, kind="error")
        for text, headings, page in in_time(passages_of(path, step), step):
            row = (source, text, headings[-1] if headings else None, page)
            added = database.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", row)
            words = " ".join(words_of(" ".join([*headings, text])))
            database.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (added.lastrowid, words))
