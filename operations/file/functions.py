"""The file functions of scripts, on `folder` connections."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from posixpath import join
from typing import Any

from engine import ConnectionName, StepContext, StepError, Value, script_function, to_text
from operations.file import disk
from operations.file.connection import Folder
from operations.file.effects import FileEffect, change
from operations.file.errors import FileFault, quoted
from operations.file.listing import first_match, is_filter, matches, place_in
from operations.file.text import Existing, decode, encode

# The files that WriteFile has begun, as {connection: {name: true}}. As a global it is the same again on a replay.
_UNFLUSHED = "jitterbit.target.file.unflushed"
# This plus a connection's name is the global with the digest of the file that was last read through its wildcards.
_LAST_READ = "jitterbit.source.file.digest."
_BASE64_LINE = 64


def _folder(host: StepContext, connection: str, types: str = "folder") -> Folder:
    folder = host.connection(connection)
    if not isinstance(folder, Folder):
        raise StepError(f'this needs a connection of the type {types}, and "{connection}" is not one', retryable=False)
    return folder


def _is_http(host: StepContext, connection: str) -> bool:
    return hasattr(host.connection(connection), "base_url")


def _name(given: str, folder: Folder, connection: str) -> str:
    if not (name := given or folder.file):
        advice = f'give a name, or set "file" on the connection "{connection}"'
        raise StepError(f"no file is named; {advice}", retryable=False)
    return name


def _digest(content: str | bytes) -> str:
    return sha256(content.encode(errors="replace") if isinstance(content, str) else content).hexdigest()[:32]


def _read(host: StepContext, source: str, filter: str, convert: Callable[[bytes], Value], answer: Any) -> Value:
    folder = _folder(host, source)
    filter = _name(filter, folder, source)

    def perform() -> Value:
        return convert(disk.read_bytes(first_match(folder, filter, host), host.limits.file_bytes))

    request = {"read": join(folder.path, filter)}
    content = FileEffect(host, answer, "the file's text", "the text").run(request, perform, repeatable=True)
    if is_filter(filter) and filter == (folder.file or "*"):
        host.globals.set(_LAST_READ + source, _digest(content))
    return content


def _forget_read(host: StepContext, source: str) -> None:
    if host.globals.has(_LAST_READ + source):
        host.globals.set(_LAST_READ + source, None)


def _last_read(folder: Folder, filter: str, digest: str, host: StepContext) -> Path:
    """Finds the file by its digest, because one that has arrived since may come first by name."""
    for entry in matches(folder, filter, host):
        with suppress(FileFault):
            data = disk.read_bytes(entry, host.limits.file_bytes)
            if _digest(data) == digest or _digest(decode(data, folder.encoding)) == digest:
                return entry
    raise FileFault("the file that was read has changed or gone since; read it again first")


@script_function("ReadFile")
def read_file(host: StepContext, source: ConnectionName, filter: str = "") -> Value:
    """The text of the first file, by name, that matches. `*` and `?` are wildcards. No match is an error.

    On an `http` connection it gets the path, and sets `$jitterbit.source.http.status_code`, `.headers` and `.response`.

    ReadFile("<TAG>Sources/Inbox</TAG>", "*.txt")
    """
    if _is_http(host, source):
        from operations.file import over_http

        return over_http.get(source, filter, host)
    folder = _folder(host, source, "folder or http")
    return _read(host, source, filter, lambda data: decode(data, folder.encoding), str)


@script_function("Base64EncodeFile")
def base64_encode_file(host: StepContext, source: ConnectionName, filter: str = "") -> str:
    """The first file that matches, as `Base64Encode` would give it.

    Base64EncodeFile("<TAG>Sources/Inbox</TAG>", "hello.txt")
    """
    data = _read(host, source, filter, bytes, bytes | str)
    encoded = b64encode(data.encode() if isinstance(data, str) else data).decode()
    if to_text(host.globals.get("jitterbit.base64.encoded.string.no.wrap")).lower() in ("1", "true", "t"):
        return encoded
    return "\n".join(encoded[start : start + _BASE64_LINE] for start in range(0, len(encoded), _BASE64_LINE))


@script_function("WriteFile")
def write_file(host: StepContext, target: ConnectionName, content: Value, name: str = "") -> None:
    """Creates a file, and further calls add to it until it is flushed. A file that exists already is an error.

    Binary data is written as it is. On an `http` connection, each call posts its content to the path.

    WriteFile("<TAG>Targets/Outbox</TAG>", "done", "status.txt")
    """
    data = content if isinstance(content, bytes) else to_text(content)
    if _is_http(host, target):
        from operations.file import over_http

        over_http.post(target, name, data, host)
        return
    folder = _folder(host, target, "folder or http")
    name = _name(name, folder, target)
    if is_filter(name):
        raise StepError("WriteFile needs the name of one file, without * or ?", retryable=False)
    is_begun = name in _unflushed(host).get(target, ())

    def perform() -> None:
        path = place_in(folder, name, host, changes=True)
        if not is_begun:
            advice = "delete it first with DeleteFile, or replace it with a file step"
            disk.create(path, data if isinstance(data, bytes) else encode(data, folder.encoding), advice)
        elif isinstance(data, bytes):
            disk.append(path, lambda file: data)
        else:
            disk.append(path, lambda file: Existing(file, folder.encoding).continued(data))

    request = {"append" if is_begun else "create": join(folder.path, name), "content": data}
    change(host, request, perform, repeatable=False)
    if not is_begun:
        if not _unflushed(host):
            host.globals.set(_UNFLUSHED, {})
        host.globals.edit_member(_UNFLUSHED, target)[name] = True


def _unflushed(host: StepContext) -> dict[str, dict[str, bool]]:
    begun = host.globals.get(_UNFLUSHED)
    return begun if isinstance(begun, dict) else {}


@script_function("FlushFile")
def flush_file(host: StepContext, target: ConnectionName, name: str = "") -> None:
    """Ends a file that `WriteFile` has begun, so that no later call adds to it. Its content is on the disk already.

    FlushFile("<TAG>Targets/Outbox</TAG>", "status.txt")
    """
    if not _is_http(host, target):
        name = name or _folder(host, target, "folder or http").file
        if name in _unflushed(host).get(target, ()):
            del host.globals.edit_member(_UNFLUSHED, target)[name]


@script_function("FlushAllFiles")
def flush_all_files(host: StepContext, target: ConnectionName | None = None) -> None:
    """`FlushFile` for every file of one connection, or of all.

    FlushAllFiles()
    """
    for connection in [connection for connection in _unflushed(host) if target in (None, connection)]:
        del host.globals.edit(_UNFLUSHED)[connection]


def _list(host: StepContext, source: str, path: str, filter: str, *, folders: bool) -> Value:
    folder = _folder(host, source)
    filter = join(path, filter or ("" if folders else folder.file) or "*")

    def perform() -> list[str]:
        return [entry.name for entry in matches(folder, filter, host, folders=folders)]

    request = {"list": join(folder.path, filter), "folders": folders}
    return FileEffect(host, list, "a list of names", ["name"]).run(request, perform, repeatable=True)


@script_function("FileList")
def file_list(host: StepContext, source: ConnectionName, path: str = "", filter: str = "") -> Value:
    """The sorted names of the files that match, in the connection's folder or at a path inside it.

    FileList("<TAG>Sources/Inbox</TAG>", "", "*.txt")
    """
    return _list(host, source, path, filter, folders=False)


@script_function("DirList")
def dir_list(host: StepContext, source: ConnectionName, path: str = "", filter: str = "") -> Value:
    """The sorted names of the folders that match, in the connection's folder or at a path inside it.

    DirList("<TAG>Sources/Inbox</TAG>")
    """
    return _list(host, source, path, filter, folders=True)


def _require_removable(entries: list[Path], host: StepContext) -> None:
    for entry in entries:
        if reason := host.refusal(entry, changes=True):
            raise FileFault(f"{quoted(entry.name)} matches, but {reason}")


def _delete(host: StepContext, source: str, filter: str, *, many: bool) -> Value:
    folder = _folder(host, source)
    filter = _name(filter, folder, source)

    def perform() -> int:
        try:
            found = matches(folder, filter, host)
        except FileNotFoundError:
            if many:
                raise
            return 0
        if len(found) > 1 and not many:
            raise FileFault(f"{len(found):,} files match; use DeleteFiles to delete them all")
        _require_removable(found, host)
        for entry in found:
            entry.unlink()
        return len(found)

    _forget_read(host, source)
    # A second time it could delete files that have arrived since.
    request = {"delete": join(folder.path, filter)}
    return FileEffect(host, int, "the number of files", 1).run(request, perform, repeatable=host.idempotent)


@script_function("DeleteFile")
def delete_file(host: StepContext, source: ConnectionName, filter: str = "") -> Value:
    """Deletes the one file that matches and gives 1, or gives 0 if there is none. More than one match is an error.

    DeleteFile("<TAG>Targets/Outbox</TAG>", "status.txt")
    """
    return _delete(host, source, filter, many=False)


@script_function("DeleteFiles")
def delete_files(host: StepContext, source: ConnectionName, filter: str = "") -> Value:
    """Deletes every file that matches, and gives their number. A folder that does not exist is an error.

    DeleteFiles("<TAG>Sources/Inbox</TAG>", "*.tmp")
    """
    return _delete(host, source, filter, many=True)


@script_function("ArchiveFile")
def archive_file(host: StepContext, source: ConnectionName, target: ConnectionName, delete: bool = False) -> None:
    """Copies the first file that matches the source's `file`, and deletes the original if asked. It never overwrites.

    After `ReadFile` has used that `file`, it is the file that was read, whatever has arrived since.
    The copy keeps its name, unless the target's `file` is the name of one file.

    ArchiveFile("<TAG>Sources/Inbox</TAG>", "<TAG>Targets/Outbox</TAG>", true)
    """
    origin, archive = _folder(host, source), _folder(host, target)
    filter, name = origin.file or "*", "" if is_filter(archive.file) else archive.file
    digest = host.globals.get(_LAST_READ + source) if host.globals.has(_LAST_READ + source) else None

    def perform() -> None:
        original = _last_read(origin, filter, digest, host) if digest else first_match(origin, filter, host)
        _require_removable([original] if delete else [], host)
        data = disk.read_bytes(original, host.limits.file_bytes)
        disk.create(place_in(archive, name or original.name, host, changes=True), data, "move the earlier copy away")
        if delete:
            original.unlink()

    request = {"archive": join(origin.path, filter), "to": join(archive.path, name), "move": delete}
    change(host, request, perform, repeatable=False)
    if delete:
        _forget_read(host, source)
