"""Reads objects from a git repository's files. Starting `git` would slow each run, and it may not be installed."""

from __future__ import annotations

import os
import zlib
from bisect import bisect_left
from pathlib import Path
from typing import BinaryIO

_OFFSET_DELTA, _NAMED_DELTA = 6, 7
_INDEX_HEADER = b"\xfftOc\0\0\0\2"
_NAMES_START = len(_INDEX_HEADER) + 256 * 4
_LARGE_OFFSET = 2**31


class Objects:
    def __init__(self, folder: Path) -> None:
        borrowed = folder / "info" / "alternates"
        others = borrowed.read_text().splitlines() if borrowed.exists() else []
        self._folders = [folder, *(folder / line for line in others)]

    def read(self, name: bytes) -> bytes:
        """Raises LookupError if it is missing, as in a partial clone, and ValueError or OSError if it is damaged."""
        try:
            for folder in self._folders:
                if (loose := folder / name[:1].hex() / name[1:].hex()).exists():
                    return zlib.decompress(loose.read_bytes()).partition(b"\0")[2]
                for index in (folder / "pack").iterdir():
                    if index.suffix == ".idx" and (offset := _offset_in(index, name)) is not None:
                        with index.with_suffix(".pack").open("rb") as pack:
                            return self._unpack(pack, offset, len(name))
        except zlib.error as error:
            raise ValueError(error) from None
        raise LookupError(name.hex())

    def _unpack(self, pack: BinaryIO, offset: int, name_bytes: int) -> bytes:
        pack.seek(offset)
        byte = pack.read(1)[0]
        kind = byte >> 4 & 7
        # The rest of the header is the object's size.
        while byte & 128:
            byte = pack.read(1)[0]
        if kind == _NAMED_DELTA:
            base = pack.read(name_bytes)
            return _patched(_inflate(pack), self.read(base))
        if kind != _OFFSET_DELTA:
            return _inflate(pack)
        distance, byte = -1, 128
        while byte & 128:
            byte = pack.read(1)[0]
            distance = (distance + 1) << 7 | byte & 127
        return _patched(_inflate(pack), self._unpack(pack, offset - distance, name_bytes))


def _offset_in(index: Path, name: bytes) -> int | None:
    """An index has sorted names, then a checksum for each, then their offsets."""
    with index.open("rb") as file:

        def read(length: int, at: int) -> bytes:
            return os.pread(file.fileno(), length, at)

        def name_at(place: int) -> bytes:
            return read(len(name), _NAMES_START + place * len(name))

        if read(len(_INDEX_HEADER), 0) != _INDEX_HEADER:
            return None
        count = int.from_bytes(read(4, _NAMES_START - 4))
        place = bisect_left(range(count), name, key=name_at)
        if place == count or name_at(place) != name:
            return None
        offsets = _NAMES_START + count * (len(name) + 4)
        offset = int.from_bytes(read(4, offsets + place * 4))
        if offset < _LARGE_OFFSET:
            return offset
        return int.from_bytes(read(8, offsets + count * 4 + (offset - _LARGE_OFFSET) * 8))


def _inflate(pack: BinaryIO) -> bytes:
    stream, pieces = zlib.decompressobj(), []
    while not stream.eof and (data := pack.read(4096)):
        pieces.append(stream.decompress(data))
    return b"".join(pieces)


def _patched(delta: bytes, base: bytes) -> bytes:
    """After two sizes, each command of a delta either copies from the base or inserts its own bytes."""
    pieces, at = [], 0
    for _ in range(2):
        while delta[at] & 128:
            at += 1
        at += 1
    while at < len(delta):
        command, at = delta[at], at + 1
        if command < 128:
            pieces.append(delta[at : at + command])
            at += command
            continue
        # Each bit says whether one byte of the start or of the length follows.
        fields = 0
        for bit in range(7):
            if command >> bit & 1:
                fields, at = fields | delta[at] << 8 * bit, at + 1
        start, length = fields & 0xFFFFFFFF, fields >> 32 or 0x10000
        pieces.append(base[start : start + length])
    return b"".join(pieces)
