"""One owner's turn at a run: from its start, or from a replay of its journal, to its end or its next wait."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from engine.data.values import Value, to_value
from engine.errors import StepError, StoreError
from engine.runtime.interpreter.branches import Outcome, most_urgent
from engine.runtime.interpreter.frames import Activation, Frame
from engine.runtime.interpreter.interpreter import Interpreter
from engine.runtime.journal.in_doubt import UnusableAnswer
from engine.runtime.journal.signals import Cancelled, DamagedRun, ReplayMismatch, Signal
from engine.runtime.journal.strand import Strand
from engine.store.codec import encode
from engine.store.logs.logs import describe_question
from engine.store.records import in_item_order
from engine.store.secrets.secrets import MASK
from engine.store.tables.events import is_delivery, response_globals
from engine.store.tables.writer import write_before_exit

if TYPE_CHECKING:
    from engine.runtime.journal.run_state import RunState
    from engine.runtime.runs.start import Start
    from engine.store.records import Question, RunRecord


def _unmarked(value: Value) -> Value:
    """Callers get plain text and numbers, without the classes that mark XML, columns or encoded text within a run."""
    try:
        return value if type(value) in (str, int, bool) else to_value(value)
    except ValueError:
        return value


class Run:
    """How a run ended or stopped, with secrets masked.

    `status` is success, error, cancelled, waiting or interrupted. `error` is None or a dictionary with message,
    operation, file and line. `waiting` lists the open questions, each with id, kind and question.
    """

    def __init__(
        self,
        id: str,
        status: str,
        result: Value = None,
        error: dict[str, Any] | None = None,
        waiting: list[dict[str, Any]] | None = None,
        read_globals: Callable[[], dict[str, Value]] = dict,
    ) -> None:
        self.id = id
        self.status = status
        self.result = _unmarked(result)
        self.error = error
        self.waiting = waiting or []
        self._read_globals = read_globals

    @cached_property
    def globals(self) -> dict[str, Value]:
        return {name: _unmarked(value) for name, value in self._read_globals().items()}

    def to_dict(self) -> dict[str, Any]:
        """The shape of `run --json`."""
        named = {"run": self.id, "status": self.status, "result": self.result, "error": self.error}
        return named | {"globals": self.globals, "waiting": self.waiting}

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status}>"


class Execution:
    """A run that is journaled and owned by this process. `run` does the work, on any one thread."""

    def __init__(
        self,
        state: RunState,
        start: Start,
        handed_down: Mapping[str, object],
        found: RunRecord | None,
        answers: Sequence[Question] = (),
    ) -> None:
        self.id = state.id
        self.operation = start.operation
        self.folder = state.definition.files.folder
        # For a caller on another machine, who can read them only from the store.
        self.stores_globals = False
        # For a caller who goes on with the run, and may have given some of them.
        self.secrets = {name: state.secrets.values[name] for name in start.secrets if name in state.secrets.values}
        self._state = state
        self._start = start
        self._handed_down = handed_down
        self._found = found
        self._answers = answers
        self._variables = start.variables(state.definition, state.secrets)

    def interrupt(self) -> None:
        """Stop at the next checkpoint and leave the run interrupted. Safe from any thread."""
        self._state.clock.stopping.set()

    def abandon(self) -> None:
        """Let go of the run although a step is stuck, because this process is about to end."""
        # If it stayed "running", a server would take it for the run of a dead process, and continue it.
        write_before_exit(lambda: self._state.writer.finish("interrupted", None))

    def run(self) -> Run:
        """A failed run is returned, not raised."""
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
        except (DamagedRun, UnusableAnswer):
            self._give_back()
            raise
        except ReplayMismatch as mismatch:
            self._give_back()
            advice = "It did nothing there. Undo the change to the project or to a secret, or start a new run"
            if state.journal.has_older_release:
                advice += ". It began under an older Studiolo, so the cause may also be a change in CHANGELOG.md"
            raise ReplayMismatch(f"the run {self.id} cannot be replayed: {mismatch}. {advice}") from None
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
        outcome, raised = Outcome(), list[BaseException]()
        try:
            outcome = Interpreter(state, self._handed_down).run_chain(frame, None, start.inputs, from_globals=False)
        except Signal as signal:
            raised.append(signal)
        except Exception as failure:
            self.interrupt()
            raised.append(failure)
        raised += state.threads.finish()
        unseen = [failure for one in (strand, *sorted(state.detached, key=_order)) for failure in one.unseen]
        late = [state.late[one] for one in sorted(state.late, key=_order)]
        if late and not outcome.error:
            outcome = Outcome(error=_late_error(late[0], late + unseen))
        elif unseen and not outcome.error:
            outcome = Outcome(error=_unseen_error(unseen))
        if not (outcome.error or raised) and state.definition.operations[start.operation].api:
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

    def _give_back(self) -> None:
        writer = self._state.writer
        if self._found and writer.defers_rows:
            writer.give_back(self._found, self._answers)
        else:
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


def _late_error(first: StepError, failures: list[StepError]) -> StepError:
    reason = "An operation that starts itself again without waiting has only the time that its callers have left"
    error = StepError(f"{first.message}. {reason}", position=first.position)
    error.operation, error.causes = first.operation, [cause for failure in failures for cause in failure.causes]
    return error


def _unseen_error(failures: list[StepError]) -> StepError:
    first, others = failures[0], f", or at {len(failures) - 1:,} more" * (len(failures) > 1)
    unseen = f'Nothing looked at this failure in "{first.operation}"{others}'
    advice = 'to go on after one, use the result of the call, or give the operation that is called an "on_failure"'
    error = StepError(f"{first.message.rstrip('.')}. {unseen}; {advice}", position=first.position)
    error.operation, error.causes = first.operation, [cause for failure in failures for cause in failure.causes]
    return error


def _describe(error: StepError) -> dict[str, Any]:
    file, line, _ = error.position or (None, None, None)
    return {"message": error.message, "operation": error.operation, "file": file, "line": line}
