"""Where a running mapping is. Its nodes keep this up to date, and its functions read it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextvars import ContextVar
from typing import Literal

from engine import Position, StepContext, StepError, Value
from operations.rejects import Rejects

# One list of sort keys, and whether it ascends.
Ordering = tuple[list[Value], bool]


class Cursor:
    """A loop's place in its items. The top of a mapping counts as a loop over one item."""

    def __init__(self, items: Sequence[Value], source: str) -> None:
        self.items = items
        self.source = source
        self.read = 0
        self.built = 0
        # The loop's `map`, if its lists are joined.
        self.flattened: object = None
        # What `SetInstances` and `SortInstances` have set for the loops inside the current record, by loop name.
        self.instances: dict[str, list[Value]] = {}
        self.orderings: dict[str, list[Ordering]] = {}


class Transformation:
    def __init__(self, step: StepContext, loop_names: Collection[str], rejects: Rejects | None) -> None:
        self.step = step
        self.rejects = rejects
        self.loop_names = loop_names
        top = Cursor([None], "")
        top.read = top.built = 1
        self.cursors = [top]
        # The items of the loops, by their `as` names, and the parts of the innermost for `ArgumentList`.
        self.bound: dict[str, Value] = {}
        self.arguments: list[Value] = []
        self.part: Literal["script", "each", "where", "field"] = "script"
        self.is_unmapped = False
        self.as_text = False
        self.loops_begun: set[Position] = set()

    def locate(self, error: StepError, field: str) -> None:
        """Start the error's message with the target field and the records that it was built from."""
        records = [f"record {cursor.read:,} of {cursor.source}" for cursor in reversed(self.cursors[1:])]
        subject = f'the field "{field}"' if field else "the mapping"
        subject = subject if self.part == "field" else f'"{self.part}" of {subject}'
        error.message = f"{subject}{', in ' * bool(records)}{', in '.join(records)}: {error.message}"


# None in a step without a mapping.
RUNNING: ContextVar[Transformation | None] = ContextVar("transformation", default=None)


def running_in(step: StepContext, function: str) -> Transformation:
    state = RUNNING.get()
    # An operation that a mapping calls has steps of its own.
    if state is None or state.step is not step:
        raise StepError(f'{function} works only in a transform step that has a "mapping"', retryable=False)
    return state
