"""Which commit of git a project's files are from, and whether they differ from it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from engine.project.source.git_objects import Objects

_UNREADABLE = (OSError, ValueError, LookupError, RecursionError)
_FOLDER_MODE = b"40000"
_MOST_LINKS = 5


def version_of(root: Path, texts: Mapping[Path, str], programs: list[Path], operations: Path | None) -> str | None:
    """As in `runs.version`. `texts` are the files as they were loaded, and `programs` are run from the disk."""
    try:
        own, common = _git_folders(root)
        commit = _head(own, common)
    except _UNREADABLE:
        return None
    try:
        tree = _Tree(root, Objects(common / "objects"), commit)
        # A server's command may be an installed program, which is not the project's.
        own_code = [path for path in programs if path.is_file() and (path.suffix == ".py" or tree.name_of(path))]
        texts = {path: _as_loaded(path.read_bytes()) for path in own_code if not tree.has(path)} | dict(texts)
        is_same = all(tree.text(path) == text for path, text in texts.items())
        # Removing a file of operations changes the project too.
        is_same = is_same and (operations is None or all(map(Path.exists, tree.yaml_files(operations))))
    except _UNREADABLE:
        return f"{commit.hex()}?"
    return commit.hex() if is_same else f"{commit.hex()}+"


def _git_folders(root: Path) -> tuple[Path, Path]:
    """The folder with this worktree's HEAD, and the one that all worktrees share."""
    own = root / ".git"
    if own.is_file():
        own = root / os.fsdecode(own.read_bytes()).removeprefix("gitdir:").strip()
    shared = own / "commondir"
    return own, own / os.fsdecode(shared.read_bytes()).strip() if shared.exists() else own


def _head(own: Path, common: Path) -> bytes:
    """Raises LookupError before the first commit."""
    target = (own / "HEAD").read_bytes().strip()
    for _ in range(_MOST_LINKS):
        if not target.startswith(b"ref:"):
            break
        name = target.removeprefix(b"ref:").strip()
        if (loose := common / os.fsdecode(name)).is_file():
            target = loose.read_bytes().strip()
        else:
            packed = (common / "packed-refs").read_bytes()
            target = packed[: packed.index(b" %s\n" % name)].rpartition(b"\n")[2]
    if len(target) not in (40, 64):
        raise LookupError(target)
    return bytes.fromhex(target.decode())


def _as_loaded(data: bytes) -> str:
    """Line ends do not count, because git may convert them."""
    return data.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n")


class _Tree:
    def __init__(self, root: Path, objects: Objects, commit: bytes) -> None:
        self._objects = objects
        self._name_bytes = len(commit)
        top = objects.read(commit).split(maxsplit=2)[1]
        self._folders = {root: self._members(bytes.fromhex(top.decode()))}

    def text(self, path: Path) -> str | None:
        """None if the commit does not have the file."""
        # A file is mostly where its name says, and following links is slow.
        name = self.name_of(path) or self.name_of(path.resolve())
        return None if name is None else _as_loaded(self._objects.read(name))

    def has(self, path: Path) -> bool:
        """Whether the commit has exactly these bytes. For a large file, that is much quicker than comparing texts."""
        data = path.read_bytes()
        digest = hashlib.new("sha1" if self._name_bytes == 20 else "sha256", b"blob %d\0" % len(data))
        digest.update(data)
        return digest.digest() == self.name_of(path)

    def name_of(self, file: Path) -> bytes | None:
        mode, name = self._folder(file.parent).get(file.name, (b"", None))
        return name if mode.startswith(b"100") else None

    def yaml_files(self, folder: Path) -> Iterator[Path]:
        for name, (mode, _) in self._folder(folder).items():
            if name[0] in "_.":
                continue
            if mode == _FOLDER_MODE:
                yield from self.yaml_files(folder / name)
            elif name.lower().endswith((".yaml", ".yml")):
                yield folder / name

    def _folder(self, path: Path) -> dict[str, tuple[bytes, bytes]]:
        if path not in self._folders:
            above = self._folder(path.parent) if path != path.parent else {}
            mode, name = above.get(path.name, (b"", b""))
            self._folders[path] = self._members(name) if mode == _FOLDER_MODE else {}
        return self._folders[path]

    def _members(self, tree: bytes) -> dict[str, tuple[bytes, bytes]]:
        """The mode and the object's name of each."""
        data, members, at = self._objects.read(tree), {}, 0
        while at < len(data):
            end = data.index(b"\0", at)
            mode, _, name = data[at:end].partition(b" ")
            at = end + 1 + self._name_bytes
            members[os.fsdecode(name)] = (mode, data[end + 1 : at])
        return members
