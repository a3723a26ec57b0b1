"""Arrays"""

from __future__ import annotations

from collections.abc import Callable
from functools import cmp_to_key, partial, reduce

from engine.data.stored import Records
from engine.data.values import Value
from engine.errors import ScriptError
from engine.script.globals import member
from engine.script.host import Host
from engine.script.operators import add, comparable, equal
from engine.script.signature import ExistingVariable, script_function
from engine.script.strict import IS_STRICT, check_order, is_amount, refuse_joined_numbers
from engine.script.values import (
    CONTAINERS,
    check_size,
    csv_quoted,
    kind_of,
    to_array,
    to_bool,
    to_dictionary,
    to_int,
    to_text,
)

# Stands for a sum of texts, whose size has to be checked before it is made.
_TEXTS = object()


@script_function("Array", "Collection")
def array_() -> list[Value]:
    """A new empty array, like `{}`.

    list = Array(); list[0] = "first"; list  // ["first"]
    """
    return []


def _order(left: Value, right: Value) -> int:
    if left is None or right is None:
        return (left is not None) - (right is not None)
    left, right = comparable(left, right)
    return int(left > right) - int(left < right)


def _sort_key(values: list[Value]) -> Callable[[Value], Value]:
    """The key that orders these values as `<` does, with null first."""
    check_order(values)
    types = set(map(type, values))
    return (lambda value: value) if types <= {int, float} or types == {str} else cmp_to_key(_order)


@script_function("SortArray")
def sort_array(array: ExistingVariable, column: Value = None, ascending: bool | None = None) -> None:
    """Sorts the variable, ascending unless told otherwise. Null comes first, and equal elements keep their order.

    Rows are sorted by a column, which counts from 0 or is a dictionary key. A flat array needs no column:
    `SortArray(array, false)` sorts it descending.

    sizes = {20, 3, 100}; SortArray(sizes, false); sizes  // [100, 20, 3]
    stock = {{"nut", 9}, {"bolt", 4}}; SortArray(stock, 1); stock  // [["bolt", 4], ["nut", 9]]
    """
    rows = to_array(array.get())
    has_columns = any(type(row) in CONTAINERS for row in rows)
    if ascending is None and column is not None and (isinstance(column, bool) or not has_columns):
        column, ascending = None, to_bool(column)
    cells = [_cell(row, column) for row in rows] if has_columns or column else rows
    key = _sort_key(cells)
    order = sorted(range(len(rows)), key=lambda index: key(cells[index]), reverse=ascending is False)
    if len(rows) > 1:
        rows = array.edit()
        rows[:] = [rows[index] for index in order]


def _cell(row: Value, column: Value) -> Value:
    if isinstance(row, dict):
        if not isinstance(column, str):
            raise ScriptError('dictionaries are sorted by a key, as in SortArray(rows, "name")')
        return member(row, column)
    cells, index = row if isinstance(row, list) else [row], to_int(column)
    if not 0 <= index < len(cells):
        raise ScriptError(f"a row with {len(cells)} columns has no column {index}; columns count from 0")
    return cells[index]


@script_function("ReduceDimension")
def reduce_dimension(array: list[Value]) -> list[Value]:
    """Merges the innermost arrays into those that hold them. A flat array is an error.

    ReduceDimension({{{1}, {2}}, {{3}}})  // [[1, 2], [3]]
    """
    depth, level = 0, [array]
    while level := [inner for outer in level for inner in outer if isinstance(inner, list)]:
        depth += 1
    if not depth:
        raise ScriptError("the array holds no arrays, so it has no dimension to remove")
    return _merge(array, depth)


def _merge(array: list[Value], depth: int) -> list[Value]:
    if depth > 1:
        return [_merge(inner, depth - 1) if isinstance(inner, list) else inner for inner in array]
    return [item for inner in array for item in (inner if isinstance(inner, list) else [inner])]


def _present(array: list[Value]) -> list[Value]:
    return [element for element in array if element is not None]


@script_function("Count")
def count(host: Host, array: Value) -> int:
    """The number of elements that are not null.

    Count({0, "", Null()})  // 2
    """
    if isinstance(array, Records):
        return sum(batch.length if batch.names else _count(list(batch.items)) for batch in array.batches())
    return host.globals.summaries.of(to_array(array), _count)


def _count(array: list[Value]) -> int:
    return len(array) - array.count(None)


@script_function("Exist")
def exist(value: Value, array: list[Value]) -> bool:
    """Whether an element equals the value, as `Equal` sees it.

    Exist(404, {200, 404})  // true
    """
    return any(equal(value, element) for element in array)


@script_function("FindByPos")
def find_by_position(position: int, array: list[Value]) -> Value:
    """The element at a position that counts from 1, or from the end if it is negative. Null if there is none.

    FindByPos(-1, {"gold", "silver", "bronze"})  // "bronze"
    """
    return array[position - (position > 0)] if 0 < abs(position) <= len(array) else None


