"""The members of a `StepContext` by subject. A group is made on each use, so other steps pay nothing for it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.project_file import Operation
from engine.project.model.steps import Step, Steps
from engine.project.templates.template import Template
from engine.runtime.interpreter.footprints import carried, footprint_of
from engine.runtime.interpreter.frames import Frame, find
from engine.runtime.journal.attempts import Calling
from engine.runtime.journal.clock import time_limit
from engine.runtime.journal.leftovers import Item
from engine.runtime.journal.signals import TimedOut
from engine.store.records import Entry
from engine.store.secrets.secrets import Secrets

if TYPE_CHECKING:
    from datetime import datetime

    from engine.data.stored import File
    from engine.runtime.interpreter.waits import Waits
    from engine.store.blobs.writing import RecordsWriter
    from engine.store.tables.vault import Kept

_VAULT_PAUSE_SECONDS = 0.05


class ProjectGroup:
    def __init__(self, frame: Frame, render: Callable[[Template[str]], str]) -> None:
        self._frame, self._render = frame, render

    @property
    def folders(self) -> list[Path]:
        """The folders that steps may use: the project's, and those that it declares. Links are resolved."""
        folders = [self._frame.project.files.folder]
        for name in self._frame.project.folders:
            # A variable without a value fails the steps that use it, and not those that use another folder.
            with suppress(StepError):
                folders.append((folders[0] / Path(self._render(name)).expanduser()).resolve())
        return folders

    @property
    def operations(self) -> Mapping[str, Operation]:
        return self._frame.project.operations

    @property
    def name(self) -> str:
        return self._frame.project.name

    @property
    def environment(self) -> str | None:
        return self._frame.project.environment

    def connection(self, name: str) -> Any:
        """Its settings, as this run's project has them."""
        return find("connection", name, self._frame.project.connections).settings

    def login_command(self, connection: str) -> str:
        """What a person types to sign in to the connection."""
        from shlex import join

        frame = self._frame
        files = frame.run.definition.files
        project = str(files.folder if files.whole_folder else files.folder / files.main)
        environment = ["--env", files.environment] if files.environment else []
        return join(["studiolo", "login", project, frame.project.prefix + connection, *environment])

    def connections_for(self, purpose: str) -> list[str]:
        """The names of the project's connections that serve a purpose, in the order in which they are written."""
        return [name for name, one in self._frame.project.connections.items() if purpose in one.type.serves]


class PassesGroup:
    def __init__(self, frame: Frame, step: Step, entry: Entry, run_steps: Callable[[Steps], Value]) -> None:
        self._frame, self._step, self._entry, self._run_steps = frame, step, entry, run_steps

    def begin_loop(self, items: Sequence[Value] = ()) -> Sequence[Item | None]:
        """Call this before a loop's first pass, so that a `retry` can begin it again. Gives what `run_item` takes."""
        attempts = self._frame.strand.attempts
        return attempts.begin_loop(id(self._step), items) if attempts.depth else [None] * len(items)

    def run_item(self, steps: Steps, name: str, value: Value, item: Item | None) -> Value:
        """`run_steps` with the value bound to a global. Its writes are that item's, for a `retry` and in a question."""
        strand = self._frame.strand
        attempts, outer = strand.attempts, (strand.item, strand.attempts.place)
        strand.item, attempts.place = (value,), (*attempts.place, item) if item else attempts.place
        try:
            with self._frame.variables.bound({name: value}):
                return self._run_steps(steps)
        finally:
            strand.item, attempts.place = outer

    def numbered(self, number: int, *item: Value) -> AbstractContextManager[None]:
        """A block for one pass, counted from 1. Its rows in the log and its failures name the number and the item."""
        return _Pass(self._frame, self._entry, number, item)

    def begin_record(self) -> Callable[[StepError], str | None]:
        """Call this before the work on a record that may be rejected, and pass a failure of that work to what it gives.

        That gives the failure's text if it is the record's fault, and it then counts as handled. An outage gives None.
        """
        frame = self._frame
        earlier = frame.last_failure

        def judge(error: StepError) -> str | None:
            if not frame.blames_record(error, earlier):
                return None
            frame.note_failure(error)
            frame.operation.handled_failure = True
            # Plain text, so that a long list of rejects keeps no failures alive.
            return str(frame.last_error)

        return judge

    def receive(self, records: Sequence[Value]) -> None:
        """Call this for each part of `Records` that steps will get, so that the tokens in it are masked."""
        self._frame.run.secrets.receive(list(records), self._frame.strand)

    def carried(self, tasks: Sequence[Steps | str], bound: Collection[str] = ()) -> list[str]:
        """The globals that the checks see one of these steps or operations change, and a later one read."""
        return carried([footprint_of(task, self._frame.project) for task in tasks], bound, self._frame.variables)

    def calling(self, call: Value) -> AbstractContextManager[None]:
        """If the block fails, or leaves a write in doubt, the next one for an equal `call` is another attempt at it."""
        return Calling(self._frame.strand.attempts, call)


class Streaming:
    """What a step has passed to `stream` so far."""

    shown = ""
    # Held back, because it may be the start of a secret.
    unshown = ""


