"""What a step kind sees of the run."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from engine.data.values import Value, to_json
from engine.errors import Cause, StepError
from engine.limits import Limits
from engine.project.model.code import Condition, Script
from engine.project.model.inputs import Input
from engine.project.model.project_file import Operation
from engine.project.model.steps import Retry, Step, Steps
from engine.project.templates.template import Template
from engine.runtime.interpreter import approvals
from engine.runtime.interpreter.branches import Outcome, run_branches
from engine.runtime.interpreter.footprints import carried, footprint_of
from engine.runtime.interpreter.frames import Frame, find
from engine.runtime.interpreter.memory import Memory
from engine.runtime.interpreter.variables import Variables, learn_used
from engine.runtime.journal.attempts import Calling
from engine.runtime.journal.clock import time_limit
from engine.runtime.journal.effects import run_effect
from engine.runtime.journal.leftovers import Item
from engine.runtime.journal.signals import Interrupted, Signal, TimedOut
from engine.runtime.journal.world import Effect, EffectKind, Gap, OnRetry, Site
from engine.script.host import Level
from engine.script.members import assign
from engine.store.codec import encode
from engine.store.records import Entry
from engine.store.secrets.secrets import Secrets

if TYPE_CHECKING:
    from datetime import datetime
    from random import Random

    from engine.data.stored import File
    from engine.runtime.interpreter.waits import Waits
    from engine.store.blobs.writing import RecordsWriter
    from engine.store.tables.vault import Kept

T = TypeVar("T")

CLOCK = EffectKind("clock", "process")
SLEEP = EffectKind("sleep", "wait")
SLEEP.needs_answer = False
_VAULT_PAUSE_SECONDS = 0.05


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
        # The end of streamed text, held back because it may be the start of a secret.
        self._unshown = ""
        self._streamed = ""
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
    def project(self) -> _Project:
        return _Project(self)

    @property
    def passes(self) -> _Passes:
        return _Passes(self)

    @property
    def output(self) -> _Output:
        return _Output(self)

    @property
    def waits(self) -> _Waits:
        return _Waits(self)

    @property
    def stored(self) -> _Stored:
        return _Stored(self)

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
        error.causes = error.causes or [self.place]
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


class _Group:
    """Members of a `StepContext` on one subject. A group is made on each use, so other steps pay nothing for it."""

    def __init__(self, step: StepContext) -> None:
        self._context = step


class _Project(_Group):
    @property
    def folders(self) -> list[Path]:
        """The folders that steps may use: the project's, and those that it declares. Links are resolved."""
        step, folders = self._context, [self._context.folder]
        for name in step._frame.project.folders:
            # A variable without a value fails the steps that use it, and not those that use another folder.
            with suppress(StepError):
                folders.append((step.folder / Path(step.render(name)).expanduser()).resolve())
        return folders

    @property
    def operations(self) -> Mapping[str, Operation]:
        return self._context._frame.project.operations

    @property
    def name(self) -> str:
        return self._context._frame.project.name

    @property
    def environment(self) -> str | None:
        return self._context._frame.project.environment

    def connection(self, name: str) -> Any:
        """Its settings, as this run's project has them."""
        return find("connection", name, self._context._frame.project.connections).settings

    def login_command(self, connection: str) -> str:
        """What a person types to sign in to the connection."""
        from shlex import join

        frame = self._context._frame
        files = frame.run.definition.files
        project = str(files.folder if files.whole_folder else files.folder / files.main)
        environment = ["--env", files.environment] if files.environment else []
        return join(["studiolo", "login", project, frame.project.prefix + connection, *environment])

    def connections_for(self, purpose: str) -> list[str]:
        """The names of the project's connections that serve a purpose, in the order in which they are written."""
        return [name for name, one in self._context._frame.project.connections.items() if purpose in one.type.serves]


