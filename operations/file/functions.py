"""The file functions of scripts, on `folder`, `sftp`, `ftp` and `s3` connections."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from posixpath import basename, join
from typing import Any

from engine import ConnectionName, File, StepContext, StepError, Value, script_function, to_text
from operations.file.effects import FileEffect, change
from operations.file.errors import FileFault
from operations.file.folders.base import Folder, Session, is_filter
from operations.file.streams import bounded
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


def _whole(session: Session, name: str, host: StepContext) -> bytes:
    with session.read(name) as content:
        return b"".join(bounded(content, "file_bytes", host).chunks)


def _read(host: StepContext, source: str, filter: str, convert: Callable[[bytes], Value], answer: Any) -> Value:
    folder = _folder(host, source)
    filter = _name(filter, folder, source)

    def perform() -> Value:
        with folder.session(host) as session:
            return convert(_whole(session, session.first_match(filter), host))

    request = {"read": join(folder.path, filter)}
    content = FileEffect(host, answer, "the file's text", "the text").run(request, perform, repeatable=True)
    if is_filter(filter) and filter == (folder.file or "*"):
        host.globals.set(_LAST_READ + source, _digest(content))
    return content


def _forget_read(host: StepContext, source: str) -> None:
    if host.globals.has(_LAST_READ + source):
        host.globals.set(_LAST_READ + source, None)


def _last_read(folder: Folder, session: Session, filter: str, digest: str, host: StepContext) -> str:
    """Finds the file by its digest, because one that has arrived since may come first by name."""
    for entry in session.matches(filter):
        with suppress(FileFault):
            data = _whole(session, entry.name, host)
            if _digest(data) == digest or _digest(decode(data, folder.encoding)) == digest:
                return entry.name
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
    """Creates a file, and further calls add to it until it is flushed.

    A file that exists already is an error, unless the connection has `overwrite` or `append`.
    Binary data and a file are written as they are. On an `http` connection, each call posts its content to the path.

    WriteFile("<TAG>Targets/Outbox</TAG>", "done", "status.txt")
    """
    data = content if isinstance(content, bytes | File) else to_text(content)
    if _is_http(host, target):
        from operations.file import over_http

        over_http.post(target, name, data, host)
        return
    folder = _folder(host, target, "folder or http")
    name = _name(name, folder, target)
    if is_filter(name):
        raise StepError("WriteFile needs the name of one file, without * or ?", retryable=False)
    settings = host.project.connection(target)
    is_begun = settings.append or name in _unflushed(host).get(target, ())
    advice = None if settings.overwrite else 'delete it first with DeleteFile, or give the connection "overwrite: true"'

    def perform() -> None:
        with folder.session(host) as session:
            if is_begun and isinstance(data, str):
                session.append(name, lambda file: [Existing(file, folder.encoding).continued(data)])
                return
            chunks = (
                data.chunks()
                if isinstance(data, File)
                else [encode(data, folder.encoding) if isinstance(data, str) else data]
            )
            if is_begun:
                session.append(name, lambda file: chunks)
            else:
                session.write(name, chunks, if_exists=advice)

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
        with folder.session(host) as session:
            return [basename(entry.name) for entry in session.matches(filter, folders=folders)]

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


def _delete(host: StepContext, source: str, filter: str, *, many: bool) -> Value:
    folder = _folder(host, source)
    filter = _name(filter, folder, source)

    def perform() -> int:
        with folder.session(host) as session:
            try:
                found = [entry.name for entry in session.matches(filter)]
            except FileNotFoundError:
                if many:
                    raise
                return 0
            if len(found) > 1 and not many:
                raise FileFault(f"{len(found):,} files match; use DeleteFiles to delete them all")
            for act in (session.refuse_change, session.delete):
                for name in found:
                    act(name)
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
    """Copies the first file that matches the source's `file`, and deletes the original if asked.

    After `ReadFile` has used that `file`, it is the file that was read, whatever has arrived since.
    The copy keeps its name, unless the target's `file` is the name of one file. It replaces none, unless the target
    has `overwrite`.

    ArchiveFile("<TAG>Sources/Inbox</TAG>", "<TAG>Targets/Outbox</TAG>", true)
    """
    origin, archive = _folder(host, source), _folder(host, target)
    filter, name = origin.file or "*", "" if is_filter(archive.file) else archive.file
    advice = None if host.project.connection(target).overwrite else "move the earlier copy away"
    digest = host.globals.get(_LAST_READ + source) if host.globals.has(_LAST_READ + source) else None

    def perform() -> None:
        with origin.session(host) as reading:
            original = _last_read(origin, reading, filter, digest, host) if digest else reading.first_match(filter)
            if delete:
                reading.refuse_change(original)
            with reading.read(original) as content, archive.session(host) as writing:
                chunks = bounded(content, "stream_bytes", host).chunks
                writing.write(name or basename(original), chunks, if_exists=advice)
            if delete:
                reading.delete(original)

    request = {"archive": join(origin.path, filter), "to": join(archive.path, name), "move": delete}
    change(host, request, perform, repeatable=False)
    if delete:
        _forget_read(host, source)
