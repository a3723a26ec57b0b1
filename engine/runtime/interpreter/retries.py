"""A step's `retry`: which failures get another attempt, and when."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from engine.data.values import Value
from engine.errors import Cause, StepError
from engine.project.model.steps import Retry, StepOptions
from engine.runtime.interpreter.context import StepContext
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.variables import Variables
from engine.runtime.journal.leftovers import Write
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.undos import EarlierUndos

_LONGEST_BACKOFF_SECONDS = 300
_KEPT = 'each attempt got the first answer to its writes; to send one again, mark its step "idempotent: true"'


class _LoopGlobals:
    """Undoes what an attempt's loops did to the globals, so that a loop which begins again does not add twice."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._at_start = variables.held()
        self._at_first_loop: Variables | None = None

    def note_loop(self) -> None:
        self._at_first_loop = self._at_first_loop or self._variables.copy()

    def begin_again(self, *, undo: bool) -> None:
        if self._at_first_loop and undo:
            self._variables.restore(self._at_first_loop, self._at_start)
        self._at_start, self._at_first_loop = self._variables.held(), None


def with_retries(attempt: Callable[[], Value], options: StepOptions, frame: Frame, step: StepContext) -> Value:
    retry, strand, previous = options.retry, frame.strand, frame.value
    assert retry is not None
    named, unseen_before = strand.writes_named, set(strand.unseen)
    number, earlier_causes, loop_globals = 0, list[Cause](), _LoopGlobals(frame.variables)
    with strand.attempts.retrying(loop_globals.note_loop) as retrying, _earlier_undos(strand) as undos:
        while True:
            number, first_slot, unseen = number + 1, strand.slot, set(strand.unseen) - unseen_before
            try:
                return attempt()
            except StepError as error:
                in_doubt = [write for write in retrying.made if write.state == "unknown"]
                # A resume goes back to the first attempt, unless that would take it past an effect that succeeded.
                if strand.slot == first_slot + 1 and error.causes and not in_doubt:
                    error.causes = earlier_causes = earlier_causes + error.causes
                else:
                    earlier_causes = []
                if number == retry.attempts > 1 and retrying.made and not retrying.may_vary:
                    error.message += f" ({_KEPT})"
                if number >= retry.attempts or not _may_pass(error, retry):
                    raise
                if not (options.idempotent or _are_named([error, *in_doubt], retry)):
                    if not error.outcome_unknown:
                        error.message += f" (not tried again: the outcome of {in_doubt[0].about} is unknown)"
                    raise
                failure = error
            finally:
                # Forget earlier attempts' unseen failures, except for loop items that this attempt did not have.
                places = retrying.places() if unseen else ()
                strand.unseen = {one: at for one, at in strand.unseen.items() if not (one in unseen and at in places)}
            _wait(number, retry, failure, step)
            frame.run.unknown_writes.difference_update(write.identity for write in in_doubt)
            # If only its globals can make the next attempt differ, they may be counting the attempts, and stay.
            loop_globals.begin_again(undo=retrying.may_vary)
            retrying.begin_again(forget=options.idempotent)
            undos.begin_again(forget=options.idempotent)
            strand.forget_writes(keep=named)
            frame.value, frame.gap = previous, None


@contextmanager
def _earlier_undos(strand: Strand) -> Iterator[EarlierUndos]:
    outer, undos = strand.earlier_undos, EarlierUndos(strand.undos)
    strand.earlier_undos = (*outer, undos)
    try:
        yield undos
    finally:
        strand.earlier_undos = outer
        undos.end()


def _may_pass(error: StepError, retry: Retry) -> bool:
    return error.retryable if retry.statuses is None or error.status is None else error.status in retry.statuses


def _are_named(failures: list[StepError | Write], retry: Retry) -> bool:
    """Whether `retry.statuses` names each of these whose outcome is unknown."""
    unknown = [one for one in failures if not isinstance(one, StepError) or one.outcome_unknown]
    return all(one.status in (retry.statuses or ()) for one in unknown)


def _wait(number: int, retry: Retry, error: StepError, step: StepContext) -> None:
    backoff = min(retry.delay * 2 ** (number - 1), max(_LONGEST_BACKOFF_SECONDS, retry.delay))
    delay = max(backoff * step.random.uniform(1, 1.25), error.retry_after or 0)
    with step.section(f"attempt {number} of {retry.attempts}", failure=error.message, delay=round(delay, 3)):
        try:
            step.sleep(delay)
        except StepError as late:
            error.message = f"{error.message} (not tried again: {late.message})"
            raise error from None
