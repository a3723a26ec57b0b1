"""Reads the pieces of files and lists. A secret is in them only as a reference, as everywhere in the store."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext

from engine.data.batches import Batch, unpack
from engine.data.values import Value
from engine.errors import StepError, StoreError, UsageError
from engine.store.codec import decode
from engine.store.database import Database
from engine.store.secrets.secrets import Secrets
from engine.store.tables.blobs import read_piece

# The first byte of a file's piece.
AS_IT_IS, ENCODED = b"\0", b"\1"


class BlobReader:
    """Without `secrets`, each reads as its mask. It looks for a blob in each of the `databases` in turn."""

    def __init__(self, databases: Sequence[Database], secrets: Secrets | None, most_whole: int) -> None:
        self.most_whole = most_whole
        self._databases = databases
        self._secrets = secrets
        self._mask: Callable[[Value], Value] | None = None

    def masked(self, mask: Callable[[Value], Value]) -> BlobReader:
        reader = BlobReader(self._databases, None, self.most_whole)
        reader._mask = mask
        return reader

    def read_bytes(self, blob: str, position: int) -> tuple[int, int, bytes]:
        first, length, data = self._piece(blob, position)
        return first, first + length, data[1:] if data[:1] == AS_IT_IS else self._decode(data[1:])

    def read_batch(self, blob: str, position: int) -> tuple[int, int, Batch]:
        first, length, data = self._piece(blob, position)
        try:
            batch = unpack(self._decode(zlib.decompress(data)), length)
        except (zlib.error, ValueError, LookupError):
            raise self._damaged(blob) from None
        return first, first + length, Batch.of_items(self._mask(list(batch.items))) if self._mask else batch

    def _piece(self, blob: str, position: int) -> tuple[int, int, bytes]:
        for database in self._databases:
            # A run's result may be read after its store was closed.
            with closing(fresh) if (fresh := database.reopened()) else nullcontext(database) as opened:
                if piece := read_piece(opened, blob, position):
                    return piece
        raise self._damaged(blob)

    def _decode(self, data: bytes) -> Value:
        try:
            return decode(data, self._secrets, source=self)
        except UsageError as missing_secret:
            raise StepError(f"cannot read stored data: {missing_secret}", retryable=False) from None

    def _damaged(self, blob: str) -> StoreError:
        where = f"the store {self._databases[0].location} has no readable content {blob[:12]} for a file or a list"
        return StoreError(f"{where}; its run has been pruned, or the store is damaged")
