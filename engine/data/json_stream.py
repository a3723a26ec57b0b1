"""JSON for data that may hold `Records`, written a batch at a time."""

from __future__ import annotations

import os
from collections.abc import Iterator

from engine.data.stored import Records, Stored, replace_stored
from engine.data.values import Value, to_json


def json_chunks(value: Value, indent: int | None = None) -> Iterator[str]:
    """With `indent`, each record of a long list has one line."""
    mark, lists = os.urandom(16).hex(), list[Records]()

    def set_aside(stored: Stored) -> Value:
        if not isinstance(stored, Records):
            return stored
        lists.append(stored)
        return mark

    first, *rest = to_json(replace_stored(value, set_aside), indent).split(f'"{mark}"')
    yield first
    line_end = "\n" if indent else ""
    for records, after in zip(lists, rest, strict=True):
        separator = "["
        for batch in records.batches():
            yield separator + line_end + f",{line_end}".join(map(to_json, batch.items))
            separator = ","
        yield f"{line_end}]{after}"
