"""Runs a run in this process: from its start, through what its journal holds, to its end or its next wait."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from engine.data.values import Value
from engine.errors import StepError, StoreError
from engine.runtime.interpreter.branches import Outcome, most_urgent
from engine.runtime.interpreter.frames import Activation, Frame
from engine.runtime.interpreter.interpreter import Interpreter, StepHook
from engine.runtime.journal.in_doubt import UnusableAnswer
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Cancelled, DamagedRun, ReplayMismatch, Signal, Waiting
from engine.runtime.journal.strand import Strand
from engine.runtime.runs.execution import Execution, Run
from engine.runtime.runs.start import Start
from engine.store.codec import encode
from engine.store.logs.logs import describe_wait
from engine.store.records import UNFINISHED, RunRecord, Wait, in_item_order
from engine.store.secrets.secrets import MASK
from engine.store.tables.triggers import response_globals
from engine.store.tables.writer import RunWriter, write_before_exit

# The undos of a cancelled run have this strand, as if it forked after all that the run's own strand could ever do.
_CANCEL_STRAND = "/999999999.0"
_LATE = "An operation that starts itself again without waiting has only the time that its callers have left"


class LocalExecution(Execution):
    def __init__(self, state: RunState, start: Start, handed_down: Mapping[str, object], hook: StepHook | None) -> None:
        definition, secrets = state.definition, state.secrets
        self.id = state.id
        self.operation = start.operation
        self.folder = state.definition.files.folder
        self.secrets = {name: state.secrets.values[name] for name in start.secrets if name in state.secrets.values}
        # A worker sets this, because its caller can read the globals only from the store.
        self.stores_globals = False
        # For a stored run: its record before the takeover, and the answers given with that. See `_give_back`.
        self.taken_over: tuple[RunRecord, Sequence[Wait]] | None = None
        # For an owner: assembles the run anew from the store, for a further replay.
        self.again: Callable[[RunWriter], LocalExecution] | None = None
        self.state = state
        self._start = start
        self._handed_down = handed_down
        self._hook = hook
        self._variables = start.variables(state.definition, state.secrets)
        # The timers for which the run has been replayed, because they had come near.
        self._held_timers: set[str] = set()
        state.start_values = partial(start.all_values, definition, secrets)
        state.start_of = lambda *parts: start.detached(definition, *parts).stored(secrets)

    def interrupt(self) -> None:
        """The run stops at its next checkpoint, and is left interrupted."""
        self.state.clock.stopping.set()

    def abandon(self) -> None:
        # If it stayed "running", a server would take it for the run of a dead process, and continue it.
        write_before_exit(lambda: self.state.writer.finish("interrupted", None))

    def run(self) -> Run:
        status = "interrupted"
        try:
            while (run := self._replay()).status == "running":
                self._begin_again()
            status = run.status
            return run
        except UnusableAnswer as unusable:
            self._give_back(str(unusable), unusable.question)
            raise
        except DamagedRun as damage:
            self._give_back(str(damage))
            raise
        except ReplayMismatch as mismatch:
            advice = "It did nothing there. Undo the change to the project or to a secret, or start a new run"
            if self.state.journal.has_older_release:
                advice += ". It began under an older Studiolo, so the cause may also be a change in CHANGELOG.md"
            self._give_back(problem := f"the run {self.id} cannot be replayed: {mismatch}. {advice}")
            explained = ReplayMismatch(problem)
            explained.reason = str(mismatch)
            raise explained from None
        except StoreError as error:
            error.during_run = True
            error.add_note(f"The run stopped there. To continue it: studiolo resume {self.id}")
            raise
        except KeyboardInterrupt:
            self.interrupt()
            with suppress(StoreError):
                self.state.writer.finish("interrupted", None)
            raise
        except Exception as bug:
            message = f"internal error: {type(bug).__name__}: {bug}"
            self._finish("error", Outcome(error=StepError(message)))
            raise
        finally:
            self.state.writer.release()
            self.state.observer.ended(status)

    def _replay(self) -> Run:
        """The status is "running" if the run needs a further replay at once."""
        state = self.state
        outcome, raised = self._work()
        if raised is not None and not isinstance(raised, Signal):
            raise raised
        if raised is None and (skipped := state.journal.first_unreplayed()):
            end = f"fails ({state.secrets.mask_text(str(outcome.error))})" if outcome.error else "ends"
            held = f"a {skipped.kind} effect that its journal holds (row {skipped.id})"
            raise ReplayMismatch(f"it now {end} before {held}")
        if raised is None:
            return self._finish("error" if state.failed_undos else outcome.status, outcome)
        if isinstance(raised, Waiting) and self.again and self._has_near_timer():
            state.writer.commit()
            return Run(self.id, "running")
        return self._finish(raised.status, Outcome())

    def _has_near_timer(self) -> bool:
        """One branch may have left its timer long before the others came to their end."""
        soon, waits = time.time() + self.state.limits.hold_seconds, self.state.journal.waits.values()
        near = {one.id for one in waits if one.kind == "timer" and not one.answer and (one.expires or 0) <= soon}
        is_new, self._held_timers = not near <= self._held_timers, near
        return is_new

    def _begin_again(self) -> None:
        assert self.again
        writer, stopping = self.state.writer.successor(), self.state.clock.stopping
        try:
            execution = self.again(writer)
        except BaseException:
            writer.release()
            raise
        execution.state.clock.stopping = stopping
        self.state, self._variables = execution.state, execution._variables

    def _work(self) -> tuple[Outcome, BaseException | None]:
        state, start = self.state, self._start
        strand = Strand("", start.seed, start.seed, 0.0)
        state.journal.look_ahead(strand)
        frame = Frame(state, strand, self._variables, Activation(start.operation, None), 0, self._handed_down)
        interpreter = Interpreter(state, self._handed_down, self._hook)
        if start.step is None:
            outcome, raised = self._guarded(lambda: interpreter.run_chain(frame, None, start.inputs, False))
        else:
            outcome, raised = self._guarded(partial(interpreter.run_alone, frame, start.step, start.inputs))
        strands = [strand, *sorted(state.detached, key=_order)]
        if not (raised or outcome.error):
            outcome = self._with_overlooked_failures(outcome, strands)
        # A real run is replayed before it is undone, so that a crash finds the same undos again.
        is_cancelled = state.is_cancelling or (isinstance(raised, Cancelled) and not self.again)
        if is_cancelled and (raised is None or isinstance(raised, Cancelled)):
            raised = most_urgent(state.undo_stops) if state.undo_stops else None
            frame.strand = Strand(_CANCEL_STRAND, start.seed, f"{start.seed} cancelled", 0.0)
            frame.strand.is_undoing = True
            self._withdraw_waits()
            raised = raised or self._undo_the_rest(interpreter, frame, strands) or Cancelled()
        elif outcome.error and not raised:
            raised = self._undo_the_rest(interpreter, frame, strands)
        return outcome, raised

    def _guarded(self, work: Callable[[], Outcome]) -> tuple[Outcome, BaseException | None]:
        """Also waits for the calls that run alongside, and gives the most urgent of all that was raised."""
        outcome, raised = Outcome(), list[BaseException]()
        try:
            outcome = work()
        except Signal as signal:
            raised.append(signal)
        except Exception as failure:
            self.interrupt()
            raised.append(failure)
        raised += self.state.threads.finish()
        return outcome, most_urgent(raised) if raised else None

    def _with_overlooked_failures(self, outcome: Outcome, strands: list[Strand]) -> Outcome:
        state, start = self.state, self._start
        unseen = [failure for strand in strands for failure in strand.unseen]
        if late := [state.late[one] for one in sorted(state.late, key=_order)]:
            return Outcome(error=_standing_for(late + unseen, f"{late[0].message}. {_LATE}"))
        if unseen:
            return Outcome(error=_unseen_error(unseen))
        has_caller = not start.step and state.definition.operations[start.operation].api
        return self._as_response(outcome) if has_caller else outcome

    def _undo_the_rest(self, interpreter: Interpreter, frame: Frame, strands: list[Strand]) -> BaseException | None:
        """Undoes the steps that no operation's failure has, such as those of calls that ran alongside."""
        frame.strand.undos = [
            undo for strand in strands if strand is frame.strand or not strand.is_undoing for undo in strand.undos
        ]
        if not (frame.strand.undos and (entry := interpreter.first_entry)):
            return None
        return self._guarded(lambda: Outcome(interpreter.undo(frame, entry, 0)))[1]

    def _withdraw_waits(self) -> None:
        """A cancelled run waits for nothing more but what its undos need."""
        state = self.state
        undoing = tuple(f"{key}/" for key in (_CANCEL_STRAND, *state.undo_strands))
        for wait in list(state.journal.waits.values()):
            if not f"{wait.strand}/".startswith(undoing):
                state.journal.end_wait(wait.id, "withdrawn")

    def _as_response(self, outcome: Outcome) -> Outcome:
        """A trigger's run has not succeeded if its caller cannot be answered."""
        from engine.runtime.responses import response_fault

        asked = response_globals(self._variables.all())
        if not (fault := asked and response_fault(asked, outcome.value)):
            return outcome
        error = StepError(fault)
        error.operation = self.operation
        return Outcome(error=error)

    def _give_back(self, problem: str, *unusable: Wait) -> None:
        """A stored run to which nothing has been committed is left as it was found, with a note of the problem.

        A question with an `unusable` answer is open again in any case, also if another process recorded that answer.
        """
        from engine.store.tables.handovers import note_problem

        writer = self.state.writer
        # A read-only replay gets here too, and must write nothing.
        if self.taken_over:
            note_problem(writer.database, writer.run, self.state.secrets.mask_text(problem))
        if self.taken_over and writer.defers_rows:
            found, answered = self.taken_over
            writer.give_back(found, [*answered, *unusable])
        else:
            for question in unusable:
                writer.save_wait(question._replace(answer=None, answered_by=None, answered=None, value=None))
            writer.finish("interrupted", None)

    def _finish(self, status: str, outcome: Outcome) -> Run:
        state, failure = self.state, outcome.error
        stored: dict[str, Value] = {"causes": failure.causes, "row": failure.row} if failure else {"causes": None}
        if status not in UNFINISHED and (state.failed_undos or state.not_undone):
            from engine.runtime.interpreter.undoing import with_what_is_left

            stored["failed_undos"] = {strand: error.causes for strand, (_, error) in state.failed_undos.items()}
            failure, outcome = with_what_is_left(failure, state), Outcome()
        error = state.secrets.mask(_describe(failure)) if failure else None
        result = state.secrets.mask(outcome.value)
        stored = {"result": result, "error": error} | stored
        if self.stores_globals:
            stored["globals"] = self._masked_globals()
        elif state.definition.operations[self.operation].api:
            stored["globals"] = response_globals(self._masked_globals())
        waits = state.journal.waits.values()
        status = state.writer.finish(status, encode(stored, state.secrets), waits)
        still_open = in_item_order(one for one in waits if not one.answer) if status in UNFINISHED else ()
        return Run(self.id, status, result, error, list(map(describe_wait, still_open)), self._masked_globals)

    def _masked_globals(self) -> dict[str, Value]:
        secrets = self.state.secrets
        names = {name.lower() for name in secrets.values}
        values = self._variables.all()
        return secrets.mask({name: MASK if name.lower() in names else value for name, value in values.items()})  # type: ignore[no-any-return]


