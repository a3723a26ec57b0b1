"""The parts of a mapping. Each builds its piece of the target, and holds nothing of a run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from engine import (
    Condition,
    Expression,
    Position,
    Records,
    StepError,
    Value,
    absent_name,
    check_order,
    describe,
    did_you_mean,
    is_element,
    is_row,
    to_text,
    whole,
)
from operations.transform.by_column import BatchCode, ColumnCode, as_batch, as_column, fields_code, filtered
from operations.transform.state import Cursor, Ordering, Transformation

# What a node gives when its field is to be left out.
UNMAPPED: Any = object()


class Node(Protocol):
    def build(self, state: Transformation) -> Value: ...


class Constant(NamedTuple):
    value: Value

    def build(self, state: Transformation) -> Value:
        return self.value


class Leaf:
    def __init__(self, field: str, expression: Expression, lone_global: str | None) -> None:
        self.lone_global = lone_global
        self.expression = expression
        self._field = field
        self._run: Any = expression.program.run

    def build(self, state: Transformation) -> Value:
        try:
            value = self._run(state.step, state.arguments, state.bound)
        except StepError as error:
            state.locate(error, self._field)
            raise
        if state.is_unmapped:
            state.is_unmapped = False
            return UNMAPPED
        return to_text(value) if state.as_text and state.part == "field" and value is not None else value


class Fields(NamedTuple):
    members: list[tuple[str, Node]]

    def build(self, state: Transformation) -> Value:
        record = {}
        for name, node in self.members:
            if (value := node.build(state)) is not UNMAPPED:
                record[absent_name(name) if value is None and _is_absent(node, state) else name] = value
        return record


def _is_absent(node: Node, state: Transformation) -> bool:
    """Whether the node is nothing but an optional input that was not given."""
    return isinstance(node, Leaf) and node.lone_global is not None and state.step.globals.is_absent(node.lone_global)


class Elements(NamedTuple):
    nodes: list[Node]

    def build(self, state: Transformation) -> Value:
        return [value for node in self.nodes if (value := node.build(state)) is not UNMAPPED]


class Conditional(NamedTuple):
    field: str
    where: Condition
    map: Node

    def holds(self, state: Transformation) -> bool:
        outer, state.part = state.part, "where"
        try:
            return state.step.holds(self.where, state.bound)
        except StepError as error:
            state.locate(error, self.field)
            raise
        finally:
            state.part = outer

    def build(self, state: Transformation) -> Value:
        return self.map.build(state) if self.holds(state) else UNMAPPED


class Loop(NamedTuple):
    field: str
    # What SetInstances and SortInstances call it.
    name: str
    each: Node
    # What errors call `each`, and its position.
    source: str
    position: Position
    item_name: str
    # What the scripts inside read of the item.
    members: frozenset[str]
    condition: Conditional | None
    map: Node
    # The local that has the item's number.
    index_name: str | None
    flatten: bool

    def build(self, state: Transformation) -> Value:
        cursor, outer = Cursor(self._items(state), self.source), state.cursors[-1]
        # Its records join those of a loop that flattens, so they are counted on from there.
        cursor.flattened, cursor.built = (
            self.map if self.flatten else None,
            outer.built - 1 if outer.flattened is self else 0,
        )
        if cursor.items and self.position not in state.loops_begun:
            state.loops_begun.add(self.position)
            self._warn_of_near_misses(cursor.items, state)
        outer_bound, outer_arguments = state.bound, state.arguments
        state.cursors.append(cursor)
        state.bound = dict(outer_bound)
        items = cursor.items
        records = (
            self._long(items, state) if isinstance(items, Records) else self._each(items, state, state.step.checkpoint)
        )
        state.cursors.pop()
        state.bound, state.arguments = outer_bound, outer_arguments
        return records

    def _each(self, items: Iterable[Value], state: Transformation, checkpoint: Callable[[], None]) -> list[Value]:
        cursor, bound, part, depth = state.cursors[-1], state.bound, state.part, len(state.cursors)
        item_name, condition, build = self.item_name, self.condition, self.map.build
        # Only the outermost loop rejects, so that no record goes on with some of its parts missing.
        rejects, records = state.rejects if depth == 2 else None, []
        for item in items:
            checkpoint()
            bound[item_name] = item
            state.arguments = item if type(item) is list else [item]
            cursor.read += 1
            if self.index_name:
                bound[self.index_name] = cursor.read
            if cursor.instances or cursor.orderings:
                cursor.instances, cursor.orderings = {}, {}
            built, judge = cursor.built, rejects and state.step.passes.begin_record()
            try:
                if condition is None or condition.holds(state):
                    cursor.built += 1
                    if (record := build(state)) is UNMAPPED:
                        cursor.built = built
                    elif self.flatten and isinstance(record, list | Records):
                        records += whole(record)
                        cursor.built = built + len(record)
                    else:
                        records.append(record)
            except StepError as error:
                if not (rejects and judge) or (text := judge(error)) is None:
                    raise
                del state.cursors[depth:]
                cursor.built, state.bound, state.part, state.is_unmapped = built, bound, part, False
                rejects.add(cursor.read, item, text, error)
        return records

    def _long(self, items: Records, state: Transformation) -> Value:
        """Either way through a batch passes the same checkpoints, because an inspection always takes the slow one."""
        step, cursor, quick = state.step, state.cursors[-1], self._by_batch(state)
        with step.stored.records() as writer:
            for batch in items.batches():
                step.checkpoint()
                if built := quick and quick(step, batch):
                    cursor.read, cursor.built = cursor.read + batch.length, cursor.built + built.length
                    writer.add(built)
                else:
                    step.passes.receive(batch.items)
                    writer.add(self._each(batch.items, state, lambda: None))
                step.output.progress(cursor.read, len(items))
            return writer.finish()

    def _by_batch(self, state: Transformation) -> BatchCode | None:
        if self.index_name or self.flatten or state.as_text:
            return None
        if isinstance(self.map, Fields):
            code = _fields_code(self.map, self.item_name, state)
        else:
            code = (column := _column_code(self.map, self.item_name, state)) and as_batch(column)
        if code is None or self.condition is None:
            return code
        return (keep := self.condition.where.by_column(self.item_name)) and filtered(keep, code)

    def _warn_of_near_misses(self, items: Sequence[Value], state: Transformation) -> None:
        """Warns of a member that reads as null because the records spell it otherwise. Rows match loosely anyway."""
        if not isinstance(first := items[0], dict) or is_row(first):
            return
        unread = {_letters(key): key for key in first if key not in self.members}
        for member in sorted(self.members - first.keys()):
            found = unread.get(_letters(member))
            if found and not any(isinstance(item, dict) and member in item for item in items):
                message = f'no record of {self.source} has "{member}", so it reads as null{did_you_mean(member, found)}'
                state.step.log(message, "warning")

    def _items(self, state: Transformation) -> Sequence[Value]:
        outer, state.part = state.part, "each"
        parents = state.cursors[::-1]
        items: Value = next((parent.instances[self.name] for parent in parents if self.name in parent.instances), None)
        items = self.each.build(state) if items is None else items
        orderings = next((parent.orderings[self.name] for parent in parents if self.name in parent.orderings), [])
        try:
            listed = _sorted(_as_list(items), orderings)
        except StepError as error:
            error.position, error.retryable = self.position, False
            state.locate(error, self.field)
            raise
        state.part = outer
        return listed


def _fields_code(node: Fields, item: str, state: Transformation) -> BatchCode | None:
    codes = [code for _, member in node.members if (code := _column_code(member, item, state))]
    return fields_code([name for name, _ in node.members], codes) if codes and len(codes) == len(node.members) else None


def _column_code(node: Node, item: str, state: Transformation) -> ColumnCode | None:
    if isinstance(node, Constant):
        return lambda step, batch: [node.value] * batch.length
    if isinstance(node, Fields):
        return (code := _fields_code(node, item, state)) and as_column(code)
    return node.expression.by_column(item) if isinstance(node, Leaf) and not _is_absent(node, state) else None


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _as_list(items: Value) -> Sequence[Value]:
    if isinstance(items, list | Records):
        return items
    if items is None:
        return []
    if is_element(items):
        return [items]
    advice = "to loop over one item, write {...} around it"
    if isinstance(items, str) and items.lstrip().startswith("["):
        advice = "parse JSON text with JSONParser"
    raise StepError(f"it gave {describe(items)}, not a list; {advice}", kind="data")


def _sorted(items: Sequence[Value], orderings: list[Ordering]) -> Sequence[Value]:
    if not orderings:
        return items
    items = whole(items)
    order = list(range(len(items)))
    for keys, ascending in reversed(orderings):
        if len(keys) != len(items):
            raise StepError(f"SortInstances was given {len(keys):,} keys for {len(items):,} records")
        check_order(keys)
        try:
            order.sort(key=[(key is not None, key) for key in keys].__getitem__, reverse=not ascending)
        except TypeError:
            raise StepError("the keys given to SortInstances must be all numbers, all text or all dates") from None
    return [items[index] for index in order]
