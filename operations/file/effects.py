"""File effects: how they read in messages and in project tests."""

from collections.abc import Callable
from typing import Any

from engine import EffectKind, StepContext, Value, describe
from operations.file.errors import naming, quoted
from operations.file.paths import portable

# Where a path of the request may be absolute.
_PATHS = ("read", "write", "append", "create", "list", "delete", "archive", "move", "to")


class FileEffect(EffectKind):
    """A request starts with its action, as in `{"read": path}`. A test answers with the outcome itself."""

    def __init__(self, step: StepContext, answer: Any, wanted: str, example: Value) -> None:
        super().__init__("file")
        self._step = step
        self._answer = answer
        self._wanted = wanted
        self.example = example

    def summary(self, request: Value) -> str:
        action, path = next(iter(request.items()))
        return f"{action} {'to ' * (action == 'append')}{quoted(path)}"

    def resource(self, request: Value) -> Value:
        path = next(iter(request.values()))
        return [request["connection"], path] if "connection" in request else path

    def content(self, request: Value) -> Value:
        rest = dict(list(request.items())[1:])
        return rest.get("content", rest or None)

    def compared(self, request: Value, *, prompts: bool) -> Value:
        paths = {key: path for key, path in request.items() if key in _PATHS and isinstance(path, str)}
        if "connection" not in request:
            paths = {key: portable(path, self._step) for key, path in paths.items()}
        return paths | {key: request[key] for key in ("content",) if key in request}

    def from_answer(self, request: Value, answer: Value) -> Value:
        if self._answer is type(None) and answer == {}:
            return None
        if not isinstance(answer, self._answer):
            raise ValueError(f"should be {self._wanted}, not {describe(answer)}")
        return answer

    def run(
        self,
        request: dict[str, Value],
        perform: Callable[[], Value],
        *,
        repeatable: bool,
        read: Callable[[Value], Value] | None = None,
    ) -> Value:
        """As `StepContext.effect`, with the action and the path at the start of any error."""
        named = naming(f"cannot {self.summary(request)}")
        writes = next(iter(request)) not in ("read", "list", "parse", "build")
        read = read and named(read)
        return self._step.effect(self, request, named(perform), repeatable=repeatable, writes=writes, read=read)


class InStoreEffect(FileEffect):
    """It touches only the store, so a project test performs it."""

    needs_answer = False

    def compared(self, request: Value, *, prompts: bool) -> None:
        return None


def change(step: StepContext, request: dict[str, Value], perform: Callable[[], Value], *, repeatable: bool) -> None:
    """An effect that gives nothing."""
    FileEffect(step, type(None), "null", None).run(request, perform, repeatable=repeatable or step.idempotent)
