"""Bytes in chunks: their limits, gzip, and the forms in which libraries want them."""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple

from engine import StepContext, StepError
from operations.file.errors import FileFault, TooLarge

CHUNK_BYTES = 256 * 1024
_GZIP = zlib.MAX_WBITS + 16


class Content(NamedTuple):
    """`size` is None if it is not known beforehand."""

    name: str
    size: int | None
    chunks: Iterator[bytes]


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        length = min(len(buffer), len(self._rest))
        buffer[:length], self._rest = self._rest[:length], self._rest[length:]
        return length


def as_stream(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Chunks(chunks))


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def refuse_size(size: int | None, limit: str, step: StepContext, *, is_whole: bool = True) -> None:
    if size is not None and size > (most := getattr(step.limits, limit)):
        has = f"{size:,} bytes, and the most is {most:,}" if is_whole else f"more than {most:,} bytes once unpacked"
        raise TooLarge(f"it has {has}; split it, or raise limits.{limit}")


def bounded(content: Content, limit: str, step: StepContext) -> Content:
    """Holds it to the limit of this name, and to the step's time."""
    refuse_size(content.size, limit, step)

    def counted() -> Iterator[bytes]:
        size = 0
        for chunk in content.chunks:
            refuse_size(size := size + len(chunk), limit, step, is_whole=False)
            yield chunk

    return content._replace(chunks=in_time(counted(), step))


def in_time(chunks: Iterable[Any], step: StepContext, *, repeatable: bool = True) -> Iterator[Any]:
    """For long work inside an effect."""
    from time import monotonic

    deadline = monotonic() + step.seconds_left()
    for chunk in chunks:
        step.check_stop(repeatable=repeatable)
        if monotonic() >= deadline:
            raise StepError(step.waits.timed_out(), kind="timeout")
        yield chunk


def with_progress(content: Content, step: StepContext) -> Content:
    """In percent. A small file shows none."""

    def counted(size: int) -> Iterator[bytes]:
        done = 0
        for chunk in content.chunks:
            step.output.progress(min((done := done + len(chunk)) * 100 // size, 100), 100)
            yield chunk

    return (
        content._replace(chunks=counted(content.size)) if content.size and content.size > 16 * CHUNK_BYTES else content
    )


def unzipped(content: Content) -> Content:
    def chunks() -> Iterator[bytes]:
        import gzip

        try:
            yield from chunks_of(gzip.GzipFile(fileobj=as_stream(content.chunks), mode="rb"))  # type: ignore[arg-type]
        except EOFError:
            raise FileFault("it ends too early, so it was cut while it was written or sent") from None
        except (gzip.BadGzipFile, zlib.error):
            raise FileFault("it is not gzip data, or is damaged; if it is not packed, drop .gz from its name") from None

    return Content(content.name[: -len(".gz")], None, chunks())


def zipped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(wbits=_GZIP)
    yield from filter(None, map(packer.compress, chunks))
    yield packer.flush()


@contextmanager
def spooled(chunks: Iterable[bytes] = ()) -> Iterator[IO[bytes]]:
    """A temporary file with these bytes, for a library that has to seek."""
    from tempfile import TemporaryFile

    with TemporaryFile() as file:
        file.writelines(chunks)
        file.seek(0)
        yield file
