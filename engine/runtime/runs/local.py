"""Runs a run in this process: from its start, through what its journal holds, to its end or its next wait."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from engine.data.values import Value
from engine.errors import StepError, StoreError
from engine.runtime.interpreter.branches import Outcome, most_urgent
from engine.runtime.interpreter.frames import Activation, Frame
from engine.runtime.interpreter.interpreter import Interpreter, StepHook
from engine.runtime.journal.in_doubt import UnusableAnswer
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Cancelled, DamagedRun, ReplayMismatch, Signal
from engine.runtime.journal.strand import Strand
from engine.runtime.runs.execution import Execution, Run
from engine.runtime.runs.start import Start
from engine.store.codec import encode
from engine.store.logs.logs import describe_question
from engine.store.records import Question, RunRecord, in_item_order
from engine.store.secrets.secrets import MASK
from engine.store.tables.events import is_delivery, response_globals
from engine.store.tables.writer import write_before_exit

_LATE = "An operation that starts itself again without waiting has only the time that its callers have left"


class LocalExecution(Execution):
    def __init__(self, state: RunState, start: Start, handed_down: Mapping[str, object], hook: StepHook | None) -> None:
        self.id = state.id
        self.operation = start.operation
        self.folder = state.definition.files.folder
        self.secrets = {name: state.secrets.values[name] for name in start.secrets if name in state.secrets.values}
        # A worker sets this, because its caller can read the globals only from the store.
        self.stores_globals = False
        # For a stored run: its record before the takeover, and the answers given with that. See `_give_back`.
        self.taken_over: tuple[RunRecord, Sequence[Question]] | None = None
        self._state = state
        self._start = start
        self._handed_down = handed_down
        self._hook = hook
        self._variables = start.variables(state.definition, state.secrets)

    def interrupt(self) -> None:
        """The run stops at its next checkpoint, and is left interrupted."""
        self._state.clock.stopping.set()

    def abandon(self) -> None:
        # If it stayed "running", a server would take it for the run of a dead process, and continue it.
        write_before_exit(lambda: self._state.writer.finish("interrupted", None))

    def run(self) -> Run:
        state, status = self._state, "interrupted"
        try:
            outcome, raised = self._work()
            if raised is not None and not isinstance(raised, Signal):
                raise raised
            if raised is None and (skipped := state.journal.first_unreplayed()):
                end = f"fails ({state.secrets.mask_text(str(outcome.error))})" if outcome.error else "ends"
                held = f"a {skipped.kind} effect that its journal holds (row {skipped.id})"
                raise ReplayMismatch(f"it now {end} before {held}")
            run = self._finish(raised.status, Outcome()) if raised else self._finish(outcome.status, outcome)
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
            if state.journal.has_older_release:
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
                state.writer.finish("interrupted", None)
            raise
        except Exception as bug:
            message = f"internal error: {type(bug).__name__}: {bug}"
            self._finish("error", Outcome(error=StepError(message)))
            raise
        finally:
            state.writer.release()
            state.observer.ended(status)

    def _work(self) -> tuple[Outcome, BaseException | None]:
        state, start = self._state, self._start
        strand = Strand("", start.seed, start.seed, 0.0)
        state.journal.look_ahead(strand)
        frame = Frame(state, strand, self._variables, Activation(start.operation, None), 0, self._handed_down)
        interpreter = Interpreter(state, self._handed_down, self._hook)
        outcome, raised = Outcome(), list[BaseException]()
        try:
            if start.step is None:
                outcome = interpreter.run_chain(frame, None, start.inputs, from_globals=False)
            else:
                outcome = interpreter.run_alone(frame, start.step, start.inputs)
        except Signal as signal:
            raised.append(signal)
        except Exception as failure:
            self.interrupt()
            raised.append(failure)
        raised += state.threads.finish()
        unseen = [failure for one in (strand, *sorted(state.detached, key=_order)) for failure in one.unseen]
        late = [state.late[one] for one in sorted(state.late, key=_order)]
        if late and not outcome.error:
            outcome = Outcome(error=_standing_for(late + unseen, f"{late[0].message}. {_LATE}"))
        elif unseen and not outcome.error:
            outcome = Outcome(error=_unseen_error(unseen))
        if not (outcome.error or raised or start.step) and state.definition.operations[start.operation].api:
            outcome = self._as_response(outcome)
        return outcome, most_urgent(raised) if raised else None

    def _as_response(self, outcome: Outcome) -> Outcome:
        """A trigger's run has not succeeded if its caller cannot be answered."""
        from engine.runtime.responses import response_fault

        asked = response_globals(self._variables.all())
        if not (fault := asked and response_fault(asked, outcome.value)):
            return outcome
        error = StepError(fault)
        error.operation = self.operation
        return Outcome(error=error)

    def _give_back(self, problem: str, *unusable: Question) -> None:
        """A stored run to which nothing has been committed is left as it was found, with a note of the problem.

        A question with an `unusable` answer is open again in any case, also if another process recorded that answer.
        """
        from engine.store.tables.handovers import note_problem

        writer = self._state.writer
        # A read-only replay gets here too, and must write nothing.
        if self.taken_over:
            note_problem(writer.database, writer.run, self._state.secrets.mask_text(problem))
        if self.taken_over and writer.defers_rows:
            found, answered = self.taken_over
            writer.give_back(found, [*answered, *unusable])
        else:
            for question in unusable:
                writer.save_question(question._replace(answer=None, answered_by=None, answered=None, value=None))
            writer.finish("interrupted", None)

    def _finish(self, status: str, outcome: Outcome) -> Run:
        state, failure = self._state, outcome.error
        error = state.secrets.mask(_describe(failure)) if failure else None
        result = state.secrets.mask(outcome.value)
        stored = {"result": result, "error": error, "causes": failure and failure.causes}
        if self.stores_globals:
            stored["globals"] = self._masked_globals()
        elif is_delivery(state.writer.run.event):
            stored["globals"] = response_globals(self._masked_globals())
        status = state.writer.finish(status, encode(stored, state.secrets))
        is_open = status not in ("success", "error", Cancelled.status)
        questions = in_item_order(state.journal.questions.values()) if is_open else ()
        waiting = [describe_question(one) for one in questions if not one.answer]
        return Run(self.id, status, result, error, waiting, self._masked_globals)

    def _masked_globals(self) -> dict[str, Value]:
        secrets = self._state.secrets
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
    error.items = failures[0].items
    error.operation, error.causes = failures[0].operation, [cause for one in failures for cause in one.causes]
    return error


def _describe(error: StepError) -> dict[str, Any]:
    file, line, _ = error.position or (None, None, None)
    items = {"items": error.items} if error.items else {}
    numbers = " > ".join(f"{'pass' if one['preview'] is None else 'item'} {one['number']}" for one in error.items)
    message = f"{error.message} (at {numbers})" if numbers else error.message
    return {"message": message, "kind": error.kind, "operation": error.operation, "file": file, "line": line} | items
