"""The state of one run of a script, and how a failure gets its position."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from engine.data.values import Value
from engine.errors import Position, ScriptError, StepError
from engine.script.host import Host
from engine.script.values import too_large


class Frame:
    __slots__ = ("arguments", "bound", "host", "labelled", "locals")

    def __init__(self, host: Host, arguments: Sequence[Value], bound: Mapping[str, Value] | None) -> None:
        self.host = host
        self.arguments = arguments
        self.bound = bound
        self.locals = {**bound} if bound else {}
        # Arrays that can be indexed by name too. The names are kept here, by id, so that the arrays stay plain.
        self.labelled: dict[int, tuple[list[Value], list[str]]] = {}

    def labels_of(self, array: Value) -> list[str] | None:
        entry = self.labelled.get(id(array))
        return entry[1] if entry else None


Code: TypeAlias = Callable[[Frame], Value]

# The exceptions that a bad value can cause. Anything else is a signal from the host, and passes through.
FAILURES = (StepError, ArithmeticError, ValueError, RecursionError, MemoryError)


class Site(NamedTuple):
    """Where an expression stands."""

    locate: Callable[[int], Position]
    offset: int

    def failure(self, error: BaseException) -> StepError:
        """The error to raise. The innermost expression gives the position."""
        failure = error if isinstance(error, StepError) else _translate(error)
        if failure.position is None:
            failure.position = self.locate(self.offset)
        return failure


def _translate(error: BaseException) -> ScriptError:
    if isinstance(error, RecursionError):
        return ScriptError("calls, brackets and values nest too deep together; split the script into simpler steps")
    if isinstance(error, MemoryError):
        return ScriptError("there is not enough memory for this value; build it in parts")
    if isinstance(error, OverflowError):
        return too_large()
    if isinstance(error, ArithmeticError):
        return ScriptError("this calculation has no result; check its numbers for infinity and NaN")
    return ScriptError(f"this value cannot be used here: {error}")
