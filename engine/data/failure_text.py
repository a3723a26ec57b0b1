"""Marks text that a project makes from the message of a caught failure. To raise such text passes that failure on."""

from __future__ import annotations

from collections.abc import Collection
from itertools import count
from typing import NamedTuple

from engine.errors import Cause, ErrorKind, StepError

# Among a run's `marks` once it has caught a failure. Until then, nothing has to be searched for a `FailureText`.
HAS_CAUGHT = "a failure was caught"
# Longer text loses the mark, because only plain text can grow in place, as a report that collects messages does.
LONGEST_MARKED = 100_000
_ORDER = count()


class Caught(NamedTuple):
    """What is kept of a caught failure. The error itself would keep its traceback alive, and all the values in that."""

    order: int
    # The execution of an operation that caught it. Only that one can pass it on.
    catcher: object
    causes: list[Cause]
    row: int | None
    kind: ErrorKind
    status: int | None
    retryable: bool
    retry_after: float | None

    def pass_to(self, error: StepError) -> None:
        error.causes, error.row, error._kind, error.status = self.causes, self.row, self.kind, self.status
        error.retryable, error.retry_after = self.retryable, self.retry_after
        error.outcome_unknown = self.kind == "unknown_outcome"


class FailureText(str):
    """Ordinary text that knows the failure which it tells of. Text that is added to it tells of that failure too."""

    __slots__ = ("failure",)
    failure: Caught

    def __add__(self, after: str) -> str:
        return made_from("".join((self, after)), (self, after))

    def __radd__(self, before: str) -> str:
        return made_from("".join((before, self)), (before, self))


def failure_text(text: str, error: StepError, catcher: object) -> str:
    how = (error.kind, error.status, error.retryable, error.retry_after)
    return _marked(text, Caught(next(_ORDER), catcher, error.causes, error.row, *how))


def made_from(text: str, ingredients: Collection[object]) -> str:
    """The text, marked with the latest failure among the values that it was computed from."""
    if type(text) is not str or len(text) > LONGEST_MARKED:
        return text
    waiting, room, failures = list(ingredients), len(text), []
    for part in waiting:
        if isinstance(part, list | tuple | dict):
            room -= len(part)
        # Text that is one of the values, or too short to hold them all, was only picked from them, as by `IfEmpty`.
        if part is text or room < 0:
            return text
        if type(part) is FailureText:
            failures.append(part.failure)
        elif isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
    return _marked(text, max(failures, key=lambda one: one.order)) if failures else text


def _marked(text: str, failure: Caught) -> FailureText:
    marked = FailureText(text)
    marked.failure = failure
    return marked
