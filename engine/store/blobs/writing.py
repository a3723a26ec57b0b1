"""Puts files and long lists into the store, without holding either whole."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import sha256
from inspect import signature
from pathlib import Path
from typing import Any, Self

from engine.data.batches import Batch, pack
from engine.data.stored import File, Records, Stored, plain_name, replace_stored, type_by_name
from engine.data.values import Value
from engine.errors import StepError, StoreError
from engine.limits import MEBIBYTE, Limits
from engine.store.blobs.reading import AS_IT_IS, ENCODED, BlobReader
from engine.store.codec import encode, has_tag, without_forms
from engine.store.database import Database
from engine.store.secrets.secrets import Secrets
from engine.store.tables.blobs import Draft, has_blob, keys_in

# A list stays in memory up to this many characters.
LIST_CHARS = 4 * MEBIBYTE
_PIECE_BYTES = MEBIBYTE
_BATCH_CHARS = 256 * 1024
_MOST_BATCH_RECORDS = 4000
# No form of a secret is longer.
_SECRET_BYTES = 32 * 1024
_NO_SECRETS = Secrets({})


class Blobs:
    """`target` gives the database to write to, and `run` is the number of the run that uses what is written."""

    def __init__(
        self, database: Database, target: Callable[[], Database], run: int | None, secrets: Secrets, limits: Limits
    ) -> None:
        self._databases = [database]
        self.reader = BlobReader(self._databases, secrets, limits.value_size)
        self._target, self._run, self._secrets, self._limits = target, run, secrets, limits

    def file(self, name: str, chunks: Iterable[bytes], type: str | None = None) -> File:
        """Keeps the bytes, and gives them as a value. By default the type follows from the name."""
        name, plain, stored, size = plain_name(name), sha256(), None, 0
        with self._drafting() as draft:
            for piece in self._pieces(chunks, f'the file "{name}"'):
                data = self._with_references(piece)
                if data is not piece:
                    # Other runs may have other secrets, so they must not take this content for theirs.
                    stored = stored or sha256(ENCODED + plain.digest())
                plain.update(piece)
                if stored:
                    stored.update(data)
                draft.add(len(piece), (AS_IT_IS if data is piece else ENCODED) + data)
                size += len(piece)
            key = (stored or plain).hexdigest()
            draft.finish(key, plain.hexdigest(), self._run)
        return File(name, type or type_by_name(name), size, plain.hexdigest(), key, self.reader)

    def file_from(self, given: Any) -> File:
        """From a `Path`, or another object whose `open("rb")` gives bytes. Raises ValueError."""
        name, kind = str(getattr(given, "name", "")), getattr(given, "type", None)
        try:
            if isinstance(given, Path):
                self._refuse_size(given.stat().st_size, f'the file "{name}"')
            with given.open("rb") if signature(given.open).parameters else given.open() as file:
                return self.file(
                    name, iter(partial(file.read, _PIECE_BYTES), b""), kind if isinstance(kind, str) else None
                )
        except (OSError, TypeError) as error:
            place = given if isinstance(given, Path) else name
            raise ValueError(f'cannot read the file "{place}": {getattr(error, "strerror", None) or error}') from None

    def records(self) -> RecordsWriter:
        return RecordsWriter(self)

    def adopted(self, value: Value) -> Value:
        """The data, with its files and lists copied into this store if they are from elsewhere."""

        def adopt(stored: Stored) -> Value:
            if stored.source is self.reader or has_blob(self._databases[0], stored.blob):
                return stored.read_from(self.reader)
            if isinstance(stored, File):
                return self.file(stored.name, stored.chunks(), stored.type)
            with self.records() as writer:
                for batch in stored.batches():  # type: ignore[attr-defined]
                    writer.add(self.adopted(list(batch.items)))
                return writer.finish()

        return replace_stored(value, adopt)

    @contextmanager
    def _drafting(self) -> Iterator[Draft]:
        database = self._target()
        if database not in self._databases:
            self._databases.append(database)
        draft = Draft(database)
        try:
            yield draft
        except BaseException:
            with suppress(StoreError):
                draft.discard()
            raise

    def _pieces(self, chunks: Iterable[bytes], what: str) -> Iterator[bytes]:
        """Of one size, so that equal bytes are stored alike however they arrive. None ends inside a secret."""
        held, size = bytearray(), 0
        for chunk in chunks:
            self._refuse_size(size := size + len(chunk), what)
            held += chunk
            while len(held) >= _PIECE_BYTES + _SECRET_BYTES:
                end = _PIECE_BYTES
                if self._secrets.values:
                    near = held[end - _SECRET_BYTES : end + _SECRET_BYTES].decode("latin-1")
                    end -= _SECRET_BYTES - len(self._secrets.without_tokens().cut(near, _SECRET_BYTES))
                yield bytes(held[:end])
                del held[:end]
        if held:
            yield bytes(held)

    def _with_references(self, piece: bytes) -> bytes:
        """The very same bytes, unless a secret is in them."""
        if not self._secrets.may_occur_in_bytes(piece):
            return piece
        encoded = encode(piece, self._secrets, sealed=True)
        return encoded if encoded != encode(piece, _NO_SECRETS) else piece

    def _refuse_size(self, size: int, what: str) -> None:
        if size > self._limits.stream_bytes:
            message = f"{what} is larger than {self._limits.stream_bytes:,} bytes (limits.stream_bytes)"
            raise StepError(message, retryable=False, kind="limit")


class RecordsWriter:
    """For a `with` block. What it is given becomes a plain list, or `Records` once that is too large for memory."""

    def __init__(self, blobs: Blobs) -> None:
        # How many records make a batch of a good size, judging by those so far.
        self.batch_length = 16
        self._blobs = blobs
        self._drafting = blobs._drafting()
        self._small: list[Batch] | None = []
        self._waiting: list[Value] = []
        self._digest, self._size, self._holds = sha256(b"records"), 0, set[str]()

    def __enter__(self) -> Self:
        self._draft = self._drafting.__enter__()
        self._pieces: list[tuple[int, bytes]] = []
        return self

    def __exit__(self, *exception: Value) -> None:
        self._drafting.__exit__(*exception)

    def append(self, record: Value) -> None:
        self._waiting.append(record)
        if len(self._waiting) >= self.batch_length:
            self._flush()

    def add(self, records: Batch | Sequence[Value]) -> None:
        """Adds a whole batch, which is much quicker than one record at a time."""
        self._flush()
        batch = records if isinstance(records, Batch) else Batch.of_items(records)
        if not batch.length:
            return
        data = self._encoded(batch)
        self._blobs._refuse_size(self._size + len(data), "the list")
        self._size += len(data)
        self.batch_length = max(min(batch.length * _BATCH_CHARS // len(data), _MOST_BATCH_RECORDS), 1)
        self._pieces.append((batch.length, data))
        if self._small is not None and self._size <= LIST_CHARS:
            self._small.append(batch)
            return
        for length, piece in self._pieces:
            self._draft.add(length, zlib.compress(piece, 1))
        self._small, self._pieces = None, []

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self.add(waiting)

    def _encoded(self, batch: Batch) -> bytes:
        secrets = self._blobs._secrets
        named = data = encode(pack(batch), _NO_SECRETS)
        if secrets.occur_in_json(data):
            # Whether a short text is a secret depends on its member, so each value is kept under its name.
            by_name = pack(batch, by_name=True)
            if (referring := encode(by_name, secrets)) != encode(by_name, _NO_SECRETS):
                named, data = without_forms(referring), encode(by_name, secrets, sealed=True)
        # The key reaches requests, so like them it stays the same when a secret changes.
        self._digest.update(named)
        if has_tag(data):
            self._holds |= keys_in(data)
        return data

    def finish(self) -> list[Value] | Records:
        self._flush()
        if self._small is not None:
            return [item for batch in self._small for item in batch.items]
        key, blobs = self._digest.hexdigest(), self._blobs
        self._draft.finish(key, None, blobs._run)
        return Records(self._draft.length, self._size, key, sorted(self._holds), blobs.reader)
