"""Ways to a store's files and long lists that cost nothing until one is used."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from engine.limits import Limits

if TYPE_CHECKING:
    from engine.data.stored import Source
    from engine.store.blobs.writing import Blobs
    from engine.store.database import Database
    from engine.store.secrets.secrets import Secrets
    from engine.store.tables.writer import RunWriter


class _LazySource:
    """Stands in for the source that `make` gives."""

    def __init__(self, make: Callable[[], Source]) -> None:
        self._make = make

    @cached_property
    def source(self) -> Source:
        return self._make()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)


class RunBlobs:
    """Stands in for the source of a run's values, and gives its `writer`."""

    def __init__(self, run: RunWriter, secrets: Secrets, limits: Limits) -> None:
        self._run, self._secrets, self._limits = run, secrets, limits

    @cached_property
    def writer(self) -> Blobs:
        from engine.store.blobs.writing import Blobs

        run = self._run
        return Blobs(run.database, run.blob_database, run.run.number, self._secrets, self._limits)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.writer.reader, name)


def source_in(database: Database, secrets: Secrets | None = None, limits: Limits = Limits()) -> Source:  # noqa: B008
    """Without `secrets`, each reads as its mask."""

    def make() -> Source:
        from engine.store.blobs.reading import BlobReader

        return BlobReader([database], secrets, limits.value_size)

    return cast("Source", _LazySource(make))


def blobs_in(database: Database, secrets: Secrets, limits: Limits) -> Blobs:
    """For what a run that is yet to be created will start with."""
    from engine.store.blobs.writing import Blobs

    return Blobs(database, lambda: database, None, secrets, limits)
