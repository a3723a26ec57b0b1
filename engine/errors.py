"""Failures, sorted by what the caller does next, and the places they point at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Literal, NamedTuple

ErrorKind = Literal["timeout", "connection", "http", "data", "rejected", "limit", "unknown_outcome", "error"]


class Position(NamedTuple):
    """A place in a file. Lines and columns count from 1."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Suggestion(str):
    """Text that offers `meant` for the misspelt `name`. Adding text with `+` keeps both, for an editor's quick fix."""

    name: str
    meant: str

    @classmethod
    def of(cls, text: str, name: str, meant: str) -> Suggestion:
        suggestion = cls(text)
        suggestion.name, suggestion.meant = name, meant
        return suggestion

    def __add__(self, after: str) -> Suggestion:
        return self.of(f"{self}{after}", self.name, self.meant)

    def __radd__(self, before: str) -> Suggestion:
        return self.of(f"{before}{self}", self.name, self.meant)

    def __str__(self) -> str:
        """Itself, so that it also travels inside an exception."""
        return self


class WithPlace(str):
    """A message that names a second place in its file. `without_place` stays true when the code moves."""

    without_place: str


class Problem(NamedTuple):
    """Something that `check` found."""

    severity: Literal["error", "warning"]
    position: Position
    message: str

    def __str__(self) -> str:
        return f"{self.position}: {self.severity}: {self.message}"


class Cause(NamedTuple):
    """The effects behind a failure, which `resume` tries again: those in the slots from `slot` to before `until`."""

    strand: str
    slot: int
    until: int


class StudioloError(Exception):
    """A failure that is not a bug of ours. Its text says what happened and how to go on."""


class ProjectError(StudioloError):
    """The project is invalid, so nothing ran."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


class UsageError(StudioloError):
    """The request was wrong (an unknown operation or run, a bad input), so nothing ran."""


class InputError(UsageError):
    """The values for a run are wrong. `faults` has a line for each fault, and `names` the name that each is about."""

    def __init__(self, message: str, faults: list[str], names: list[str]) -> None:
        super().__init__(message)
        self.faults = faults
        self.names = names


class RunBusy(UsageError):
    """Another process or thread has the run, or has just changed it."""


class NeedsForce(UsageError):
    """A failed run wrote something after its failure, so only a forced resume goes on."""


class WouldRepeat(UsageError):
    """A fork could repeat writes of its parent. `writes` has the first thousand, each with row, step and about."""

    def __init__(self, message: str, writes: list[dict[str, object]]) -> None:
        super().__init__(message)
        self.writes = writes


class DuplicateEvent(UsageError):
    """The event has started a run already."""

    def __init__(self, run_id: str) -> None:
        super().__init__(f"this event has already started the run {run_id}")
        self.run_id = run_id


class StoreError(StudioloError):
    """The store cannot be opened or written. No step can catch it, because nothing may run unjournaled."""

    # True if a run had begun, and is now interrupted.
    during_run = False


class DamagedRow(StoreError):
    """A row of a run's log is not as it was written, so the log cannot be shown."""


class StepError(StudioloError):
    """A step failed. `on_error`, `on_failure`, `retry` and a script's `Eval` can handle it."""

    _usual_kind: ErrorKind = "error"

    def __init__(
        self,
        message: str,
        *,
        position: Position | None = None,
        status: int | None = None,
        retryable: bool = True,
        retry_after: float | None = None,
        outcome_unknown: bool = False,
        kind: ErrorKind | None = None,
    ) -> None:
        super().__init__(message)
        # Scripts get it as a value, so it must not stay a `Suggestion`.
        self.message = str.__str__(message) if isinstance(message, Suggestion) else message
        self.position = position
        self.status = status
        self.retryable = retryable
        self.retry_after = retry_after
        self.outcome_unknown = outcome_unknown
        self._kind = kind
        # The runtime fills in the rest.
        self.operation: str | None = None
        # The row of the log in which it arose.
        self.row: int | None = None
        self.causes: list[Cause] = []
        # The passes of the loops that it arose in, outermost first.
        self.items: list[dict[str, object]] = []

    @property
    def kind(self) -> ErrorKind:
        """What `$error.kind` holds."""
        if self.outcome_unknown:
            return "unknown_outcome"
        return self._kind or ("http" if self.status else self._usual_kind)

    def __str__(self) -> str:
        return f"{self.position}: {self.message}" if self.position else self.message


class ScriptError(StepError):
    """A script has a syntax error, or failed while it ran."""

    _usual_kind: ErrorKind = "data"


class RaisedError(ScriptError):
    """A script has failed on purpose. `raised` is the very value that it gave, which may be a `FailureText`."""

    _usual_kind = "error"

    def __init__(self, message: str, *, position: Position | None = None) -> None:
        super().__init__(str(message), position=position)
        self.raised = message


@contextmanager
def writing(path: object) -> Iterator[None]:
    """For a file that a command writes."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that was most likely meant, if one is close."""
    from engine.spelling import names_of

    return names_of(tuple(known)).closest(name)


def did_you_mean(name: str, meant: str) -> str:
    """The end of a message about a misspelt name. An editor offers to put `meant` in its place."""
    return Suggestion.of(f'; did you mean "{meant}"?', str(name), str(meant))


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or the choices if they are few."""
    from engine.spelling import names_of

    names = names_of(tuple(known))
    if closest := names.closest(name):
        return did_you_mean(name, closest)
    by_folded = names.by_folded
    if 0 < len(by_folded) <= 20:
        return "; use one of: " + ", ".join(sorted(by_folded.values()))
    return ""


def needs_extra(extra: str) -> str:
    """The end of a message about something that an extra of the package provides."""
    import shlex
    import sys
    from importlib.metadata import distribution

    # It names the extra's own packages, because Studiolo is not on PyPI, and goes to this very Python.
    own = distribution("studiolo")
    marked = (line.partition(";") for line in own.requires or ())
    packages = [name.strip() for name, _, marker in marked if marker.replace('"', "'").strip() == f"extra == '{extra}'"]
    by_uv = (own.read_text("INSTALLER") or "").startswith("uv")
    command = (
        ["uv", "pip", "install", "--python", sys.executable] if by_uv else [sys.executable, "-m", "pip", "install"]
    )
    return f'needs the "{extra}" extra. To add it, run `{shlex.join(command + packages)}`'


def require_extra(subject: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UsageError(f"{subject} {needs_extra(extra)}")
