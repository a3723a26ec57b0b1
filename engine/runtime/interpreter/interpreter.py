"""Runs chains, operations and steps. `if`, `save`, retries, time-outs, error handling and logging are here, once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Protocol

from engine.data.absent import with_nulls
from engine.data.values import Value
from engine.errors import StepError
from engine.project.loading.facts import Node
from engine.project.model.inputs import bind_inputs
from engine.project.model.project_file import Operation
from engine.project.model.steps import Retry, Step, Steps, stand_in_step
from engine.runtime.interpreter.approvals import question_about
from engine.runtime.interpreter.branches import Outcome, fork
from engine.runtime.interpreter.footprints import footprint_of
from engine.runtime.interpreter.frames import Frame, find
from engine.runtime.interpreter.retries import with_retries
from engine.runtime.interpreter.script_host import ScriptHost
from engine.runtime.journal.clock import time_limit
from engine.runtime.journal.digest import digest_of
from engine.runtime.journal.leftovers import Write
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import UNREADABLE, Cancelled, DamagedRun, Signal, TimedOut
from engine.runtime.journal.strand import Strand
from engine.script.members import assign
from engine.store.records import Entry

# The global that gives `Source` to a step that runs alone.
SOURCE = "Source"


class StepHook(Protocol):
    """Follows each step that gets a row in the log, on a replay too. To stop the run, it raises a Signal."""

    def before_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        """The step's row has begun, and the step has not run."""

    def after_step(self, frame: Frame, step: Step, entry: Entry) -> None:
        """The step has succeeded and saved its value, or failed. Not called if a Signal unwinds it."""


