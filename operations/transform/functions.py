"""The script functions that work only in a mapping."""

from __future__ import annotations

from engine import StepContext, StepError, Value, script_function, suggest
from operations.transform.state import Cursor, Ordering, running_in


def _cursor(host: StepContext, function: str) -> Cursor:
    return running_in(host, function).cursors[-1]


def _parent_of(loop: str, host: StepContext, function: str) -> Cursor:
    state = running_in(host, function)
    if loop not in state.loop_names:
        hint = suggest(loop, filter(None, state.loop_names)) or '; it takes the name of a field that has "each"'
        raise StepError(f'{function} found no loop called "{loop}" in this mapping{hint}', retryable=False)
    return state.cursors[-1]


@script_function("Unmap")
def unmap(host: StepContext) -> None:
    """In a mapping, leaves the current field out of the target.

    If(IsNull(item.note), Unmap(), item.note)
    """
    state = running_in(host, "Unmap")
    if state.part != "field":
        raise StepError(f'Unmap works in a field of a mapping, not in "{state.part}"', retryable=False)
    state.is_unmapped = True


@script_function("TargetInstanceCount")
def target_instance_count(host: StepContext) -> int:
    """In a mapping, the number of the record that the innermost loop is building, from 1. In `where` it is one less.

    "line " + TargetInstanceCount()
    """
    return _cursor(host, "TargetInstanceCount").built


@script_function("RecordCount")
def record_count(host: StepContext) -> int:
    """The same as `TargetInstanceCount`. As a `where`, the example keeps the first ten records.

    RecordCount() < 10
    """
    return _cursor(host, "RecordCount").built


@script_function("AutoNumber")
def auto_number(host: StepContext) -> int:
    """An older name for `TargetInstanceCount`.

    AutoNumber() * 10
    """
    return _cursor(host, "AutoNumber").built


@script_function("SourceInstanceCount")
def source_instance_count(host: StepContext) -> int:
    """In a mapping, the number of the item that the innermost loop is reading, from 1. Items that `where` drops count.

    "row " + SourceInstanceCount()
    """
    return _cursor(host, "SourceInstanceCount").read


@script_function("CountSourceRecords")
def count_source_records(host: StepContext) -> int:
    """In a mapping, how many items the innermost loop has, before `where`. Outside a loop it is 1.

    SourceInstanceCount() == CountSourceRecords()
    """
    return len(_cursor(host, "CountSourceRecords").items)


@script_function("GetInstance")
def get_instance(host: StepContext) -> Value:
    """In a mapping, the current item of the innermost loop.

    GetInstance()["sku"]
    """
    state = running_in(host, "GetInstance")
    if len(state.cursors) == 1:
        raise StepError('GetInstance works only inside a loop, which is a node with "each"', retryable=False)
    return state.cursors[-1].items[state.cursors[-1].read - 1]


@script_function("SetInstances")
def set_instances(host: StepContext, loop: str, items: list[Value]) -> None:
    """Gives the loop in the field of this name its items, in place of its `each`. The last call wins.

    Call it before the loop: in the step's `script`, or in the `where` or an earlier field of the record around it.

    SetInstances("tags", Split(item.tags, ",")); true
    """
    _parent_of(loop, host, "SetInstances").instances[loop] = items


@script_function("SortInstances")
def sort_instances(host: StepContext, loop: str, keys: list[Value], *more: Value) -> None:
    """Orders the loop in the field of this name by an array with one key for each item. Call it as `SetInstances`.

    False after an array of keys sorts descending, and further arrays break ties. Null comes first.

    SortInstances("tags", Split(item.tags, ","), false); true
    """
    orderings: list[Ordering] = [(keys, True)]
    for argument in more:
        if isinstance(argument, list):
            orderings.append((argument, True))
        elif isinstance(argument, int):
            orderings[-1] = (orderings[-1][0], bool(argument))
        else:
            raise StepError("SortInstances takes arrays of keys, each followed by true or false", retryable=False)
    _parent_of(loop, host, "SortInstances").orderings[loop] = orderings
