"""What unwinds a run without being a failure of a step. `Eval` and `on_error` cannot catch these."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.errors import StepError, UsageError

if TYPE_CHECKING:
    from engine.runtime.strand import Deadline


class Signal(BaseException):
    # The status of all that it unwinds.
    status = "interrupted"


class Interrupted(Signal):
    """The process is asked to stop. The run can be resumed."""


class Cancelled(Signal):
    status = "cancelled"


class Waiting(Signal):
    """A question has no answer yet."""

    status = "waiting"


class TimedOut(Signal):
    """Unwinds to the step or operation that set the deadline, where `error` becomes an ordinary failure."""

    status = "error"

    def __init__(self, deadline: Deadline, error: StepError) -> None:
        self.deadline = deadline
        self.error = error


class ReplayMismatch(UsageError):
    """The run asks for something other than what its journal holds."""