class Interpreter:
    def __init__(self, run: RunState, handed_down: Mapping[str, object], hook: StepHook | None = None) -> None:
        self._hook = hook
        self._handed_down = handed_down
        self._run = run
        self._definition = run.definition
        self._log = run.log
        self._amendments = run.amendments
        # The row of the run's first operation.
        self.first_entry: Entry | None = None

    def call(
        self,
        caller: Frame,
        parent: Entry,
        name: str,
        given: Mapping[str, Value],
        from_globals: bool,
        handed_down: Mapping[str, object],
    ) -> Outcome:
        caller.check_depth()
        outcome = self.run_chain(caller.callee(name, handed_down), parent, given, from_globals)
        caller.operation.child_failed |= outcome.error is not None
        return outcome

    def start(self, caller: Frame, parent: Entry, step: Step, name: str, given: Mapping[str, Value]) -> None:
        caller.check_depth()
        find("operation", name, caller.project.operations)
        was_started = caller.strand.attempts.depth and self._was_started(caller, parent, step, name, given)
        is_due = not was_started or self._run.journal.branches_started(caller.strand)
        strand = fork(caller, parent, 1)(0)
        if not is_due:
            note = f'Not repeated, because an earlier attempt has started "{name}"'
            self._log.message(parent, caller.strand.key, "info", note)
        else:
            self._detach(caller, parent, step, strand, name, given)
        if self._amendments:
            self._amendments.reach(caller)

    def _detach(
        self, caller: Frame, parent: Entry, step: Step, strand: Strand, name: str, given: Mapping[str, Value]
    ) -> None:
        strand.detach(caller.strand, caller.operation.name, name)
        branch = caller.branch(strand)
        # It may outlive its callers, so it gets nothing that they have handed down.
        branch.handed_down = self._handed_down
        self._run.detached.append(strand)

        def work() -> None:
            try:
                if failure := self.run_chain(branch.callee(name, {}), parent, given, True).unhandled:
                    strand.unseen[failure] = ()
            except TimedOut as signal:
                signal.error.position = signal.error.position or step.position
                self._run.late[strand] = self._complete(signal.error, branch, caller.project.prefix + name)

        self._run.threads.submit(work)

    def _was_started(self, caller: Frame, parent: Entry, step: Step, name: str, given: Mapping[str, Value]) -> bool:
        """Starting an operation counts as a write, because nothing tells an attempt what that operation has done."""
        attempts, inputs = caller.strand.attempts, caller.project.operations[name].inputs
        needs = {*footprint_of(name, caller.project).needs, *(one for one in inputs if one not in given)}
        identity = digest_of([name, dict(given), {need: caller.variables.keep(need) for need in needs}])
        earlier = attempts.earlier_write((id(step), name), identity)
        is_same = earlier is not None and earlier.identity == identity and not earlier.doubt
        origin = earlier.origin if earlier and is_same else object()
        attempts.made.append(Write((id(step), name), attempts.place, identity, "finished", origin))
        if earlier is None or is_same or self._run.journal.branches_started(caller.strand):
            return is_same
        question = f'An earlier attempt has started "{name}" with other values. Start it again?'
        try:
            ScriptHost(self, caller, step, parent).ask(question)
        except StepError:
            return True
        return False

    def run_chain(self, frame: Frame, parent: Entry | None, given: Mapping[str, Value], from_globals: bool) -> Outcome:
        """Runs an operation and those that follow it, in a loop, so a cycle uses no stack. The first failure counts."""
        variables, first_error, length = frame.variables, None, self._run.limits.chain_length
        owners, outer_system, attempts = self._definition.owners, variables.system, frame.strand.attempts
        first_undo, is_root = len(frame.strand.undos), parent is None
        try:
            with variables.bound({}) as binding:
                for _ in range(length):
                    activation = frame.operation
                    operation = self._definition.operations[activation.name]
                    if self._amendments:
                        given = _amended_inputs(frame, operation, given)
                    inputs, fault = _bind(
                        activation.name, operation, given, frame.variables.offer if from_globals else None
                    )
                    if activation.name in owners:
                        frame = frame.inside(owners[activation.name])
                    # A run's own inputs stay in its globals, and an included project's globals end with the chain.
                    is_bound = parent is not None and frame.variables is variables
                    (binding.add if is_bound else frame.variables.apply)(inputs)
                    frame.variables.system = frame.system_variable
                    first_write = len(attempts.made)
                    entry, outcome = self._run_operation(
                        frame, parent, operation, with_nulls(inputs), fault, first_undo
                    )
                    if first_error:
                        attempts.note_handler(0, first_write)
                    first_error = first_error or outcome.error
                    following = operation.on_failure if outcome.error else operation.on_success
                    if following is None or activation.ends_chain:
                        if first_error and is_root:
                            # What `on_failure` has done about the run's failure is meant to stay.
                            frame.strand.undos.clear()
                        return Outcome(outcome.value, first_error, outcome.gap, outcome.error)
                    frame = frame.next_in_chain(following)
                    parent, given, from_globals = entry, {}, True
        finally:
            variables.system = outer_system
        advice = "end the cycle with CancelOperationChain"
        error = StepError(
            f"the chain is longer than {length:,} operations (limits.chain_length); {advice}", kind="limit"
        )
        error.position, error.retryable = getattr(following, "position", None), False
        self._log.end(entry, "error", self._complete(error, frame, activation.name).message)
        if first_error:
            error.message = f"{error.message}. Its first failure: {first_error.message}"
            error.causes, error.row = first_error.causes, first_error.row
        return Outcome(None, error, unhandled=error)

    def run_alone(self, frame: Frame, step_name: str, given: Mapping[str, Value]) -> Outcome:
        """Runs one step of the frame's operation, and no chain. The operation's approval and time-out still hold."""
        from engine.project.model.step_names import find_step

        frame = frame.inside(self._definition.owner_of(frame.operation.name))
        name, variables = frame.operation.name, frame.variables
        step, operation = find_step(self._definition, name, step_name), self._definition.operations[name]
        inputs = bind_inputs(operation.inputs, given)[0]
        variables.apply({key: one for key, one in inputs.items() if key in given or not operation.inputs[key].required})
        variables.system = frame.system_variable
        frame.source = frame.value = variables.keep(SOURCE)
        alone = operation.model_copy(update={"steps": Steps([step], list(step.uses)), "result": None})
        return self._run_operation(frame, None, alone, dict(given), None, 0, only_step=step_name)[1]

    def _run_operation(
        self,
        frame: Frame,
        parent: Entry | None,
        operation: Operation,
        inputs: dict[str, Value],
        fault: StepError | None,
        first_undo: int,
        **detail: Value,
    ) -> tuple[Entry, Outcome]:
        activation, log = frame.operation, self._log
        if inputs:
            detail["inputs"] = log.preview(inputs)
        entry = log.begin(parent, frame.strand.key, "operation", activation.name, detail)
        self.first_entry = self.first_entry or entry
        try:
            if operation.concurrency is None or fault:
                return entry, self._work(frame, parent, entry, operation, inputs, fault, first_undo)
            from engine.runtime.interpreter.concurrency import Admission

            with Admission(frame, operation.concurrency, self._host(frame, entry, "concurrency")) as admission:
                return entry, self._work(frame, parent, entry, operation, inputs, None, first_undo, admission.enter)
        except Signal as signal:
            self._unwind(entry, signal)
            raise

    def _work(
        self,
        frame: Frame,
        parent: Entry | None,
        entry: Entry,
        operation: Operation,
        inputs: dict[str, Value],
        fault: StepError | None,
        first_undo: int,
        admit: Callable[[], None] | None = None,
    ) -> Outcome:
        """A failure undoes the steps from `first_undo` on, which are those of the operation's whole chain."""
        activation, log = frame.operation, self._log
        limit = f'the timeout of "{activation.name}"' if operation.timeout else "limits.operation_seconds"
        try:
            if fault:
                raise fault
            with time_limit(frame.strand, operation.timeout or self._run.limits.operation_seconds, limit):
                if admit:
                    admit()
                if operation.approval and self._approve(frame, entry, operation, inputs) and admit:
                    admit()
                result = self._operation_result(frame, entry, operation)
        except StepError as error:
            if parent is None or parent.type == "operation":
                error.position = error.position or self._definition.nodes[Node("operation", activation.name)]
            self._complete(error, frame, activation.name)
            activation.failed = True
            activation.messages["error"].append(error.message)
            if not self.undo(frame, entry, first_undo):
                # Another attempt would build on what may or may not have been undone.
                error.retryable = False
            log.end(entry, "error", error.message)
            return Outcome(error=error)
        except TimedOut:
            self.undo(frame, entry, first_undo)
            raise
        log.end(entry, activation.success_status, **({} if result is None else {"result": log.preview(result)}))
        return Outcome(result, gap=None if operation.result else frame.gap)

    def undo(self, frame: Frame, entry: Entry, first: int) -> bool:
        """Runs the strand's undos from this index on. Gives whether none has failed."""
        if not (undos := frame.strand.undos[first:]):
            return True
        from engine.runtime.interpreter.undoing import run_undos

        del frame.strand.undos[first:]
        return run_undos(self.run_steps, frame, entry, undos)

    def _approve(self, frame: Frame, entry: Entry, operation: Operation, inputs: dict[str, Value]) -> bool:
        """Gives whether the approver has changed an input."""
        approval, name = operation.approval, frame.operation.name
        assert approval
        editable = {key.lower() for key in approval.editable}
        values = self._host(frame, entry, "approval").ask(
            question_about(name, inputs),
            notify=approval.notify,
            expires=approval.expires,
            headline=f'Run "{name}" with these inputs?',
            fields=inputs,
            inputs={key: declared for key, declared in operation.inputs.items() if key.lower() in editable},
        )
        changes = {key: value for key, value in values.items() if value != inputs[key]}
        frame.variables.apply(changes)
        if changes and callable(tell := frame.handed_down.get("on_edit")):
            tell(frame.own_name, changes, frame.variables)
        return bool(changes)

    def _operation_result(self, frame: Frame, entry: Entry, operation: Operation) -> Value:
        self._run.clock.checkpoint(frame.strand, entry)
        value = self.run_steps(frame, entry, operation.steps)
        self._notice_caught_timeout(frame, entry)
        return self._host(frame, entry, "result").render(operation.result) if operation.result else value

    def _notice_caught_timeout(self, frame: Frame, entry: Entry) -> None:
        """The last step may have caught the failure of an effect that ran out of time. The deadline still holds."""
        if frame.last_failure:
            self._run.clock.checkpoint(frame.strand, entry)

    def _host(self, frame: Frame, entry: Entry, name: str) -> ScriptHost:
        position = self._definition.nodes[Node("operation", frame.operation.name)]
        return ScriptHost(self, frame, stand_in_step(name, position), entry)

    def run_steps(self, frame: Frame, parent: Entry, steps: Steps) -> Value:
        for step in steps.steps:
            self._run_step(frame, parent, step)
        return frame.value

    def _run_step(self, frame: Frame, parent: Entry, step: Step) -> None:
        options, log, entry, previous_gap = step.options, self._log, None, frame.gap
        first_write, previous, hook = len(frame.strand.attempts.made), frame.value, self._hook
        handled: str | None = None
        amendments = self._amendments
        try:
            try:
                self._run.clock.checkpoint(frame.strand, parent)
                if amendments:
                    amendments.reach(frame, step_label(frame, step))
                if options.if_:
                    with ScriptHost(self, frame, step, parent) as host:
                        if not host.holds(options.if_):
                            return
                if self._run.is_cancelling and not self._had_begun(frame.strand, parent, step):
                    raise Cancelled
                entry = log.begin(parent, frame.strand.key, "step", step.name, step.detail)
                if hook:
                    hook.before_step(frame, step, entry)
                frame.gap = None
                run = self._undoable if options.undo else self._attempt if options.retry is None else self._retried
                value, status = run(frame, entry, step), "success"
            except StepError as error:
                if entry is None:
                    entry = log.begin(parent, frame.strand.key, "step", step.name, step.detail)
                    if hook:
                        hook.before_step(frame, step, entry)
                error.position, error.row = error.position or step.position, error.row or entry.id
                self._complete(error, frame, frame.operation.name)
                if options.on_error is None:
                    raise
                value, status = self._handle(frame, entry, options.on_error, error, first_write), "success_with_warning"
                handled = error.message
        except StepError as error:
            log.end(entry or parent, "error", error.message)
            if hook and entry:
                hook.after_step(frame, step, entry)
            raise
        except Signal as signal:
            if isinstance(signal, TimedOut):
                signal.error.position = signal.error.position or step.position
                signal.error.row = signal.error.row or (entry.id if entry else None)
                self._complete(signal.error, frame, frame.operation.name)
            if entry:
                self._unwind(entry, signal)
            raise
        shows_output = value is not None and value is not frame.value
        log.end(entry, status, handled, **({"output": log.preview(value)} if shows_output else {}))
        frame.value = value
        brings_data = step.kind.brings_data
        if brings_data(step.settings) if callable(brings_data) else brings_data:
            frame.source, frame.source_gap = value, frame.gap
        elif previous_gap and value is previous and handled is None:
            frame.gap = frame.gap or previous_gap
        if options.save and frame.gap:
            frame.variables.set_unknown(str(options.save), frame.gap)
        elif options.save:
            assign(frame.variables, str(options.save), value, self._run.limits)
        if options.undo and handled is None:
            from engine.runtime.interpreter.undoing import leave_undo

            leave_undo(frame, step, first_write)
        if hook:
            hook.after_step(frame, step, entry)
        if amendments:
            amendments.reach(frame, f"after {step_label(frame, step)}")

    def _handle(self, frame: Frame, entry: Entry, handler: Steps, error: StepError, first_write: int) -> Value:
        """Runs `on_error`. `first_write` is where the failed step's writes begin in `attempts.made`."""
        frame.note_failure(error)
        frame.operation.handled_failure = True
        frame.variables.set("error", {"message": frame.last_error, "status": error.status, "kind": error.kind})
        frame.value = frame.gap = None
        attempts = frame.strand.attempts
        first_own = len(attempts.made)
        try:
            return self.run_steps(frame, entry, handler)
        except StepError:
            # A handler that passes the failure on may have undone all that came before.
            first_write = 0
            raise
        finally:
            attempts.note_handler(first_write, first_own)

    def _had_begun(self, strand: Strand, parent: Entry, step: Step) -> bool:
        """Whether a cancelled run had come to this step, or it is part of an undo."""
        is_passed = strand.is_undoing or self._run.journal.got_further(strand)
        return is_passed or self._log.has_step(parent, strand.key, step.name)

    def _undoable(self, frame: Frame, entry: Entry, step: Step) -> Value:
        from engine.runtime.interpreter.undoing import undoable

        with undoable(frame, entry, step):
            return (self._attempt if step.options.retry is None else self._retried)(frame, entry, step)

    def _retried(self, frame: Frame, entry: Entry, step: Step) -> Value:
        attempt = partial(self._attempt, frame, entry, step)
        return with_retries(attempt, step.options, frame, ScriptHost(self, frame, step, entry))

    def retrying(self, attempt: Callable[[], Value], retry: Retry, frame: Frame, step: Step, context: Any) -> Value:
        return with_retries(attempt, step.options.model_copy(update={"retry": retry}), frame, context)

    def _attempt(self, frame: Frame, entry: Entry, step: Step) -> Value:
        host = ScriptHost(self, frame, step, entry)
        try:
            if step.options.timeout is None:
                with host:
                    value = step.kind.run(step.settings, host)
            else:
                with time_limit(frame.strand, step.options.timeout, "the step's timeout"), host:
                    value = step.kind.run(step.settings, host)
                    self._notice_caught_timeout(frame, entry)
        except RecursionError:
            raise StepError(
                "calls or values nest too deeply; lower limits.call_depth", retryable=False, kind="limit"
            ) from None
        except StepError as error:
            frame.pass_failure_on(error)
            raise
        except UNREADABLE as error:
            # The step could use this outcome when it was recorded, so the row has been damaged since.
            if (row := frame.strand.replayed) is None:
                raise
            fault = f'the step "{step.name}" ({step.position}) cannot use row {row.id} of its journal ({error!r})'
            raise DamagedRun(self._run.id, self._run.secrets.mask_text(fault)) from error
        if step.options.save:
            host.settle_result(is_used=True)
        return value

    def _complete(self, error: StepError, frame: Frame, operation: str) -> StepError:
        """Mask the error, and fill in its operation and causes unless an inner step has."""
        error.message = self._run.secrets.at(frame.strand).mask_error(error.message)
        error.operation = error.operation or operation
        error.causes = error.causes or [frame.strand.since(frame.strand.slot)]
        if self._amendments:
            self._amendments.note_failure(frame.strand)
        return error

    def _unwind(self, entry: Entry, signal: Signal) -> None:
        self._log.end(entry, signal.status, signal.error.message if isinstance(signal, TimedOut) else None)


def step_label(frame: Frame, step: Step) -> str:
    """Stored amendments name their points by this."""
    return f"step {frame.operation.name}/{step.name}"


def _amended_inputs(frame: Frame, operation: Operation, given: Mapping[str, Value]) -> Mapping[str, Value]:
    """Values that apply from the start of an operation replace the inputs that its caller has worked out."""
    assert frame.run.amendments
    known, names = len(frame.variables.amended), {name.lower() for name in operation.inputs}
    frame.run.amendments.reach(frame, f"operation {frame.operation.name}")
    new = frame.variables.amended_after(known)
    inputs = {name.lower(): value for name, value in given.items()} | new
    return given if names.isdisjoint(new) else {name: value for name, value in inputs.items() if name in names}


def _bind(
    name: str, operation: Operation, given: Mapping[str, Value], offer: Callable[[str], Value] | None
) -> tuple[dict[str, Value], StepError | None]:
    """The operation's inputs, and the failure that it ends with if they are wrong."""
    try:
        inputs, faults = bind_inputs(operation.inputs, given, offer)
    except StepError as error:
        return {}, error
    if faults:
        return inputs, StepError(f'the inputs of "{name}" are wrong: {"; ".join(faults)}', retryable=False, kind="data")
    return inputs, None
