"""The command `chat`."""

import os
import signal
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Self

import click

from engine import Entry, InputError, Operation, Project, Run, UsageError
from engine.api.project import refuse_lost_session, values_from_text
from engine.api.sessions import CHAT_SESSION
from engine.cli.display.output import INTERRUPTED, USAGE, complain, dim, harmless, notice, shortened
from engine.cli.display.watch import Watcher
from engine.cli.foreground import Foreground
from engine.cli.options import load_project, project_or_here, set_option, split_assignments, store_option
from engine.data.stored import shown
from engine.data.values import Value, as_text, to_json

_SHOWN_CHARS = 160


@click.command()
@project_or_here
@click.argument("operation", required=False)
@set_option()
@click.option("--into", metavar="NAME", help="The input or global that gets each line. By default the text input.")
@click.option("--session", metavar="KEY", help='Keep the conversation under this key, if the agent has no "session".')
@store_option
def chat(
    path: str, operation: str | None, assignments: list[str], into: str | None, session: str | None, store: str | None
) -> int:
    """Talk to an operation (by default the first). Each line is one run.

    Ctrl-C stops an answer, and Ctrl-D ends the chat.
    """
    project = load_project(path, store)
    values = values_from_text(project, operation, split_assignments(assignments))
    operation = operation or next(iter(project.operations))
    into = into or _text_input(operation, project.operations[operation], values)
    if session:
        refuse_lost_session(project, operation, session)
    key, is_typed, exit_code = session or f"chat-{os.urandom(6).hex()}", sys.stdin.isatty(), 0
    try:
        for line in _typed_lines(project.name) if is_typed else _piped_lines():
            code = _run_line(project, operation, values | {into: line}, into, key)
            if code == INTERRUPTED and not is_typed:
                return code
            exit_code = exit_code or code
    finally:
        if not session:
            for name in project.operations:
                project.store.delete_session(project.name, name, key)
    return 0 if is_typed else exit_code


def _text_input(name: str, operation: Operation, given: Collection[str]) -> str:
    taken = {key.lower() for key in given}
    required = [key for key, declared in operation.inputs.items() if declared.required and key.lower() not in taken]
    if (text_input := operation.text_input(given)) is None:
        raise UsageError(f'"{name}" has no text input for your messages; declare one, or name a global with --into')
    if len(required) > 1:
        raise UsageError(f'"{name}" needs {", ".join(required)}; give all but the message with --set name=value')
    return text_input


def _typed_lines(project: str) -> Iterator[str]:
    with suppress(ImportError):
        import readline  # noqa: F401  It gives `input` line editing and a history.

    notice(dim(f"Talking to {harmless(project)}. Ctrl-C stops an answer, and Ctrl-D ends the chat."))
    while True:
        # Only while a run works does SIGTERM count as Ctrl-C.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        try:
            if sys.stdout.isatty():
                line = input("\n> ")
            else:
                click.echo("\n> ", nl=False, err=True)
                line = input()
        except KeyboardInterrupt:
            notice(dim("\nCtrl-D ends the chat."))
        except EOFError:
            notice("")
            return
        else:
            if line.strip():
                yield line.strip()


def _piped_lines() -> Iterator[str]:
    for number, data in enumerate(sys.stdin.buffer, 1):
        try:
            line = data.decode("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise UsageError(f"line {number} of the input is not UTF-8 text") from None
        if line:
            yield line


def _run_line(project: Project, operation: str, values: dict[str, Value], into: str, session: str) -> int:
    """Gives the exit code that `run` would."""
    transcript = _Transcript()
    foreground = Foreground(project.store, as_json=False, watcher=transcript, outlives_run=True)
    try:
        execution = project.start(operation, values, observer=transcript, globals={CHAT_SESSION: session})
    except InputError as error:
        if any(name.lower() != into.lower() for name in error.names):
            raise
        complain(str(error))
        return USAGE
    try:
        run = foreground.finish(execution)
    except UsageError as error:
        # Someone else may have answered the question that was asked here.
        complain(str(error))
        return USAGE
    if run.status == "success" and as_text(shown(run.result)).strip() == transcript.latest_reply.strip():
        run = Run(run.id, run.status)
    code = foreground.report(run, execution.folder)
    sys.stdout.flush()
    return code


class _Transcript(Watcher):
    """Shows the model's text on stdout and its tool calls on stderr, as they happen."""

    def __init__(self) -> None:
        super().__init__()
        self.latest_reply = ""
        self._lock = threading.Lock()
        self._is_watched = False
        self._is_in_reply = False
        self._shown_failures: set[str] = set()
        # How many tool calls each row of the log is inside of.
        self._depths: dict[int | None, int] = {}

    def __enter__(self) -> Self:
        self._is_watched = True
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._end_reply()
            # A run that is stuck in I/O when Ctrl-C comes may wake up while a later line runs.
            self._is_watched = False

    def text(self, text: str) -> None:
        with self._lock:
            if not self._is_watched:
                return
            self.latest_reply = self.latest_reply + text if self._is_in_reply else text
            self._is_in_reply = True
            self._write(harmless(text) if sys.stdout.isatty() else text)

    def known(self, entry: Entry) -> None:
        self._depths[entry.id] = self._depths.get(entry.parent, 0) + (entry.detail.get("role") == "tool")

    def entry(self, entry: Entry) -> None:
        super().entry(entry)
        with self._lock:
            if self._is_watched and (entry.type == "section" or entry.name == "warning"):
                self._end_reply()
                if line := self._line(entry):
                    notice("  " * max(self._depths[entry.id], 1) + line)

    def _line(self, entry: Entry) -> str:
        detail = entry.detail
        if entry.type == "message":
            return click.style(_shortened(entry.text), fg="yellow")
        if "failure" in detail and entry.status == "running":
            return click.style(f"Trying again: {_shortened(detail['failure'])}", fg="yellow")
        if detail.get("role") != "tool":
            return ""
        if entry.status == "running":
            return dim(f"→ {detail['tool']} {_shortened(to_json(detail['arguments']))}")
        if entry.status == "error":
            self._shown_failures.add(entry.text or "")
            return click.style(f"← {detail['tool']} failed: {_shortened(entry.text)}", fg="red")
        return dim(f"← {detail['tool']} {_shortened(detail['result'])}") if entry.status == "success" else ""

    def take_failures(self) -> list[tuple[str, str]]:
        return [(name, message) for name, message in super().take_failures() if message not in self._shown_failures]

    def _end_reply(self) -> None:
        if self._is_in_reply and not self.latest_reply.endswith("\n"):
            self._write("\n")
        self._is_in_reply = False

    def _write(self, text: str) -> None:
        # If the reader has left, the run still ends in good order, and the flush after it ends the chat.
        with suppress(BrokenPipeError):
            print(text, end="", flush=True)


def _shortened(value: Value) -> str:
    return harmless(shortened(as_text(value), _SHOWN_CHARS))
