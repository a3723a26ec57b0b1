"""The value of a write that a person says has happened, without saying what it gave. Reading it is an error."""

from typing import NamedTuple

from engine.errors import Cause, StepError


class Gap(NamedTuple):
    write: str
    cause: Cause

    def error(self, reader: str) -> StepError:
        advice = "`studiolo resume` asks about it again; then answer with --already-done --value JSON"
        message = f"{reader} is not known, because {self.write} was marked as already done without a value. {advice}"
        error = StepError(message, retryable=False)
        error.causes = [self.cause]
        return error
