"""Marks text that a project makes from the message of a caught failure. To raise such text passes that failure on."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count
from typing import NamedTuple

from engine.data.values import Value
from engine.errors import Cause, ErrorKind, StepError

# Among a run's `marks` once it has caught a failure. Until then, nothing has to be searched for a `FailureText`.
HAS_CAUGHT = "a failure was caught"
# Longer text loses the mark, because only plain text can grow in place, as a report that collects messages does.
LONGEST_MARKED = 100_000
_ORDER = count()


class Caught(NamedTuple):
    """What is kept of a caught failure. The error itself would keep its traceback alive, and all the values in that."""

    # First, so that the later of two is the greater.
    order: int
    # The execution of an operation that caught it. Only that one can pass it on.
    catcher: object
    causes: list[Cause]
    row: int | None
    kind: ErrorKind
    status: int | None
    retryable: bool
    retry_after: float | None

    @classmethod
    def of(cls, error: StepError, catcher: object) -> Caught:
        how = (error.kind, error.status, error.retryable, error.retry_after)
        return cls(next(_ORDER), catcher, error.causes, error.row, *how)

    def pass_to(self, error: StepError) -> None:
        error.causes, error.row, error._kind, error.status = self.causes, self.row, self.kind, self.status
        error.retryable, error.retry_after = self.retryable, self.retry_after
        error.outcome_unknown = self.kind == "unknown_outcome"


class FailureText(str):
    """Ordinary text that knows the failure which it tells of. Text that is added to it tells of that failure too."""

    __slots__ = ("failure",)
    failure: Caught

    def __add__(self, after: str) -> str:
        failure = max(self.failure, after.failure) if type(after) is FailureText else self.failure
        return _marked(str.__add__(self, after), failure)

    def __radd__(self, before: str) -> str:
        return _marked(str.__add__(before, self), self.failure)


_CONTAINERS = frozenset({list, tuple, dict})
# No value of another type can give a mark.
MAY_HOLD_MARK = _CONTAINERS | {FailureText}


def failure_text(text: str, error: StepError, catcher: object) -> str:
    marked = FailureText(text)
    marked.failure = Caught.of(error, catcher)
    return marked


def made_from(text: str, ingredients: Collection[Value]) -> str:
    """The text, marked with the latest failure among the values that it was computed from."""
    if type(text) is not str or MAY_HOLD_MARK.isdisjoint(map(type, ingredients)) or len(text) > LONGEST_MARKED:
        return text
    parts, room, failures = list(ingredients), len(text), list[Caught]()
    for part in parts:
        room -= len(part) if type(part) in _CONTAINERS else 0
        # Text that is one of the values, or too short to hold them all, was only picked from them, as by `IfEmpty`.
        if part is text or room < 0:
            return text
        if type(part) is FailureText:
            failures.append(part.failure)
        elif type(part) in _CONTAINERS:
            parts += part.values() if type(part) is dict else part
    return _marked(text, max(failures)) if failures else text


def _marked(text: str, failure: Caught) -> str:
    if len(text) > LONGEST_MARKED:
        return text
    marked = FailureText(text)
    marked.failure = failure
    return marked
