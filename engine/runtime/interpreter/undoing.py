"""Runs the `undo` of the steps that have succeeded, newest first.

Each runs on a strand of its own, and changes nothing that the rest of the run sees. So `resume` can try one that has
failed again without touching any other part of the journal.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager

from engine.errors import StepError
from engine.project.model.steps import Step, Steps
from engine.runtime.interpreter.branches import fork
from engine.runtime.interpreter.frames import Frame
from engine.runtime.journal.clock import standing_still, time_limit
from engine.runtime.journal.digest import digest_of
from engine.runtime.journal.rewind import UNDO
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Signal
from engine.runtime.journal.strand import Strand
from engine.runtime.journal.undos import LeftUndo
from engine.store.records import Entry

RunSteps = Callable[[Frame, Entry, Steps], object]
_UNDONE = "undone"
_MOST_NAMED = 3


def _name(step: Step, strand: Strand) -> Hashable:
    return id(step), digest_of(list(strand.item))


@contextmanager
def undoable(frame: Frame, entry: Entry, step: Step) -> Iterator[None]:
    """Around a step that has an `undo`."""
    strand, salt = frame.strand, frame.strand.salt
    frame.run.writer.allow_undo()
    # With the idempotency key of a write that has been undone, a service would not make it again.
    if strand.undone and (times := strand.undone[_name(step, strand)]):
        strand.salt = f"{salt}+{times}"
    try:
        yield
    except StepError as error:
        if error.outcome_unknown:
            note = "It is not known whether this step took effect, so its undo does not run"
            frame.run.log.message(entry, strand.key, "warning", note)
        raise
    finally:
        strand.salt = salt


def leave_undo(frame: Frame, step: Step, first_write: int) -> None:
    """After the step has succeeded. `first_write` is where its writes begin in `attempts.made`."""
    strand, writes = frame.strand, frame.strand.attempts.made[first_write:]
    origins = frozenset(write.origin for write in writes)
    unsafe = frozenset(write.origin for write in writes if write.state == "finished" and not write.may_reset)
    place = (_name(step, strand), strand.attempts.place) if strand.attempts.depth else None
    undo = LeftUndo(step, frame.copy_for_undo(), place, origins, unsafe)
    any(earlier.replace_by(undo) for earlier in reversed(strand.earlier_undos))
    strand.undos.append(undo)


def run_undos(run_steps: RunSteps, frame: Frame, entry: Entry, undos: Sequence[LeftUndo]) -> bool:
    """Gives whether all succeeded when they first ran. The failures are in `RunState.failed_undos`."""
    run, strand, failed = frame.run, frame.strand, list[int]()
    make_strand = fork(frame, entry, len(undos), UNDO)
    with standing_still(strand):
        for index, undo in enumerate(reversed(undos)):
            own = make_strand(index)
            own.is_undoing, own.was_followed, own.earlier_undos = True, False, ()
            own.salt = f"+{strand.undone.total()}" if strand.undone else ""
            if error := _run(run_steps, own, entry, undo):
                run.failed_undos[own.key] = undo.step, error
                failed.append(index)
    # A resume may mend a failed undo, and what the strand did next must not depend on that.
    failed = run.journal.note(strand, entry, _UNDONE, failed)
    if strand.attempts.depth:
        _tell_attempts(strand, undos[::-1], set(failed))
    return not failed


def _run(run_steps: RunSteps, strand: Strand, parent: Entry, undo: LeftUndo) -> StepError | None:
    frame, step = undo.frame, undo.step
    frame.strand, run = strand, frame.run
    assert step.options.undo is not None
    run.undo_strands.add(strand.key)
    entry = run.log.begin(parent, strand.key, "section", f"undo {step.name}", {"role": "undo"} | step.detail)
    try:
        with time_limit(strand, run.limits.operation_seconds, "limits.operation_seconds"):
            run_steps(frame, entry, step.options.undo)
        for unseen in strand.unseen:
            raise unseen
    except StepError as error:
        run.log.end(entry, "error", error.message)
        return error
    except Signal as signal:
        run.log.end(entry, signal.status)
        run.undo_stops.append(signal)
        raise
    run.log.end(entry, "success")
    return None


def _tell_attempts(strand: Strand, undos: Sequence[LeftUndo], failed: set[int]) -> None:
    """A later attempt has to send an undone write again, and to ask about one whose undo has failed."""
    undone = {origin for index, undo in enumerate(undos) if index not in failed for origin in undo.origins}
    strand.attempts.note_undone(undone, {origin for index in failed for origin in undos[index].origins})
    strand.undone = strand.undone + Counter(undo.place[0] for undo in undos if isinstance(undo.place, tuple))


def with_what_is_left(error: StepError | None, run: RunState) -> StepError:
    """The run's error, with what has not been undone. The project never sees this text, which a resume may change."""
    parts, failed = [error.message] if error else [], [run.failed_undos[key] for key in sorted(run.failed_undos)]
    for write in sorted(run.not_undone)[:_MOST_NAMED]:
        parts.append(f"{write} was under way when the run was cancelled, so it may have happened, and is not undone")
    for step, failure in failed[:_MOST_NAMED]:
        parts.append(f'The undo of the step "{step.name}" ({step.position}) failed: {failure.message}')
    if more := sum(max(len(listed) - _MOST_NAMED, 0) for listed in (failed, run.not_undone)):
        parts.append(f"The log has {more:,} more")
    if failed:
        parts.append("`studiolo resume` tries only the undoing again")
    ending = error or (failed[0][1] if failed else StepError("", outcome_unknown=True))
    ending.message = ". ".join(part.rstrip(".") for part in parts)
    return ending