def _order(strand: Strand) -> tuple[int, str]:
    return len(strand.key), strand.key


def _unseen_error(failures: list[StepError]) -> StepError:
    first, others = failures[0], f", or at {len(failures) - 1:,} more" * (len(failures) > 1)
    unseen = f'Nothing looked at this failure in "{first.operation}"{others}'
    advice = 'to go on after one, use the result of the call, or give the operation that is called an "on_failure"'
    return _standing_for(failures, f"{first.message.rstrip('.')}. {unseen}; {advice}")


def _standing_for(failures: list[StepError], message: str) -> StepError:
    """It has the place of the first failure, and a resume goes back to all of them."""
    error = StepError(message, position=failures[0].position)
    error.items, error.row = failures[0].items, failures[0].row
    error.operation, error.causes = failures[0].operation, [cause for one in failures for cause in one.causes]
    return error


def _describe(error: StepError) -> dict[str, Any]:
    file, line, _ = error.position or (None, None, None)
    items = {"items": error.items} if error.items else {}
    numbers = " > ".join(f"{'pass' if one['preview'] is None else 'item'} {one['number']}" for one in error.items)
    message = f"{error.message} (at {numbers})" if numbers else error.message
    return {"message": message, "kind": error.kind, "operation": error.operation, "file": file, "line": line} | items