class OutputGroup:
    def __init__(self, frame: Frame, step: Step, entry: Entry, streaming: Streaming) -> None:
        self._frame, self._step, self._entry, self._streaming = frame, step, entry, streaming
        self._run = frame.run

    def preview(self, value: Value) -> Value:
        """The start of a value, small enough for a row of the log."""
        return self._run.log.preview(value)

    def shortened(self, text: str, length: int) -> str:
        """The start of a text, for a row of the log. `logs --full` shows all of it, as it does for a `preview`."""
        return self._run.log.shortened(text, length)

    def progress(self, done: int, total: int) -> None:
        self._run.observer.progress(self._entry, done, total)

    @property
    def is_result(self) -> bool:
        """Whether the step's value becomes the run's result as it is, so that a caller may see it as it arrives."""
        frame = self._frame
        own = self._run.definition.operations[frame.operation.name]
        is_last = frame.depth == 0 and not frame.strand.key and any(one is self._step for one in own.steps.steps[-1:])
        return is_last and own.result is None and own.on_success is None

    def stream(self, text: str, *, last: bool = False, reply: int | None = None) -> None:
        """Show text to whoever is watching, as it arrives. What may be the start of a secret waits for the rest.

        With `reply`, a chat client gets it too. Text that starts again under the same number is not sent twice.
        """
        secrets, streaming = self._run.secrets, self._streaming
        text = streaming.unshown + text
        shown, streaming.unshown = (secrets.mask_text(text), "") if last else secrets.split_stream(text)
        if shown:
            self._run.observer.text(shown)
            if reply is not None and (draft := getattr(self._frame.handed_down.get("caller"), "draft", None)):
                streaming.shown += shown
                draft(reply, streaming.shown)
        if last:
            streaming.shown = ""

    def hide(self, token: str) -> None:
        """Mask this text from now on, wherever the run shows it. Only the journal holds it as it is."""
        self._run.secrets.learn(token, self._frame.strand)

    def mask(self, value: Value, credential: str | None = None, *, tokens: bool = True) -> Value:
        """A copy without the run's secrets, or without the given credential instead.

        The log, the store and the result are masked anyway. This is for what leaves the run by another way.
        Without `tokens`, those that the run got from a login stay, for a project that passes them on.
        """
        secrets = self._run.secrets.at(self._frame.strand) if credential is None else Secrets({"": credential})
        return (secrets if tokens else secrets.without_tokens()).mask(value)


class StoredGroup:
    def __init__(self, frame: Frame) -> None:
        self._frame, self._run = frame, frame.run

    def file(self, name: str, chunks: Iterable[bytes], type: str | None = None) -> File:
        """Keeps the bytes in the store, and gives them as a value. Call this inside an effect."""
        return self._run.blobs.writer.file(name, chunks, type)

    def file_from(self, given: object) -> File:
        """The same for a `Path`, or another object with `open`. Raises ValueError."""
        return self._run.blobs.writer.file_from(given)

    def records(self) -> RecordsWriter:
        """For a `with` block that makes a list, which may be too long for memory."""
        return self._run.blobs.writer.records()

    @contextmanager
    def vault(self, name: str, secret: str) -> Iterator[Kept]:
        """A value that the store keeps encrypted, and no journal holds. Use it inside an effect.

        Only one thread of all processes is inside the block for a name and a secret.
        """
        from engine.store.tables.vault import Kept

        run, strand, database = self._run, self._frame.strand, self._run.writer.database
        if not run.world.has_people:
            raise StepError("an evaluation has a throwaway store, and so cannot use stored tokens", retryable=False)
        # Environments, and the projects that include one project, each have their own.
        project = self._frame.project
        owner = f" {run.home.project} {project.prefix}" if project.environment or project.prefix else ""
        kept = Kept(database, name + owner, secret)
        while (ownership := database.own(f"vault-{kept.id}")) is None:
            if run.clock.seconds_left(strand) <= 0:
                raise StepError(f"{strand.timed_out()} while another process renewed the token", kind="timeout")
            time.sleep(_VAULT_PAUSE_SECONDS)
            run.clock.refresh(strand)
        try:
            yield kept
        finally:
            ownership.release()


class WaitsGroup:
    def __init__(self, frame: Frame, effect: Callable[..., Value], render: Callable[[Template[str]], str]) -> None:
        self._frame, self._effect, self._render = frame, effect, render

    def timed_out(self) -> str:
        """The words for an error when `seconds_left` has run out. They name the limit."""
        return self._frame.strand.timed_out()

    def time_limit(self, seconds: float, name: str) -> AbstractContextManager[None]:
        """A time-out for the block. `name` is what the error calls the limit."""
        return time_limit(self._frame.strand, seconds, name)

    def timer(self, length: float | datetime) -> None:
        """Wait for some seconds, or until a time with a zone. The process may end meanwhile, and no time-out runs."""
        self._waits().timer(length)

    def event(self, name: str, key: Template[str] | None = None, timeout: float | None = None) -> Value:
        """Make the run wait for an event, and give its data. Fails after `timeout` seconds."""
        return self._waits().event(self._frame.project.prefix + name, self._key(key), timeout)

    def emit(self, name: str, key: Template[str] | None = None, data: Value = None, id: str | None = None) -> bool:
        """Send an event. False if it is dropped, because one with this name, key and `id` has been sent before."""
        return self._waits().emit(self._frame.project.prefix + name, self._key(key), data, id)

    def _key(self, key: Template[str] | None) -> str:
        from engine.runtime.interpreter.waits import key_from

        return key_from(key, self._render)

    def _waits(self) -> Waits:
        from engine.runtime.interpreter.waits import Waits

        return Waits(self._frame, self._effect)


class _Pass:
    def __init__(self, frame: Frame, loop: Entry, number: int, item: tuple[Value, ...]) -> None:
        self._log, self._loop, self._strand = frame.run.log, loop, frame.strand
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