@script_function("FindValue")
def find_value(key: Value, keys: list[Value], values: list[Value]) -> Value:
    """The element of `values` at the place where `key` first occurs in `keys`, or null.

    FindValue("M", {"S", "M"}, {36, 38})  // 38
    """
    return next((value for candidate, value in zip(keys, values, strict=False) if equal(key, candidate)), None)


@script_function("ResolveOneOf")
def resolve_one_of(array: list[Value]) -> Value:
    """The first element that is not null, or null.

    ResolveOneOf({$mobile, $landline, "unknown"})  // "unknown"
    """
    return next((element for element in array if element is not None), None)


def _extreme(pick: Callable[..., Value], array: list[Value]) -> Value:
    present = _present(array)
    return pick(present, key=_sort_key(present), default=None)


_largest, _smallest = partial(_extreme, max), partial(_extreme, min)


@script_function("Max")
def maximum(host: Host, array: list[Value]) -> Value:
    """The largest element, leaving out nulls. Null if there is none.

    Max({"pear", "apple"})  // "pear"
    """
    return host.globals.summaries.of(array, _largest)


@script_function("Min")
def minimum(host: Host, array: list[Value]) -> Value:
    """The smallest element, leaving out nulls. Null if there is none.

    Min({4, Null(), 2})  // 2
    """
    return host.globals.summaries.of(array, _smallest)


@script_function("Sum")
def sum_(host: Host, array: list[Value]) -> Value:
    """Adds up elements of one type, leaving out nulls. An empty array gives 0, and one of only nulls is an error.

    Sum({19.5, 0.5, Null()})  // 20
    """
    total = host.globals.summaries.of(array, _total)
    return _join(host, _present(array), "") if total is _TEXTS else total


def _total(array: list[Value]) -> Value:
    present = _present(array)
    kinds = sorted(set(map(kind_of, present)))
    if array and not present:
        raise ScriptError("the array holds only nulls, so it has no sum; test Count(array) > 0 first")
    if len(kinds) > 1:
        raise ScriptError(f"the array mixes {' and '.join(kinds)}; convert it first, as in Sum(Double(array))")
    if kinds == ["text"]:
        if len(present) > 1 and IS_STRICT.get() and (amounts := list(filter(is_amount, present))):
            refuse_joined_numbers(amounts[0], amounts[-1])
        return _TEXTS
    return reduce(add, present) if present else 0


def _join(host: Host, texts: list[str], delimiter: str) -> str:
    check_size(sum(map(len, texts)) + len(delimiter) * (len(texts) - 1), host.limits)
    return delimiter.join(texts)


@script_function("SumCSV")
def sum_csv(host: Host, array: list[Value]) -> str:
    r"""One CSV record. An element with a comma, a double quote or a line break is quoted.

    SumCSV({7, "Lee, Kim"})  // "7,\"Lee, Kim\""
    """
    texts = [csv_quoted(text) if any(mark in text for mark in ',"\r\n') else text for text in map(to_text, array)]
    return _join(host, texts, ",")


@script_function("SumString")
def sum_string(host: Host, array: list[Value], delimiter: str = ";", omit_last: bool = False) -> str:
    """Joins the elements, with the delimiter (`;` by default) after each, the last too unless `omit_last` is true.

    SumString({"to", "do"}, "-", true)  // "to-do"
    """
    texts = list(map(to_text, array))
    return _join(host, texts if omit_last else [*texts, ""], delimiter)


@script_function("Pluck")
def pluck(records: Value, *keys: Value) -> list[Value]:
    """Each record's member, found by one key after another. A list among the records gives a list. It is our own.

    Pluck(JSONParser('[{"price": {"net": 5}}, {"price": {"net": 7}}, {}]'), "price", "net")  // [5, 7, null]
    """

    def descend(value: Value) -> Value:
        if isinstance(value, list):
            return list(map(descend, value))
        for key in keys:
            if isinstance(key, int):
                value = next(iter(_listed(value)[key : key + 1]), None)
            else:
                value = member(value, to_text(key)) if isinstance(value, dict) else None
        return value

    return list(map(descend, _listed(records)))


def _listed(value: Value) -> list[Value]:
    return [] if value is None else to_array(value)


@script_function("Attach")
def attach(parents: list[Value], name: str, children: list[Value], *keys: str) -> list[Value]:
    """The parents, each with a list of its children as the member `name`. It is our own.

    The keys come in pairs: a member of the parent, and the child's that has the same text. Null matches nothing.

    Attach(JSONParser('[{"id": 1}]'), "all", JSONParser('[{"of": 1}, {"of": 2}]'), "id", "of")[0].all  // [{"of": 1}]
    """
    if not keys or len(keys) % 2:
        raise ScriptError("Attach takes its keys in pairs: the parent's, and then the child's")

    def link(record: Value, own: tuple[str, ...]) -> tuple[str, ...] | None:
        values = [member(to_dictionary(record), key) for key in own]
        return None if None in values else tuple(map(to_text, values))

    groups: dict[object, list[Value]] = {}
    for child in children:
        groups.setdefault(link(child, keys[1::2]), []).append(child)
    groups.pop(None, None)
    return [{**to_dictionary(parent), name: groups.get(link(parent, keys[::2]), [])} for parent in parents]
