"""The two values that live in the store: a file, and a list of records that is too long for memory.

A run holds only a reference to either, and reads it piece by piece. Neither ever changes.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, BinaryIO, Protocol, Self, TypeAlias, overload

from engine.errors import StepError

# That of batches.py, which holds values and so cannot be imported from here.
Batch: TypeAlias = Any

UNKNOWN_TYPE = "application/octet-stream"
_SHOWN_RECORDS = 3
_KEPT_BATCHES = 4
# Set by the first stored value. Until then, nothing need search data for one.
_in_use = False


class Source(Protocol):
    """Where a stored value is read from. Each method gives the first position of the piece, and the one after it."""

    # The size of the largest value that may be read whole.
    most_whole: int

    def read_bytes(self, blob: str, position: int) -> tuple[int, int, bytes]: ...

    def read_batch(self, blob: str, position: int) -> tuple[int, int, Batch]: ...

    def masked(self, mask: Callable[[Any], Any]) -> Source:
        """The same, for what is safe to show."""


class Stored:
    """`blob` is the key of its content, and `size` the bytes of a file or the characters of a list."""

    description: str
    blob: str
    size: int

    def __init__(self, blob: str, size: int, source: Source) -> None:
        global _in_use
        _in_use = True
        self.blob, self.size, self.source = blob, size, source

    def read_from(self, source: Source) -> Self:
        other = object.__new__(type(self))
        other.__dict__ = self.__dict__ | {"source": source, "_batches": []}
        return other

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _require_small(self, what: str, advice: str) -> None:
        if self.size > (most := self.source.most_whole):
            message = f"{what} is needed whole here, and is larger than {most:,} (limits.value_size); {advice}"
            raise StepError(message, retryable=False, kind="limit")


class File(Stored):
    """A file as a value. Its bytes come from `open` or `chunks`."""

    description = "a file"

    def __init__(self, name: str, type: str, size: int, sha256: str, blob: str, source: Source) -> None:
        super().__init__(blob, size, source)
        self.name, self.type, self.sha256 = name, type, sha256

    @property
    def members(self) -> dict[str, Any]:
        """What templates and scripts can read, and what JSON shows."""
        return {"name": self.name, "type": self.type, "size": self.size, "sha256": self.sha256}

    @property
    def is_exact(self) -> bool:
        """Whether it holds no secret, so that it has its `size` for every reader."""
        return self.blob == self.sha256

    def chunks(self) -> Iterator[bytes]:
        position = 0
        while position < self.size:
            _, position, data = self.source.read_bytes(self.blob, position)
            yield data

    def open(self, mode: str = "rb") -> BinaryIO:
        """For reading, and it can seek."""
        if mode != "rb":
            raise ValueError('a file opens only as "rb"; for text, write io.TextIOWrapper(file.open(), "utf-8")')
        return io.BufferedReader(_Reader(self), 1 << 16)

    def whole(self) -> bytes:
        """Raises StepError if it is larger than `limits.value_size`."""
        self._require_small(f'the file "{self.name}" of {self.size:,} bytes', "write or upload it, or raise that limit")
        return b"".join(self.chunks())

    def is_not_text(self) -> StepError:
        advice = 'read its content with a file step\'s "parse", or use its name, as in doc.name'
        return StepError(f'the file "{self.name}" is not text; {advice}', retryable=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.members == other.members

    def __hash__(self) -> int:
        return hash(self.sha256)

    def __repr__(self) -> str:
        return f"<file {self.name}, {self.size:,} bytes>"


class _Reader(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self.name = file.name
        self._file, self._position = file, 0
        self._piece = (0, 0, b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size)[whence]
        if position < 0:
            raise OSError("the position is before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        while self._position < self._file.size:
            if not self._piece[0] <= self._position < self._piece[1]:
                self._piece = self._file.source.read_bytes(self._file.blob, self._position)
            first, end, data = self._piece
            part = data[self._position - first : self._position - first + len(buffer)]
            # A piece whose secrets are masked is shorter than it was.
            self._position = self._position + len(part) if part else end
            if part:
                buffer[: len(part)] = part
                return len(part)
        return 0


class Records(Stored, Sequence[Any]):
    """A list that is read in batches. `holds` are the blobs of the files in it."""

    description = "a list"

    def __init__(self, length: int, size: int, blob: str, holds: Sequence[str], source: Source) -> None:
        super().__init__(blob, size, source)
        self.holds = holds
        self._length = length
        self._batches: list[tuple[int, int, Batch]] = []

    def batches(self) -> Iterator[Batch]:
        position = 0
        while position < self._length:
            _, position, batch = self.source.read_batch(self.blob, position)
            yield batch

    def whole(self) -> list[Any]:
        """Raises StepError if it is larger than `limits.value_size`."""
        self._require_small(f"a list of {self._length:,} records", 'go through it with for_each and "batch"')
        return list(self)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(batch.items for batch in self.batches())

    @overload
    def __getitem__(self, index: int) -> Any: ...

    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(self._length)[index]]
        index = range(self._length)[index]
        for first, end, batch in self._batches:
            if first <= index < end:
                return batch.items[index - first]
        first, _, batch = found = self.source.read_batch(self.blob, index)
        # Replaced and not changed, because other threads may be going through it.
        self._batches = [found, *self._batches[: _KEPT_BATCHES - 1]]
        return batch.items[index - first]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Records) and other.blob == self.blob:
            return True
        is_list = isinstance(other, list | Records) and len(other) == self._length
        return is_list and all(one == two for one, two in zip(self, other, strict=True))  # type: ignore[call-overload]

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return f"<{self._length:,} records>"


def no_member_of_file(name: str) -> str:
    return f'a file has no member "{name}"; it has name, type, size and sha256, and "parse" reads its content'


def whole(value: Any, *, deep: bool = False) -> Any:
    """A list in place of `Records`, and with `deep` also of those inside. Raises StepError if one is too large."""
    if deep:
        return replace_stored(value, whole)
    return value.whole() if type(value) is Records else value


def replace_stored(value: Any, replace: Callable[[Any], Any]) -> Any:
    """The data with `replace` applied to each stored value in it. The parts that hold none are not copied."""
    if not _in_use or not isinstance(value, list | dict | Stored):
        return value
    if isinstance(value, Stored):
        return replace(value)
    old = value.values() if isinstance(value, dict) else value
    new = [replace_stored(item, replace) for item in old]
    if all(one is two for one, two in zip(old, new, strict=True)):
        return value
    return dict(zip(value, new, strict=True)) if isinstance(value, dict) else new


def shown(value: Any, most: int = 0) -> Any:
    """Plain data for a reader: a file's members, and the first records of a list that is larger than `most`."""

    def show(stored: File | Records) -> Any:
        if isinstance(stored, File):
            return stored.members
        if stored.size <= most:
            return shown(list(stored))
        return [*shown(stored[:_SHOWN_RECORDS]), f"… {len(stored) - _SHOWN_RECORDS:,} more records"]

    return replace_stored(value, show)


