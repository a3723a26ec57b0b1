"""What a caller sees of a run: `Execution` while it works, and `Run` once it has ended or stopped."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from engine.data.stored import File, Records, Stored, replace_stored
from engine.data.values import Value, to_value

if TYPE_CHECKING:
    from pathlib import Path


def _unmarked(value: Value) -> Value:
    """Callers get plain text and numbers, without the classes that mark XML, columns or encoded text within a run."""
    try:
        return value if type(value) in (str, int, bool) else to_value(value)
    except ValueError:
        return value


def _loaded(value: Value) -> Value:
    def load(stored: Stored) -> Value:
        fits = isinstance(stored, Records) and stored.size <= stored.source.most_whole
        return _unmarked(list(stored)) if fits and isinstance(stored, Records) else stored

    return replace_stored(value, load)


class Run:
    """How a run ended or stopped, with secrets masked.

    `status` is success, error, cancelled, waiting or interrupted. `error` is None or a dictionary with message,
    kind, operation, file and line. `waiting` lists the open questions, each with id, kind and question.
    A file is a `File`, and a list that is larger than `limits.value_size` is `Records`.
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
        self._result = _unmarked(result)
        self.error = error
        self.waiting = waiting or []
        self._read_globals = read_globals

    @cached_property
    def result(self) -> Value:
        return _loaded(self._result)

    @cached_property
    def globals(self) -> dict[str, Value]:
        return {name: _loaded(value) for name, value in self._globals.items()}

    @cached_property
    def _globals(self) -> dict[str, Value]:
        return {name: _unmarked(value) for name, value in self._read_globals().items()}

    def to_dict(self) -> dict[str, Any]:
        """The shape of `run --json`."""
        data = self._shape(self.result, self.globals)
        return dict(replace_stored(data, lambda one: one.members if isinstance(one, File) else one))

    def _shape(self, result: Value, globals: dict[str, Value]) -> dict[str, Any]:
        named = {"run": self.id, "status": self.status, "result": result, "error": self.error}
        return named | {"globals": globals, "waiting": self.waiting}

    def __repr__(self) -> str:
        return f"<Run {self.id} {self.status}>"


class Execution(ABC):
    """A run that is journaled and ready to work, in this process or on a cluster's workers."""

    id: str
    operation: str
    # The project's folder.
    folder: Path
    # The run's secrets by name. A caller who resumes it must pass on those that were given by hand.
    secrets: dict[str, str]

    @abstractmethod
    def run(self) -> Run:
        """Do or await the work until the run ends or waits. Call it once, on any thread. A failed run is returned."""

    @abstractmethod
    def interrupt(self) -> None:
        """Make `run` return soon. Safe from any thread."""

    @abstractmethod
    def abandon(self) -> None:
        """Let go of the run although `run` has not returned, because this process is about to end."""
