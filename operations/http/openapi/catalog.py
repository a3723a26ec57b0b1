"""A document's operations, with a cache on disk so that a large document is parsed once and not for each run."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from engine import cache_folder, suggest, tool_name
from operations.http.openapi.operations import ApiOperation, Document, Listed, address_of
from operations.http.openapi.source import Broken, Flaw, Source, digest_of, read_bytes

# A smaller document is parsed about as quickly as the cache is read.
_CACHED_FROM_BYTES = 100_000


class Catalog:
    """Raises Broken."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name
        data = read_bytes(folder, name)
        self._cache = _Cache(folder / name, data) if len(data) >= _CACHED_FROM_BYTES else None
        # The document's files that have been used.
        self.files = {name}
        index = self._cached("", lambda: {"server": self._document.server, "listed": self._document.listed})
        self.server: str = index["server"]
        self.listed: list[Listed] = index["listed"]

    @cached_property
    def _source(self) -> Source:
        return Source(self._folder, self._name)

    @cached_property
    def _document(self) -> Document:
        return Document(self._source)

    def _cached(self, key: str, make: Any) -> Any:
        entry = self._cache and self._cache.read(key)
        if not entry or any(self._digest(name) != digest for name, digest in entry["files"].items()):
            entry = {"value": make()}
            entry["files"] = {name: digest for name, digest in self._source.digests.items() if name != self._name}
            if self._cache:
                self._cache.write(key, entry)
        self.files.update(entry["files"])
        return entry["value"]

    def _digest(self, name: str) -> str:
        try:
            return digest_of(read_bytes(self._folder, name))
        except Broken:
            return ""

    def find(self, written: str) -> str:
        """The listed name for an operation's id, or for its method and path. Raises ValueError."""
        method, _, path = written.strip().partition(" ")
        for one in self.listed:
            if written == one["name"] or (one["method"], one["path"]) == (method.upper(), path.strip()):
                return one["name"]
        known = [address_of(one) if path.lstrip().startswith("/") else one["name"] for one in self.listed]
        advice = suggest(written, known) or f"; `studiolo api {self._name}` lists them"
        raise ValueError(f'{self._name} has no operation "{written}"' + advice)

    def operation(self, written: str) -> ApiOperation:
        """Raises ValueError."""
        name = self.find(written)
        try:
            return self._cached(name, lambda: self._document.operation(name))  # type: ignore[no-any-return]
        except Flaw as flaw:
            raise ValueError(f'the operation "{name}" cannot be used: {flaw}') from None

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """The names of the operations whose id, tool name, or method and path fit a pattern. Raises ValueError."""
        spellings = {one["name"]: (one["name"], tool_name(one["name"]), address_of(one)) for one in self.listed}
        chosen = set[str]()
        for pattern in patterns:
            fitting = {name for name, own in spellings.items() if any(fnmatchcase(one, pattern) for one in own)}
            chosen |= fitting or {self.find(pattern)}
        return [name for name in spellings if name in chosen]

    def with_problems(self) -> list[Listed]:
        """The list, in which an operation that cannot be used has its `problem`."""

        def judged(listed: Listed) -> Listed:
            try:
                self._document.operation(listed["name"])
            except Flaw as flaw:
                return listed | {"problem": str(flaw)}
            return listed

        return self._cached(" problems", lambda: [judged(one) for one in self.listed])  # type: ignore[no-any-return]


class _Cache:
    """One folder for each document's path, which holds only its latest content. Failing to use it is no error."""

    def __init__(self, path: Path, data: bytes) -> None:
        # Other code may read the document otherwise, so its own files are part of the key.
        code = sorted((one.name, one.stat().st_mtime_ns) for one in Path(__file__).parent.glob("*.py"))
        home = cache_folder() / "openapi" / digest_of(os.fsencode(path.resolve()))[:24]
        self._folder = home / digest_of(f"{digest_of(data)} {path.name} {code}".encode())[:24]

    def _file(self, key: str) -> Path:
        return self._folder / f"{digest_of(ascii(key).encode())[:24]}.json"

    def read(self, key: str) -> Any:
        with suppress(OSError, ValueError):
            return json.loads(self._file(key).read_bytes())
        return None

    def write(self, key: str, entry: Any) -> None:
        with suppress(OSError):
            if not self._folder.exists():
                shutil.rmtree(self._folder.parent, ignore_errors=True)
                self._folder.mkdir(parents=True, mode=0o700, exist_ok=True)
            draft = self._file(key).with_suffix(f".{os.urandom(4).hex()}")
            draft.write_text(json.dumps(entry))
            draft.replace(self._file(key))