class _Passes(_Group):
    def begin_loop(self, items: Sequence[Value] = ()) -> Sequence[Item | None]:
        """Call this before a loop's first pass, so that a `retry` can begin it again. Gives what `run_item` takes."""
        attempts = self._context._frame.strand.attempts
        return attempts.begin_loop(id(self._context._step), items) if attempts.depth else [None] * len(items)

    def run_item(self, steps: Steps, name: str, value: Value, item: Item | None) -> Value:
        """`run_steps` with the value bound to a global. Its writes are that item's, for a `retry` and in a question."""
        step, strand = self._context, self._context._frame.strand
        attempts, outer = strand.attempts, (strand.item, strand.attempts.place)
        strand.item, attempts.place = (value,), (*attempts.place, item) if item else attempts.place
        try:
            with step.globals.bound({name: value}):
                return step.run_steps(steps)
        finally:
            strand.item, attempts.place = outer

    def numbered(self, number: int, *item: Value) -> AbstractContextManager[None]:
        """A block for one pass, counted from 1. Its rows in the log and its failures name the number and the item."""
        return _Pass(self._context, number, item)

    def begin_record(self) -> Callable[[StepError], str | None]:
        """Call this before the work on a record that may be rejected, and pass a failure of that work to what it gives.

        That gives the failure's text if it is the record's fault, and it then counts as handled. An outage gives None.
        """
        frame = self._context._frame
        earlier = frame.last_failure

        def judge(error: StepError) -> str | None:
            if not frame.blames_record(error, earlier):
                return None
            frame.note_failure(error)
            frame.operation.handled_failure = True
            return frame.last_error

        return judge

    def receive(self, records: Sequence[Value]) -> None:
        """Call this for each part of `Records` that steps will get, so that the tokens in it are masked."""
        self._context._run.secrets.receive(list(records), self._context._frame.strand)

    def carried(self, tasks: Sequence[Steps | str], bound: Collection[str] = ()) -> list[str]:
        """The globals that the checks see one of these steps or operations change, and a later one read."""
        step = self._context
        return carried([footprint_of(task, step._frame.project) for task in tasks], bound, step.globals)

    def calling(self, call: Value) -> AbstractContextManager[None]:
        """If the block fails, or leaves a write in doubt, the next one for an equal `call` is another attempt at it."""
        return Calling(self._context._frame.strand.attempts, call)


class _Output(_Group):
    def preview(self, value: Value) -> Value:
        """The start of a value, small enough for a row of the log."""
        return self._context._run.log.preview(value)

    def shortened(self, text: str, length: int) -> str:
        """The start of a text, for a row of the log. `logs --full` shows all of it, as it does for a `preview`."""
        return self._context._run.log.shortened(text, length)

    def progress(self, done: int, total: int) -> None:
        self._context._run.observer.progress(self._context._entry, done, total)

    @property
    def is_result(self) -> bool:
        """Whether the step's value becomes the run's result as it is, so that a caller may see it as it arrives."""
        step, frame = self._context, self._context._frame
        own = step._run.definition.operations[frame.operation.name]
        is_last = frame.depth == 0 and not frame.strand.key and any(one is step._step for one in own.steps.steps[-1:])
        return is_last and own.result is None and own.on_success is None

    def stream(self, text: str, *, last: bool = False, reply: int | None = None) -> None:
        """Show text to whoever is watching, as it arrives. What may be the start of a secret waits for the rest.

        With `reply`, a chat client gets it too. Text that starts again under the same number is not sent twice.
        """
        step = self._context
        secrets, text = step._run.secrets, step._unshown + text
        shown, step._unshown = (secrets.mask_text(text), "") if last else secrets.split_stream(text)
        if shown:
            step._run.observer.text(shown)
            if reply is not None and (draft := getattr(step.handed_down.get("caller"), "draft", None)):
                step._streamed += shown
                draft(reply, step._streamed)
        if last:
            step._streamed = ""

    def hide(self, token: str) -> None:
        """Mask this text from now on, wherever the run shows it. Only the journal holds it as it is."""
        self._context._run.secrets.learn(token, self._context._frame.strand)

    def mask(self, value: Value, credential: str | None = None, *, tokens: bool = True) -> Value:
        """A copy without the run's secrets, or without the given credential instead.

        The log, the store and the result are masked anyway. This is for what leaves the run by another way.
        Without `tokens`, those that the run got from a login stay, for a project that passes them on.
        """
        step = self._context
        secrets = step._run.secrets.at(step._frame.strand) if credential is None else Secrets({"": credential})
        return (secrets if tokens else secrets.without_tokens()).mask(value)


