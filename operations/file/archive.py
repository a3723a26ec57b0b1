"""Zip as a format: a list of files."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator

from engine import File, Records, Value, describe
from operations.file.errors import FileFault, quoted
from operations.file.formats import Format
from operations.file.streams import Content, bounded, chunks_of, in_time, refuse_size, spooled

_MOST_FILES = 10_000
_ENCRYPTED = 1
# With a fixed time, the same files always give the same archive.
_TIME = (1980, 1, 1, 0, 0, 0)


def _is_content(member: zipfile.ZipInfo) -> bool:
    """macOS adds files of its own."""
    return not (member.is_dir() or member.filename.startswith("__MACOSX/") or member.filename.endswith(".DS_Store"))


class Zip(Format):
    def load(self, content: Content) -> list[File]:
        step = self.step
        with spooled(bounded(content, "stream_bytes", step).chunks) as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    members = list(filter(_is_content, archive.infolist()))
                    if len(members) > _MOST_FILES:
                        raise FileFault(f"it holds {len(members):,} files, and the most is {_MOST_FILES:,}")
                    if any(member.flag_bits & _ENCRYPTED for member in members):
                        raise FileFault("it has a password, and cannot be unpacked here")
                    # No member is read past the size that it declares.
                    refuse_size(sum(member.file_size for member in members), "stream_bytes", step, is_whole=False)
                    return [self._unpacked(archive, member) for member in members]
            except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
                raise FileFault(f"it is no zip archive that can be read, or was cut ({error})") from None

    def _unpacked(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> File:
        with archive.open(member) as stream:
            return self.step.stored.file(member.filename, in_time(chunks_of(stream), self.step))

    def write(self, content: Value) -> Iterator[bytes]:
        with spooled() as packed:
            with zipfile.ZipFile(packed, "w") as archive:
                for name, file in _named(content).items():
                    member = zipfile.ZipInfo(name, _TIME)
                    member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, file.size
                    member.external_attr = 0o644 << 16
                    with archive.open(member, "w") as stream:
                        stream.writelines(in_time(file.chunks(), self.step))
            packed.seek(0)
            yield from chunks_of(packed)


def _named(content: Value) -> dict[str, File]:
    """A list of files, or a mapping from their names in the archive."""
    files = list(content) if isinstance(content, list | Records) else [content]
    pairs = content.items() if isinstance(content, dict) else [(getattr(one, "name", ""), one) for one in files]
    named: dict[str, File] = {}
    for name, file in pairs:
        if not isinstance(file, File):
            raise FileFault(f'a zip archive holds files, not {describe(file)}; make one from data with "build"')
        if name in named:
            raise FileFault(f'two files are called {quoted(name)}; give "content" as a mapping from names to files')
        if {"..", ""} & set(name.replace("\\", "/").split("/")):
            raise FileFault(f"{quoted(name)} would be unpacked outside the archive's folder")
        named[name] = file
    return named
