"""What unwinds a run without being a failure of a step. `Eval` and `on_error` cannot catch these."""

from __future__ import annotations

from typing import TYPE_CHECKING

from engine.errors import StepError, UsageError

if TYPE_CHECKING:
    from engine.runtime.journal.strand import Deadline


class Signal(BaseException):
    # The status that the run, and each row of the log that it unwinds, ends with.
    status = "interrupted"


class Interrupted(Signal):
    """The process is asked to stop. The run can be resumed."""


class Cancelled(Signal):
    status = "cancelled"


class Waiting(Signal):
    """What the strand waits for has not come yet."""

    status = "waiting"


class InDoubt(Waiting):
    """The question is about a write. Until it is answered, a loop begins no further item."""


class TimedOut(Signal):
    """Unwinds to the step or operation that set the deadline, where `error` becomes an ordinary failure."""

    status = "error"

    def __init__(self, deadline: Deadline, error: StepError) -> None:
        self.deadline = deadline
        self.error = error


class ReplayMismatch(UsageError):
    """The run asks for something other than what its journal holds."""

    # What differs, without the advice that a run adds to it.
    reason = ""


# What reading damaged data raises.
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


class DamagedRun(ReplayMismatch):
    """A stored row of the run is not as it was written. `fault` names the row, and says what is wrong with it."""

    def __init__(self, run: str, fault: str) -> None:
        advice = f"It is left as it was. Restore the store from a backup, or end it with `studiolo cancel {run}`"
        super().__init__(f"the run {run} is damaged, and cannot continue: {fault}. {advice}")