class _Stored(_Group):
    def file(self, name: str, chunks: Iterable[bytes], type: str | None = None) -> File:
        """Keeps the bytes in the store, and gives them as a value. Call this inside an effect."""
        return self._context._run.blobs.writer.file(name, chunks, type)

    def file_from(self, given: object) -> File:
        """The same for a `Path`, or another object with `open`. Raises ValueError."""
        return self._context._run.blobs.writer.file_from(given)

    def records(self) -> RecordsWriter:
        """For a `with` block that makes a list, which may be too long for memory."""
        return self._context._run.blobs.writer.records()

    @contextmanager
    def vault(self, name: str, secret: str) -> Iterator[Kept]:
        """A value that the store keeps encrypted, and no journal holds. Use it inside an effect.

        Only one thread of all processes is inside the block for a name and a secret.
        """
        from engine.store.tables.vault import Kept

        step, database = self._context, self._context._run.writer.database
        if not step._run.world.has_people:
            raise StepError("an evaluation has a throwaway store, and so cannot use stored tokens", retryable=False)
        # Environments, and the projects that include one project, each have their own.
        project = step._frame.project
        owner = f" {step._run.home.project} {project.prefix}" if project.environment or project.prefix else ""
        kept = Kept(database, name + owner, secret)
        while (ownership := database.own(f"vault-{kept.id}")) is None:
            if step.seconds_left() <= 0:
                raise StepError(f"{step.waits.timed_out()} while another process renewed the token", kind="timeout")
            time.sleep(_VAULT_PAUSE_SECONDS)
            step.check_stop()
        try:
            yield kept
        finally:
            ownership.release()


class _Waits(_Group):
    def timed_out(self) -> str:
        """The words for an error when `seconds_left` has run out. They name the limit."""
        return f"timed out after {self._context._frame.strand.nearest_deadline()}"

    def time_limit(self, seconds: float, name: str) -> AbstractContextManager[None]:
        """A time-out for the block. `name` is what the error calls the limit."""
        return time_limit(self._context._frame.strand, seconds, name)

    def timer(self, length: float | datetime) -> None:
        """Wait for some seconds, or until a time with a zone. The process may end meanwhile, and no time-out runs."""
        self._waits().timer(length)

    def event(self, name: str, key: Template[str] | None = None, timeout: float | None = None) -> Value:
        """Make the run wait for an event, and give its data. Fails after `timeout` seconds."""
        return self._waits().event(self._context._frame.project.prefix + name, self._key(key), timeout)

    def emit(self, name: str, key: Template[str] | None = None, data: Value = None, id: str | None = None) -> bool:
        """Send an event. False if it is dropped, because one with this name, key and `id` has been sent before."""
        return self._waits().emit(self._context._frame.project.prefix + name, self._key(key), data, id)

    def _key(self, key: Template[str] | None) -> str:
        from engine.runtime.interpreter.waits import key_from

        return key_from(key, self._context)

    def _waits(self) -> Waits:
        from engine.runtime.interpreter.waits import Waits

        return Waits(self._context._frame, self._context.effect)


class _Pass:
    def __init__(self, step: StepContext, number: int, item: tuple[Value, ...]) -> None:
        self._log, self._loop, self._strand = step._run.log, step._entry, step._frame.strand
        self._item = self._log.describe_item(number, item)
        self._unseen = len(self._strand.unseen)

    def __enter__(self) -> None:
        self._log.begin_pass(self._loop, self._strand.key, self._item)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._log.begin_pass(self._loop, self._strand.key, None)
        error, unseen = error.error if isinstance(error, TimedOut) else error, self._strand.unseen
        if error or len(unseen) > self._unseen:
            # A failure that nothing has looked at may fail the run long after its pass.
            for failure in {error, *islice(reversed(unseen), max(len(unseen) - self._unseen, 0))}:
                if isinstance(failure, StepError):
                    failure.items.insert(0, self._item)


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