def type_by_name(name: str) -> str:
    """A file's media type, by its extension. The machine's own table is not used, so that all workers agree."""
    return _known_types().get("." + name.rpartition(".")[2].lower(), UNKNOWN_TYPE)


@cache
def _known_types() -> dict[str, str]:
    from mimetypes import MimeTypes

    return MimeTypes().types_map[True] | _TYPES


def plain_name(name: str) -> str:
    """A name from outside without its folders and control characters, so that it is never a path."""
    name = "".join(filter(str.isprintable, name.replace("\\", "/").rpartition("/")[2])).strip()
    return name[-255:] if name.strip(".") else "file"


def disposition(name: str, *, inline: bool = False) -> str:
    """The Content-Disposition for a file of this name."""
    from urllib.parse import quote

    escaped = quote(name, safe="", errors="replace")
    return f"{'inline' if inline else 'attachment'}; " + (
        f'filename="{name}"' if escaped == name else f"filename*=utf-8''{escaped}"
    )


_OFFICE = "application/vnd.openxmlformats-officedocument."
_TYPES = {
    ".docx": f"{_OFFICE}wordprocessingml.document",
    ".pptx": f"{_OFFICE}presentationml.presentation",
    ".xlsx": f"{_OFFICE}spreadsheetml.sheet",
    ".xlsm": "application/vnd.ms-excel.sheet.macroenabled.12",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".7z": "application/x-7z-compressed",
    ".bz2": "application/x-bzip2",
    ".gz": "application/gzip",
    ".tgz": "application/gzip",
    ".rar": "application/vnd.rar",
    ".xz": "application/x-xz",
    ".jsonl": "application/x-ndjson",
    ".ndjson": "application/x-ndjson",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".ogg": "audio/ogg",
    ".mkv": "video/x-matroska",
    ".webp": "image/webp",
}
