"""What a run did, in an order that does not depend on the timing of its branches."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from engine.api.log_json import read_value
from engine.data.values import Json, Value, from_json
from engine.store.logs.exchanges import Exchange
from engine.store.logs.rows import Rows
from engine.store.records import Entry

# The runtime's own effects. What follows from them shows in the values and errors of steps.
_PASSED_OVER = ("fork", "join", "sleep", "clock", "timeout", "question", "undo", "undone", "queue")
_GIVEN = ("inputs", "arguments", "system", "prompt")
_GAVE = ("reply", "output", "result")
_MODEL_ROLES = ("assistant", "model")
_MODEL_ITEMS = ("reasoning", "function_call")


class Moment(NamedTuple):
    """`what` is step, request, response, reply, message, value or end. `values` are compared by name."""

    row: Json
    what: str
    values: dict[str, Value]


def moments_of(rows: Rows) -> Iterator[Moment]:
    inner: dict[int | None, list[Entry]] = {}
    for entry in rows.entries.values():
        if entry.detail.get("role") != "attempt":
            inner.setdefault(entry.parent, []).append(entry)
    # A chain nests as deeply as it is long, so this does not recurse.
    stack: list[Iterator[Moment | Entry]] = [iter(inner.get(None, ()))]
    while stack:
        part = next(stack[-1], None)
        if part is None:
            stack.pop()
        elif isinstance(part, Entry):
            stack.append(_parts(part, rows.by_id[part.id], inner.get(part.id, [])))
        else:
            yield part


def _parts(entry: Entry, row: Json, inner: list[Entry]) -> Iterator[Moment | Entry]:
    # A step is known by its kind, so that a new name is no difference.
    yield Moment(row, "step", {"step": row.get("kind", row["name"])})
    # The run's own inputs are compared with its start.
    if entry.parent is not None:
        yield Moment(row, "reply" if row.get("role") == "tool" else "value", _values(row, _GIVEN))
    effects = [one for one in row.get("effects", ()) if one.state != "discarded"]
    forks = {one.slot: one.started for one in effects if one.kind == "fork" and one.strand == entry.strand}
    for part in _in_order(entry.strand, [*inner, *(one for one in effects if one.kind not in _PASSED_OVER)], forks):
        if isinstance(part, Exchange):
            yield from _exchange(row, part.read())
        elif part.type != "message":
            yield part
        elif part.detail.get("role") != "fork":
            yield Moment(row, "message", {"message": part.text})
    ending = {"status": row["status"].partition("_with")[0], "error": row["error"]}
    yield Moment(row, "reply" if row.get("role") == "model" else "end", _values(row, _GAVE) | ending)


def _values(row: Json, keys: tuple[str, ...]) -> dict[str, Value]:
    return {key: _without_headers(read_value(row[key])) for key in keys if key in row}


def _exchange(row: Json, effect: Json) -> Iterator[Moment]:
    request, response = effect["request"], _without_headers(effect["response"])
    if row.get("role") == "model":
        # Each provider wraps a reply in ids, counts and thoughts of its own. The rows have its text and its calls.
        request, response = _without_replies(request), None
    yield Moment(row, "request", {"request": request})
    yield Moment(row, "response", {"response": response, "error": effect["error"]})


def _without_replies(request: Value) -> Value:
    """A request to a model repeats the model's earlier turns, which have been compared already."""

    def is_reply(part: Value) -> bool:
        return isinstance(part, dict) and (part.get("role") in _MODEL_ROLES or part.get("type") in _MODEL_ITEMS)

    with suppress(ValueError, TypeError, LookupError, AttributeError):
        body = from_json(request["body"])
        for members in filter(lambda member: isinstance(member, list), body.values()):
            members[:] = ["(a reply)" if is_reply(part) else part for part in members]
        return request | {"body": body}
    return request


def _without_headers(value: Value) -> Value:
    """Those of a response are mostly dates, ids and quotas. One that matters shows in the step that uses it."""
    if isinstance(value, dict) and "status" in value and "headers" in value:
        return {key: member for key, member in value.items() if key != "headers"}
    return value


def _in_order(strand: str, parts: list[Entry | Exchange], forks: dict[int, float]) -> list[Entry | Exchange]:
    """By time, except that the branches of one fork stand together, in the order of their items.

    `forks` has the time of each fork by its slot.
    """

    def place(part: Entry | Exchange) -> tuple[Any, ...]:
        if not (numbers := re.findall(r"\d+", part.strand.removeprefix(strand))):
            return (part.started,)
        return (forks.get(int(numbers[0]), 0), *map(int, numbers), part.started)

    return sorted(parts, key=place)
