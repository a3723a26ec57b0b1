"""Finds in an xlsx file what the reading library would hide, or would run out of memory on."""

from __future__ import annotations

import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from lxml import etree

from engine import StepContext
from operations.file.errors import FileFault, TooLarge
from operations.file.streams import chunks_of, in_time, refuse_size

# By row number and column index, the text of each cell that holds an error such as #N/A.
Errors = dict[int, dict[int, str]]

# The library makes room for every cell between the first and the last that has a value.
_CELL_BYTES = 32
_TAG = rb"<(?:\w+:)?"
_FILLED = re.compile(_TAG + rb'c [^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*(?<!/)>')
_ERROR = re.compile(rb'(%sc [^>]*\bt="e"[^>]*(?<!/)>).*?%sv>([^<]*)' % (_TAG, _TAG), re.DOTALL)
_UNCALCULATED = re.compile(
    rb'(%sc (?![^>]*\bt="str")[^>]*>)%sf[ >](?:[^<]*</(?:\w+:)?f>|[^<>]*/>)(?:%sv ?/>|%sv></(?:\w+:)?v>)?</'
    % ((_TAG,) * 4)
)
_MOST_CELLS_IN_FILE_BYTES = 8


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _column_index(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def scan_sheet(file: IO[bytes], step: StepContext) -> Callable[[str], Errors]:
    """Refuses a workbook that unpacks to too much. What it gives scans the sheet with a name."""
    if not zipfile.is_zipfile(file):
        return lambda name: {}
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile:
        raise FileFault("it is no workbook, or is damaged") from None
    refuse_size(sum(member.file_size for member in archive.infolist()), "stream_bytes", step, is_whole=False)
    shared = sum(member.file_size for member in archive.infolist() if "sharedstrings" in member.filename.lower())
    refuse_size(shared, "file_bytes", step, is_whole=False)

    def scan(name: str) -> Errors:
        try:
            path = _path_of(archive, name)
            return _scan(in_time(_rows(archive, path), step), step.limits.file_bytes) if path else {}
        except (zipfile.BadZipFile, zlib.error, KeyError, etree.XMLSyntaxError):
            raise FileFault("it is no workbook, or is damaged") from None

    return scan


def _path_of(archive: zipfile.ZipFile, name: str) -> str | None:
    """None for another kind of workbook."""
    if "xl/workbook.xml" not in archive.namelist():
        return None
    parser = etree.XMLParser(resolve_entities=False)
    book, links = (
        etree.fromstring(archive.read(f"xl/{one}"), parser) for one in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    sheet = {one.get("name"): one for one in book.iter("{*}sheet")}[name]
    link = next((value for key, value in sheet.items() if str(key).endswith("}id")), None)
    return posixpath.normpath(posixpath.join("/xl", {one.get("Id"): one.get("Target", "") for one in links}[link]))[1:]


def _rows(archive: zipfile.ZipFile, path: str) -> Iterator[bytes]:
    """The sheet's XML in parts that end with a row."""
    rest = b""
    with archive.open(path) as stream:
        for chunk in chunks_of(stream):
            rows, end, rest = (rest + chunk).rpartition(b"row>")
            yield rows + end
            if len(rest) > 1 << 26:
                raise FileFault("it is no workbook, or is damaged")
    yield rest


def _scan(parts: Iterator[bytes], file_bytes: int) -> Errors:
    errors: Errors = {}
    rows, columns, most = set[int](), set[bytes](), file_bytes * _MOST_CELLS_IN_FILE_BYTES // _CELL_BYTES
    for part in parts:
        if cells := _FILLED.findall(part):
            letters, numbers = zip(*cells, strict=True)
            columns.update(letters)
            rows.update(extreme(map(int, set(numbers))) for extreme in (min, max))
        for start, text in _ERROR.findall(part) if b't="e"' in part else ():
            if cell := _FILLED.match(start):
                errors.setdefault(int(cell[2]), {})[_column_index(cell[1])] = text.decode(errors="replace")
        if b"f>" in part and (found := _UNCALCULATED.search(part)) and (cell := _FILLED.match(found[1])):
            fault = f"cell {(cell[1] + cell[2]).decode()} has a formula that was never calculated"
            raise FileFault(f"{fault}; open the workbook in a spreadsheet program, and save it")
    indexes = list(map(_column_index, columns))
    if rows and (max(rows) - min(rows) + 1) * (max(indexes) - min(indexes) + 1) > most:
        corner = f"{column_letters(max(indexes))}{max(rows)}"
        advice = "clear any stray cell far from the table, or raise limits.file_bytes"
        raise TooLarge(f"the sheet reaches to {corner}, and so has more than {most:,} cells; {advice}")
    return errors
