"""What the formats for tables share: CSV and workbooks."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from engine import Batch, Records, Value, as_columns, describe, suggest
from operations.file.errors import FileFault, quoted
from operations.file.formats import refuse_text

T = TypeVar("T")


def all_but_last(rows: Iterable[T], count: int) -> Iterator[T]:
    held: deque[T] = deque()
    for row in rows:
        held.append(row)
        if len(held) > count:
            yield held.popleft()


def as_rows(data: Value, empty: Value) -> Value:
    """Dictionaries as the rows of a table. One that is written by hand may leave its `empty` cells out."""
    if not isinstance(data, list) or not all(isinstance(row, dict) for row in data):
        return data
    columns = as_columns({name: None for row in data for name in row})
    return [{name: row.get(name, empty) for name in columns} for row in data]


def _batches(content: Value) -> Iterator[tuple[int, Batch]]:
    """Each with the number of its first record, all of which are dictionaries."""
    refuse_text(content)
    is_list, first = isinstance(content, list | Records), 1
    for batch in (
        content.batches() if isinstance(content, Records) else [Batch.of_items(content if is_list else [content])]
    ):
        for number, record in enumerate(batch.items if batch.names is None else (), first):
            if not isinstance(record, dict):
                what = f"row {number}" if is_list else '"content"'
                advice = "a table is written from a list of dictionaries, or from one"
                raise FileFault(f"{what} is {describe(record)}; {advice}")
        yield first, batch
        first += batch.length


def names_in(content: Value) -> list[str]:
    """The fields of all records, in the order in which they first occur."""
    fields = (record for _, batch in _batches(content) for record in ([batch.names] if batch.names else batch.items))
    return list(dict.fromkeys(name for names in fields for name in names))


def rows_in(content: Value, names: Sequence[str], source: str) -> Iterator[list[Sequence[Value]]]:
    """The cells under these names, some rows at a time. `source` is what an error says the names are from."""
    known = set(names)
    for first, batch in _batches(content):
        for number, fields in enumerate([batch.names] if batch.names else batch.items, first):
            if not known.issuperset(fields):
                extra = next(name for name in fields if name not in known)
                raise FileFault(
                    f"row {number} has the field {quoted(extra)}, which {source} lacks{suggest(extra, known)}"
                )
        if own := batch.names:
            columns = (batch.column(own.index(name)) if name in own else [None] * batch.length for name in names)
            yield list(zip(*columns, strict=True))
        else:
            yield [list(map(record.get, names)) for record in batch.items]
