"""What a step kind sees of the run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from engine.data.values import Value, to_json
from engine.errors import Cause, StepError
from engine.limits import Limits
from engine.project.model.code import Condition, Script
from engine.project.model.inputs import Input
from engine.project.model.steps import Retry, Step, Steps
from engine.project.templates.template import Template
from engine.runtime.interpreter import approvals
from engine.runtime.interpreter.branches import Outcome, run_branches
from engine.runtime.interpreter.frames import Frame, find
from engine.runtime.interpreter.groups import OutputGroup, PassesGroup, ProjectGroup, StoredGroup, Streaming, WaitsGroup
from engine.runtime.interpreter.memory import Memory
from engine.runtime.interpreter.variables import Variables, learn_used
from engine.runtime.journal.effects import run_effect
from engine.runtime.journal.signals import Interrupted, Signal
from engine.runtime.journal.world import Effect, EffectKind, Gap, OnRetry, Site
from engine.script.host import Level
from engine.script.members import assign
from engine.store.codec import encode
from engine.store.records import Entry

if TYPE_CHECKING:
    from datetime import datetime
    from random import Random


T = TypeVar("T")

CLOCK = EffectKind("clock", "process")
SLEEP = EffectKind("sleep", "wait")
SLEEP.needs_answer = False


class _Look(EffectKind):
    def target(self, request: Value) -> Value:
        return request


_LOOK = _Look("look", "process")


class Runner(Protocol):
    """What a step needs of `Interpreter`."""

    def run_steps(self, frame: Frame, parent: Entry, steps: Steps) -> Value: ...

    def retrying(self, attempt: Callable[[], Value], retry: Retry, frame: Frame, step: Step, context: Any) -> Value: ...

    def start(self, caller: Frame, parent: Entry, step: Step, name: str, given: Mapping[str, Value]) -> None: ...

    def call(
        self,
        caller: Frame,
        parent: Entry,
        name: str,
        given: Mapping[str, Value],
        from_globals: bool,
        handed_down: Mapping[str, object],
    ) -> Outcome: ...


class StepContext:
    """Apart from `effect`, all that a kind does must come out the same when the run is replayed."""

    def __init__(self, interpreter: Runner, frame: Frame, step: Step, entry: Entry) -> None:
        self._interpreter = interpreter
        self._frame = frame
        self._run = frame.run
        self._step = step
        self._entry = entry
        self._streaming = Streaming()
        self._is_branch = False
        # The failure that the latest function's result tells of, until that result is used or thrown away.
        self._result_failure: StepError | None = None
        # Why the step's value is not known, if it is not.
        self._gap: Gap | None = None
        self._resources: dict[object, Any] = {}
        self._exits: ExitStack | None = None
        self.globals: Variables = frame.variables
        self.limits: Limits = frame.run.limits
        # The value of the step before this one.
        self.previous: Value = frame.value

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if self._gap:
            self._frame.gap = self._gap
        if self._exits:
            self._exits.__exit__(*exception)

    @property
    def project(self) -> ProjectGroup:
        return ProjectGroup(self._frame, self.render)

    @property
    def passes(self) -> PassesGroup:
        return PassesGroup(self._frame, self._step, self._entry, self.run_steps)

    @property
    def output(self) -> OutputGroup:
        return OutputGroup(self._frame, self._step, self._entry, self._streaming)

    @property
    def waits(self) -> WaitsGroup:
        return WaitsGroup(self._frame, self.effect, self.render)

    @property
    def stored(self) -> StoredGroup:
        return StoredGroup(self._frame)

    @property
    def source(self) -> Value:
        if gap := self._frame.source_gap:
            raise gap.error("Source")
        return self._frame.source

    @property
    def folder(self) -> Path:
        """The folder of the step's project."""
        return self._frame.project.files.folder

    def refusal(self, path: Path, *, changes: bool) -> str | None:
        """Why a step may not read a file, or with `changes` write, move or delete it. None if it may.

        Credentials, the store and the project's own files are kept from steps. Call this inside an effect.
        """
        return self._run.guard.refusal(self.folder / path, changes=changes)

    @property
    def operation(self) -> str:
        """The name of the operation that this step is in, as its own project has it."""
        return self._frame.own_name

    @property
    def idempotent(self) -> bool:
        return self._step.options.idempotent

    @property
    def handed_down(self) -> Mapping[str, object]:
        """What callers further up have handed down with `call`, or the front that started the run."""
        return self._frame.handed_down

    @property
    def random(self) -> Random:
        return self._frame.strand.random

    @property
    def marks(self) -> set[str]:
        """What functions have noted for later steps of the run. It is not stored, as a replay notes it again."""
        return self._run.marks

    @property
    def notes(self) -> dict[object, Any]:
        """As `marks`, for objects."""
        return self._run.notes

    def render(self, template: Template[T]) -> T:
        self._note_credentials(template)
        return template.render(self)  # type: ignore[arg-type]

    def pass_on(self, template: Template[Any]) -> Value:
        """As `render`, for an input or a global. An optional input that was not given stays so."""
        return template.pass_on(self)  # type: ignore[arg-type]

    def assign(self, name: str, value: Value) -> None:
        """Sets a global that the project has named. `a.b` is a member while `a` is a dictionary."""
        assign(self.globals, name, value, self.limits)

    def pieces(self, template: Template[str]) -> list[tuple[str, bool]]:
        """The rendered text in pieces, each with whether a value gave it, so that those can be escaped."""
        self._note_credentials(template)
        return template.pieces(self)  # type: ignore[arg-type]

    def _note_credentials(self, template: Template[Any]) -> None:
        if paths := self._run.credential_paths.get(id(template)):
            learn_used(paths, self.globals, self._frame.source, self._run.secrets, self._frame.strand)

    def holds(self, condition: Condition, bound: Mapping[str, Value] | None = None) -> bool:
        return condition.holds(self, bound)  # type: ignore[arg-type]

    def evaluate(self, script: Script, bound: Mapping[str, Value] | None = None) -> Value:
        return script.program.run(self, (), bound)  # type: ignore[arg-type]

    def effect(
        self,
        kind: EffectKind,
        request: Value,
        perform: Callable[..., Value],
        *,
        repeatable: bool,
        writes: bool = False,
        read: Callable[[Value], Value] | None = None,
        content: Value = None,
        on_retry: OnRetry | None = None,
        prepare: Callable[[], None] | None = None,
    ) -> Value:
        """Do something to the world once, or give what the journal says came of it.

        `request` is all that `perform` depends on, without credentials. `perform` gives plain data or raises
        StepError. `repeatable` says that doing it twice is harmless, and `writes` that it changes something all the
        same. `read` turns the outcome into the value, on replays too, and its StepError makes the effect a failed
        one, which `resume` tries again. The value is null, without `read`, if the effect was in doubt and a person
        said that it is already done without giving its value.

        `content` tells this write from others where the request does not, as for a commit. `on_retry` is "afresh"
        for what is to be made again in any case, and "unchanged" for what only an equal request may repeat.
        `prepare` is called just before the effect counts as begun, and only if it is really performed.
        """
        # Only what would count as a write is ever marked idempotent.
        writes = writes or not repeatable or (self.idempotent and kind.reach == "world")
        effect = Effect(kind, request, perform, repeatable, writes, read, content, on_retry, prepare)
        frame = self._frame
        site = Site(effect, self._step, self._entry, frame.operation.name, not self._is_branch)
        try:
            value = run_effect(self._run, frame.strand, site)
        finally:
            if self._run.amendments:
                self._run.amendments.reach(frame)
        if type(value) is not Gap:
            return value
        self._gap = value
        for name in () if self._is_branch else self._step.kind.sets:
            self.globals.set_unknown(name, value)
        return None

    def observe(self, what: str, read: Callable[[], Value]) -> Value:
        """An effect for a harmless look at this machine, such as for its name. A test needs no mock for it."""
        return self.effect(_LOOK, what, read, repeatable=True)

    @property
    def took_older_outcome(self) -> bool:
        """Whether the first release recorded the latest effect's outcome. The kind must then react as that one did."""
        return self._frame.strand.took_older_outcome

    @property
    def older_release_went_on(self) -> bool:
        """Whether that release also recorded what comes next."""
        return self._run.journal.goes_on_in_older_release(self._frame.strand)

    def watch_values(self) -> Callable[[StepContext, Callable[[StepContext], Any]], Any] | None:
        """For a step that reads its settings at its start, and then works long. None unless the run has amendments.

        Otherwise it gives a function of a context (this one or a branch's) and of `read`. If a fork or a resume has
        given new values since the last call, that gives `read(context)`, for which the globals are as they are now
        apart from those values. If not, it gives None.
        """
        return _Watch(self) if self._run.amendments else None

    def give_failure(self, error: StepError) -> None:
        """For a script function whose result tells of a failure. If the script throws that away, the run fails."""
        error.message = self._run.secrets.at(self._frame.strand).mask_error(error.message)
        error.operation, error.position = (
            error.operation or self._frame.operation.name,
            error.position or self._step.position,
        )
        error.causes, error.row = error.causes or [self.place], error.row or self._entry.id
        self._frame.strand.unseen[error] = self._frame.strand.attempts.place
        self._result_failure = error

    def take_gap(self) -> bool:
        """Whether a write was marked as already done without a value. The step's own value then counts as known."""
        gap, self._gap = self._gap, None
        return gap is not None

    def idempotency_key(self, request: Value) -> str:
        """A key for the next write. A retry or a resume that makes the same request gets the same key."""
        return self._frame.strand.name_write(encode(request, self._run.secrets.at(self._frame.strand)))

    def connection(self, name: str) -> Any:
        """What the connection's type has opened. Runs share it while its settings render to the same values."""
        project = self._frame.project
        connection = find("connection", name, project.connections)
        rendered = to_json([self.render(template) for template in connection.templates])
        key = (self.folder, project.environment, connection.written, rendered, *project.files.excerpts.values())
        return self._run.connections.get(key, lambda: connection.type.open(connection.settings, self), self.resource)

    def resource(self, key: object, open: Callable[[], AbstractContextManager[T]]) -> T:
        """What `open` gives, entered on first use and left when this attempt of the step ends."""
        if key not in self._resources:
            self._exits = self._exits or ExitStack()
            self._resources[key] = self._exits.enter_context(open())
        return self._resources[key]  # type: ignore[no-any-return]

    @property
    def place(self) -> Cause:
        """Where the next effect stands in the journal. In an error's `causes`, it makes `resume` go back to there."""
        return self._frame.strand.since(self._frame.strand.slot)

    def memory(self, space: str) -> Memory:
        return Memory(self._frame, self._frame.project.own_space(space), self.effect)

    def call(
        self,
        operation: str,
        inputs: Mapping[str, Value] | None = None,
        *,
        from_globals: bool = True,
        handed_down: Mapping[str, object] | None = None,
    ) -> Outcome:
        """Run an operation and its chain. With `from_globals`, an input that is not given is taken from a global."""
        given, handed_down = inputs or {}, handed_down or {}
        outcome = self._interpreter.call(self._frame, self._entry, operation, given, from_globals, handed_down)
        self._gap = self._gap or outcome.gap
        return outcome

    def start(self, operation: str, inputs: Mapping[str, Value] | None = None) -> None:
        """Run an operation on a copy of the globals, without waiting. The run waits for it before it ends."""
        self._interpreter.start(self._frame, self._entry, self._step, operation, inputs or {})

    def detach(self, operation: str, inputs: Mapping[str, Value] | None = None) -> str:
        """Start a run of its own, which is due at once. Gives its id."""
        from engine.runtime.interpreter.detaching import detach

        return detach(self._frame, self.effect, operation, inputs or {})

    def retrying(self, attempt: Callable[[], Value], retry: Retry | None = None) -> Value:
        """Run a part of the step under `retry`. By default that is the step's own, if its kind `retries_parts`."""
        retry = retry or self._step.retry_of_parts
        return self._interpreter.retrying(attempt, retry, self._frame, self._step, self) if retry else attempt()

    def run_steps(self, steps: Steps) -> Value:
        """Gives the value of the last one that ran."""
        frame = self._frame
        frame.value, frame.gap = self.previous, None
        value = self._interpreter.run_steps(frame, self._entry, steps)
        self._gap = self._gap or frame.gap
        return value

    def branches(
        self,
        tasks: Sequence[Callable[[Self], Value]],
        concurrency: int,
        *,
        fail: bool = True,
        advice: str = "run them one at a time",
    ) -> list[Outcome]:
        """Run tasks side by side, each on a copy of the globals. The changes of those that succeed merge in order.

        With `fail`, a failure is raised once the started tasks have ended. Without it, it is that task's outcome.
        The step fails if a task has read a global that an earlier one changed; that error ends with `advice`.
        """

        def on_frame(index: int, frame: Frame) -> Value:
            with type(self)(self._interpreter, frame, self._step, self._entry) as branch:
                branch._is_branch = True
                value = tasks[index](branch)
                self._gap = self._gap or branch._gap
                return value

        return run_branches(self._frame, self._entry, on_frame, len(tasks), concurrency, fail=fail, advice=advice)

    def ask(
        self,
        question: str,
        *,
        notify: str | None = None,
        expires: float | None = None,
        headline: str | None = None,
        fields: dict[str, Value] | None = None,
        inputs: Mapping[str, Input] | None = None,
    ) -> dict[str, Value]:
        """Make the run wait for a person. Returns on approval, and fails on rejection or after `expires` seconds.

        If the question spells out data, give that also as `fields`. The viewer shows them under the `headline`.
        The person gives values for the `inputs`, which this returns. One that is among the `fields` is optional.
        """
        tell = partial(self.call, notify) if notify else None
        return approvals.ask(self._frame, self._entry, self.effect, question, tell, expires, headline, fields, inputs)

    def log(self, text: str, level: Level = "info") -> None:
        self._frame.log(self._entry, text, level)

    def section(self, name: str, **detail: Value) -> AbstractContextManager[dict[str, Value]]:
        """A row of the log for what happens inside the block. What is put in the dictionary is stored with it.

        The numbers under its key "totals" are added up for the whole run.
        """
        return _Section(self, name, detail)

    def cut(self, text: str, length: int) -> str:
        """At most `length` characters. Always cut with this: half a secret could not be masked."""
        return self._run.secrets.at(self._frame.strand).cut(text, length)

    def checkpoint(self) -> None:
        """Call this on each pass of a loop, and never inside an effect. It raises when the step has to stop."""
        self._run.clock.checkpoint(self._frame.strand, self._entry)

    def check_stop(self, *, repeatable: bool = True) -> None:
        """For use inside a long effect. It raises when the run is cancelled or interrupted.

        An interrupted run goes on later, so it waits for an effect that is not repeatable, which would be in doubt.
        """
        try:
            self._run.clock.refresh(self._frame.strand)
        except Interrupted:
            if repeatable:
                raise

    def seconds_left(self) -> float:
        """The time that I/O may take."""
        return self._run.clock.seconds_left(self._frame.strand)

    def now(self) -> datetime:
        """The journaled time in UTC. It has no zone if a format 1 journal or a project test gives none."""
        from datetime import UTC, datetime

        return self.effect(CLOCK, None, lambda: datetime.now(UTC), repeatable=True)  # type: ignore[no-any-return]

    def sleep(self, seconds: float) -> None:
        """Journaled, so it ends at the same time after a crash, and a replay does not sleep again."""
        run, strand = self._run, self._frame.strand
        sleep = partial(run.clock.sleep, strand, seconds, is_resumed=run.journal.peek(strand) is not None)
        self.effect(SLEEP, None, sleep, repeatable=True)


