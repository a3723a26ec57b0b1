"""Some records of a long list. Records with the same members are kept by column, which is much quicker to store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import repeat

from engine.data.absent import absent_name, is_absent_name
from engine.data.elements import holds_elements
from engine.data.rows import Column
from engine.data.values import Value

# JSON does not escape it, and text seldom has it.
_JOINT = "\x7f"


class Batch:
    """`names` are the members of all its records, or None if they differ or the items are no dictionaries."""

    def __init__(self, length: int, names: list[str] | None, read: Callable[[int], Sequence[Value]]) -> None:
        self.length, self.names = length, names
        self._read = read
        self._columns: dict[int, Sequence[Value]] = {}

    @classmethod
    def of_columns(cls, names: Sequence[str], columns: Sequence[Sequence[Value]]) -> Batch:
        return cls(len(columns[0]), list(names), columns.__getitem__)

    @classmethod
    def of_items(cls, items: Sequence[Value]) -> Batch:
        if _are_alike(items):
            return cls.of_columns(list(items[0]), list(zip(*(item.values() for item in items), strict=True)))
        return cls(len(items), None, lambda _: items)

    def column(self, index: int) -> Sequence[Value]:
        """The values of the member `names[index]`."""
        if index not in self._columns:
            self._columns[index] = self._read(index)
        return self._columns[index]

    @cached_property
    def items(self) -> Sequence[Value]:
        if self.names is None:
            return self._read(0)
        rows = zip(*map(self.column, range(len(self.names))), strict=True)
        return list(map(dict, map(zip, repeat(self.names), rows)))


def _are_alike(items: Sequence[Value]) -> bool:
    if not items or type(first := items[0]) is not dict or not first:
        return False
    names, kinds = list(first), list(map(type, first))
    if not all(type(item) is dict and list(item) == names for item in items) or holds_elements([first]):
        return False
    # The class of a name is its mark, as that of a column is.
    return all(list(map(type, item)) == kinds for item in items)


def pack(batch: Batch, *, by_name: bool = False) -> Value:
    """The batch as plain data: by column, in which texts are joined, or with `by_name` as its records are."""
    if batch.names is None:
        return list(batch.items)
    marks = "".join("c" if type(name) is Column else "a" if is_absent_name(name) else "-" for name in batch.names)
    head = {"names": list(map(str, batch.names)), "marks": marks}
    if by_name:
        return head | {"records": list(batch.items)}
    return head | {"columns": [_pack_column(batch.column(index)) for index in range(len(batch.names))]}


def _pack_column(values: Sequence[Value]) -> Value:
    if type(values[0]) is str and set(map(type, values)) == {str}:
        text = _JOINT.join(values)
        if text.count(_JOINT) == len(values) - 1:
            return text
    return pack(Batch.of_items(values)) if type(values[0]) is dict else list(values)


def unpack(data: Value, length: int) -> Batch:
    if isinstance(data, list):
        return Batch(length, None, lambda _: data)
    kinds: dict[str, Callable[[str], str]] = {"c": Column, "a": absent_name, "-": str}
    names = [kinds[mark](name) for name, mark in zip(data["names"], data["marks"], strict=True)]
    if "records" in data:
        return Batch.of_columns(names, list(zip(*(record.values() for record in data["records"]), strict=True)))
    return Batch(length, names, partial(_unpack_column, data["columns"], length))


def _unpack_column(columns: list[Value], length: int, index: int) -> Sequence[Value]:
    packed = columns[index]
    return packed.split(_JOINT) if isinstance(packed, str) else unpack(packed, length).items
