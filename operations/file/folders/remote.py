"""What the folders on servers share: kept connections, time limits, and writes that appear whole."""

from __future__ import annotations

import posixpath
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from hashlib import sha256
from itertools import chain
from tempfile import TemporaryFile
from time import monotonic

from engine import StepContext, StepError
from operations.file.errors import FileFault
from operations.file.folders.base import Addition, Entry, Exists, Folder, Session
from operations.file.streams import CHUNK_BYTES, Content

_MOST_IDLE = 4
_LOCKS = [threading.RLock() for _ in range(64)]


class Lost(Exception):
    """The server cannot be reached, or the connection has broken."""


class Silent(Lost):
    """The server has not answered within the seconds that `Client.ready` was given."""


class Refused(FileFault):
    """The connection's settings are wrong, or the server does not take them. No file is to blame."""

    def __init__(self, message: str) -> None:
        super().__init__(message, kind="connection")


class Client(ABC):
    """One connection, for one thread at a time. Paths are the server's own.

    Its methods are called inside `translating`, which turns the library's errors into Lost, FileFault or OSError.
    """

    @abstractmethod
    def translating(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def ready(self, seconds: float) -> None:
        """Connects unless it still is. `seconds` is the silence to bear from now on."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry] | None: ...

    @abstractmethod
    def entry(self, path: str) -> Entry | None: ...

    @abstractmethod
    def download(self, path: str) -> Iterator[bytes]:
        """A generator, which is closed if it is not read to its end."""

    @abstractmethod
    def upload(self, path: str, chunks: Iterable[bytes]) -> None: ...

    @abstractmethod
    def rename(self, path: str, to: str, *, replaces: bool) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    # If false, nothing of an upload is seen before its end, so it needs no draft.
    shows_uploads = True

    def make_folder(self, path: str) -> None:  # noqa: B027
        """Its parent exists."""

    def is_copy_of(self, path: str, original: str) -> bool:
        """Whether a move has made this copy, and was stopped before it had removed the original."""
        return False


class RemoteFolder(Folder):
    def __init__(self, path: str, file: str, encoding: str, server: str, seconds: float, make: Callable[[], Client]):
        super().__init__(path, file, encoding)
        self.server, self.silence_seconds = server, seconds
        self._make = make
        self._idle: list[Client] = []

    @contextmanager
    def session(self, step: StepContext) -> Iterator[Session]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._make()
        session, is_sound = _Session(self, client, step), False
        try:
            session.call(client.ready, session.silence_seconds)
            yield session
            is_sound = True
        except Lost as lost:
            raise session.failure(lost) from None
        finally:
            if is_sound and len(self._idle) < _MOST_IDLE:
                self._idle.append(client)
            else:
                client.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Session(Session):
    def __init__(self, folder: RemoteFolder, client: Client, step: StepContext) -> None:
        self.path, self._folder, self._client, self._step = folder.path, folder, client, step
        self._deadline = monotonic() + step.seconds_left()
        self.silence_seconds = max(min(folder.silence_seconds, step.seconds_left()), 0.01)
        # A write that must not be made twice is being put in place.
        self._is_committing = False

    def call(self, act: Callable[..., object], *arguments: object, **options: object) -> object:
        with self._client.translating():
            return act(*arguments, **options)

    def failure(self, lost: Lost) -> StepError:
        is_late, is_silent = monotonic() >= self._deadline, isinstance(lost, Silent)
        silence = f'it was silent for {self.silence_seconds:g} s (the connection\'s "timeout")'
        cause = self._step.waits.timed_out() if is_late else silence if is_silent else str(lost)
        if self._is_committing:
            cause += "; the file was being put in place, so the outcome is unknown"
        return StepError(
            f"the server {self._folder.server}: {cause}",
            outcome_unknown=self._is_committing,
            kind="timeout" if is_late or is_silent else "connection",
        )

    def _place(self, name: str) -> str:
        if not name.strip():
            raise FileFault("the path is empty")
        if re.search("[\0-\x1f\ud800-\udfff]", name + self.path):
            raise FileFault("the path has a line break or a control character")
        root = posixpath.normpath(self.path or ".")
        path = posixpath.normpath(posixpath.join(root, name.replace("\\", "/")))
        inside = path if root == "." else posixpath.relpath(f"/x/{path}", f"/x/{root}")
        if inside.partition("/")[0] in ("..", "") or posixpath.isabs(path) != posixpath.isabs(root):
            raise FileFault("it is outside the connection's folder")
        return path

    def _in_time(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._step.check_stop()
            if monotonic() >= self._deadline:
                raise Lost("timed out")
            yield chunk

    def entries(self, folder: str) -> list[Entry] | None:
        with self._client.translating():
            found = self._client.entries(self._place(folder))
        # A server's names come from outside, and must not become paths.
        return found and [one for one in found if one.name.strip(".") and not re.search(r"[/\\\0-\x1f]", one.name)]

    def entry(self, name: str) -> Entry | None:
        with self._client.translating():
            return self._client.entry(self._place(name))

    def _file(self, name: str) -> Entry | None:
        if (entry := self.entry(name)) and entry.is_folder:
            raise FileFault("it is a folder")
        return entry

    @contextmanager
    def read(self, name: str) -> Iterator[Content]:
        if not (entry := self._file(name)):
            raise self.missing(name)
        with closing(self._download(self._place(name), entry.size)) as chunks:  # type: ignore[type-var]
            yield Content(name, entry.size, chunks)

    def _download(self, path: str, size: int) -> Iterator[bytes]:
        got = 0
        with self._client.translating(), closing(self._client.download(path)) as chunks:  # type: ignore[type-var]
            for chunk in self._in_time(chunks):
                got += len(chunk)
                yield chunk
        if got != size:
            raise Lost(f"it sent {got:,} bytes of a file of {size:,}; the download was cut, or the file has changed")

    def write(self, name: str, chunks: Iterable[bytes], *, if_exists: str | None = None) -> None:
        self._write(name, chunks, if_exists, is_repeatable=if_exists is None)

    def _write(self, name: str, chunks: Iterable[bytes], if_exists: str | None, *, is_repeatable: bool) -> None:
        path, client = self._place(name), self._client
        with self._lock_for(path):
            if (exists := self._file(name) is not None) and if_exists:
                raise Exists(name, if_exists)
            self._make_folders(posixpath.dirname(path))
            sent = _Sent(self._in_time(chunks))
            try:
                if client.shows_uploads:
                    self._write_through_draft(path, sent, replaces=exists, is_repeatable=is_repeatable)
                else:
                    self.call(client.upload, path, sent)
            except Lost:
                self._is_committing |= sent.has_ended and not (client.shows_uploads or is_repeatable)
                raise
            finally:
                sent.raise_own_failure()

    def _write_through_draft(self, path: str, sent: _Sent, *, replaces: bool, is_repeatable: bool) -> None:
        # The name is the same for each attempt of a run, so that the next one replaces what a lost one has left.
        mark = sha256(f"{self._step.globals.get('jitterbit.operation.instance_guid')} {path}".encode()).hexdigest()
        draft, client = posixpath.join(posixpath.dirname(path), f".studiolo-{mark[:12]}.tmp"), self._client
        try:
            self.call(client.upload, draft, sent)
            with client.translating():
                arrived = client.entry(draft)
            if not arrived or arrived.size != sent.size:
                raise Lost(f"it has kept {arrived.size if arrived else 0:,} of {sent.size:,} bytes")
            self._is_committing = not is_repeatable
            self.call(client.rename, draft, path, replaces=replaces)
            self._is_committing = False
        except BaseException:
            client.close()
            with suppress(Lost, OSError, FileFault, StepError):
                self.call(client.ready, min(self._folder.silence_seconds, 2))
                self.call(client.delete, draft)
            raise

    def _make_folders(self, path: str) -> None:
        if not self._client.shows_uploads or path in ("", "/", "."):
            return
        with self._client.translating():
            if self._client.entry(path):
                return
        self._make_folders(posixpath.dirname(path))
        # Another run may make it at the same moment. If it is still missing, the write says so.
        with suppress(OSError, FileFault):
            self.call(self._client.make_folder, path)

    def _lock_for(self, path: str) -> AbstractContextManager[object]:
        return _LOCKS[hash((self._folder.server, path)) % len(_LOCKS)]

    def append(self, name: str, addition: Addition) -> None:
        """A server cannot take an append back, so the whole file is written anew."""
        with self._lock_for(self._place(name)), TemporaryFile() as before:
            if self._file(name):
                with self.read(name) as content:
                    before.writelines(content.chunks)
            added = addition(before)
            before.seek(0)
            self._write(name, chain(iter(partial(before.read, CHUNK_BYTES), b""), added), None, is_repeatable=False)

    def move(self, name: str, to: str, *, if_exists: str | None) -> None:
        source, target, client = self._place(name), self._place(to), self._client
        original, existing = self._file(name), self.entry(to)
        if existing and existing.is_folder:
            raise FileFault('"to" is a folder; add the name of the file')
        if not (original or existing):
            raise self.missing(name)
        if not original or source == target:
            return
        if existing and self.call(client.is_copy_of, target, source):
            self.call(client.delete, source)
            return
        if existing and if_exists:
            raise Exists(to, if_exists)
        self._make_folders(posixpath.dirname(target))
        self.call(client.rename, source, target, replaces=existing is not None)

    def delete(self, name: str) -> None:
        if self._file(name):
            self.call(self._client.delete, self._place(name))


class _Sent:
    """What an upload takes. A failure to make a chunk is kept, or it would pass for one of the connection."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.size, self.has_ended = 0, False
        self._chunks = chunks
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[bytes]:
        while True:
            try:
                chunk = next(self._chunks, None)
            except BaseException as failure:
                self._failure = failure
                raise
            if chunk is None:
                self.has_ended = True
                return
            self.size += len(chunk)
            yield chunk

    def raise_own_failure(self) -> None:
        if self._failure:
            raise self._failure