class _Watch:
    def __init__(self, step: StepContext) -> None:
        self._start = step._frame.branch(step._frame.strand)
        self._seen = len(step.globals.amended)

    def __call__(self, step: StepContext, read: Callable[[StepContext], Any]) -> Any:
        own, amended = step._frame, step.globals.amended
        is_news = any(amended[self._seen :])
        # What a branch has read is of no use to its siblings, or to the step itself.
        self._seen = self._seen if step._is_branch else len(amended)
        if not is_news:
            return None
        step._frame = self._start.branch(own.strand)
        step.globals = step._frame.variables
        for values in amended[len(step.globals.amended) :]:
            step.globals.amend(values)
        try:
            return read(step)
        finally:
            step._frame, step.globals = own, own.variables


class _Section:
    """Not made with `contextmanager`, which costs three times as much. Each round of an agent has two sections."""

    def __init__(self, step: StepContext, name: str, detail: dict[str, Value]) -> None:
        self._step, self._name, self._detail = step, name, detail
        self._added: dict[str, Value] = {}

    def __enter__(self) -> dict[str, Value]:
        step = self._step
        self._outer = step._entry
        if step._run.amendments:
            step._run.amendments.reach(step._frame, f"section {self._name}")
        step._entry = step._run.log.begin(step._entry, step._frame.strand.key, "section", self._name, self._detail)
        return self._added

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        step = self._step
        entry, step._entry = step._entry, self._outer
        if error is None:
            step._run.log.end(entry, "success", **self._added)
        elif isinstance(error, StepError):
            step._run.log.end(entry, "error", error.message, **self._added)
        elif isinstance(error, Signal):
            step._run.log.end(entry, error.status, **self._added)
