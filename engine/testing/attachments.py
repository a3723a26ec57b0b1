"""Files and long lists of a test, which lie beside it under tests/. A list is JSON Lines, with the tags of a test."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from hashlib import file_digest
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self

from engine.data.batches import Batch
from engine.data.stored import File, Records, type_by_name
from engine.data.values import Value, from_json, to_json
from engine.errors import UsageError, writing
from engine.limits import MEBIBYTE, Limits

_BATCH_RECORDS = 1000


class _OnDisk:
    """The `Source` of one file or list. `starts` has the index of each batch's first record, and its offset."""

    def __init__(self, path: Path, most_whole: int, untagged: Callable[[Any], Value]) -> None:
        self.most_whole = most_whole
        self.starts: list[tuple[int, int]] = []
        self._path, self._untagged = path, untagged

    def read_bytes(self, blob: str, position: int) -> tuple[int, int, bytes]:
        with self._path.open("rb") as file:
            file.seek(position)
            if not (data := file.read(MEBIBYTE)):
                raise UsageError(f"{self._path} has changed while the test ran")
        return position, position + len(data), data

    def read_batch(self, blob: str, position: int) -> tuple[int, int, Batch]:
        first, offset = self.starts[bisect_right(self.starts, position, key=lambda start: start[0]) - 1]
        with self._path.open("rb") as file:
            file.seek(offset)
            items = [
                self._untagged(from_json(line.decode("utf-8-sig")))
                for line in islice(filter(bytes.strip, file), _BATCH_RECORDS)
            ]
        return first, first + len(items), Batch.of_items(items)

    def masked(self, mask: Callable[[Any], Any]) -> Self:
        """A test holds no real secret."""
        return self


class TestFolder(NamedTuple):
    """Its methods raise OSError and ValueError."""

    path: Path
    limits: Limits

    def file(self, place: str, name: str | None, type: str | None) -> File:
        path = self._inside(place)
        digest, name = _digest(path), name or path.name
        source = _OnDisk(path, self.limits.value_size, lambda node: node)
        return File(name, type or type_by_name(name), path.stat().st_size, digest, digest, source)

    def records(self, place: str, untagged: Callable[[Any], Value]) -> Value:
        path, length, offset = self._inside(place), 0, 0
        source = _OnDisk(path, self.limits.value_size, untagged)
        with path.open("rb") as file:
            for line in file:
                if line.strip():
                    source.starts += [(length, offset)] * (length % _BATCH_RECORDS == 0)
                    length += 1
                offset += len(line)
        records = Records(length, offset, _digest(path), (), source)
        # Reading it once finds its faults while they can still be given a place.
        return records if sum(batch.length for batch in records.batches()) else []

    def _inside(self, place: str) -> Path:
        path = (self.path / place.replace("\\", "/")).resolve()
        if not path.is_relative_to(self.path.resolve().parent):
            raise ValueError("it is outside the project")
        return path


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


class Attachments:
    """Those of a test that is being recorded."""

    def __init__(self) -> None:
        self._contents: dict[str, Callable[[], Iterator[bytes]]] = {}

    def add_file(self, file: File) -> dict[str, str]:
        place = f"files/{file.sha256[:12]}/{file.name}"
        self._contents[place] = file.chunks
        return {"$file": place} | ({} if file.type == type_by_name(file.name) else {"type": file.type})

    def add_records(self, records: Records, tagged: Callable[[Value], Any]) -> dict[str, str]:
        place = f"files/{records.blob[:12]}/records.jsonl"
        self._contents[place] = lambda: (f"{to_json(tagged(record))}\n".encode() for record in records)
        return {"$records": place}

    def write(self, folder: Path, text: str) -> None:
        """Writes those that the test's text names."""
        written: set[str] = set()
        while places := [one for one in self._contents if one not in written and one.rpartition("/")[0] in text]:
            for place in places:
                path = folder / place
                with writing(path):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    known = set(self._contents)
                    with path.open("wb") as file:
                        file.writelines(self._contents[place]())
                # A list may hold files.
                text += " ".join(self._contents.keys() - known)
            written.update(places)
