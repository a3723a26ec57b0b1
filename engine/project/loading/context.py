"""The state of one load: problems are collected instead of raised, so that one pass finds them all."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Protocol, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from engine.errors import Position, Problem
from engine.limits import Limits
from engine.mistakes import Mistake
from engine.project.loading.explain import as_written, explain
from engine.project.loading.facts import Facts, Node, ScriptText, Use
from engine.project.source.files import EXCERPT, ProjectFiles
from engine.project.source.yaml_nodes import place_of, position_of

T = TypeVar("T")


class CodeWrapper(Protocol):
    """Puts something in the place of each compiled script and template text, to follow what they do."""

    def script(self, compiled: Any, source: ScriptText) -> Any: ...

    def template(self, compiled: Any, text: str, owner: Node | None) -> Any: ...


class Loading:
    """Field types reach this through pydantic's validation context, and note their problems and facts here."""

    def __init__(self, files: ProjectFiles, wrapper: CodeWrapper | None = None) -> None:
        self.files = files
        self.performs_effects = wrapper is None
        self._wrapper = wrapper
        self.limits = Limits()
        self.problems: list[Problem] = []
        self.facts = Facts()
        # Stands in for the position of a value that has none, such as a number.
        self.position = Position(files.name_of(files.main))
        # Whether the step that is being loaded has a `save`.
        self.value_is_saved = False
        # The values of unknown keys that are read as those of the nearest known key.
        self._guessed: list[Any] = []
        self._collections: dict[type, list[Any]] = {}

    def error(self, position: Position, message: str) -> None:
        self.problems.append(Problem("error", position, message))

    def mistake(self, position: Position, message: str) -> None:
        """An error that stops only new runs. The caller must go on loading as usual, so that stored runs continue."""
        self.problems.append(Mistake.at(position, message))

    def warn(self, position: Position, message: str) -> None:
        self.problems.append(Problem("warning", position, message))

    def where(self, node: Any) -> Position:
        return position_of(node, self.position)

    def place(self, node: Any, key: str | int) -> Position:
        """Where the value under `key` is written."""
        return place_of(node, [key], self.position)

    def collection(self, of: type[T]) -> list[T]:
        """The list in which this load gathers the objects of one class, such as all steps, however deep they nest."""
        return self._collections.setdefault(of, [])

    def note_shared(self, name: str, *, is_changed: bool) -> None:
        """Note something other than a global that steps share. Branches that change it run in sequence."""
        self.facts.uses += [Use("read", name), Use("set", name)] if is_changed else [Use("read", name)]

    def note_event(self, name: str | None, *, has_key: bool) -> None:
        """Note that a step waits for this event. The name is None if it is computed."""
        self.facts.events.add((name, has_key))

    def excerpt(self, name: str, make: Callable[[], tuple[str, Iterable[str]]]) -> str:
        """A part of a large file, which a run keeps in place of the file. A stored run gets it as it was then.

        `make` gives the text, and the names of the files that it comes from. It may raise ValueError.
        """
        files = self.files
        key = EXCERPT + files.name_of(files.main).removesuffix(files.main) + name
        if key not in files.excerpts:
            if files.is_snapshot:
                raise ValueError(f"the run has not kept {name}")
            files.excerpts[key], sources = make()
            files.programs.update(sources)
        return files.excerpts[key]

    def validate(self, shape: type[T], raw: Any, position: Position, subject: str) -> T | None:
        """`raw` as a `shape`, or None after its faults have been noted."""
        outer, self.position = self.position, position
        try:
            adapter: TypeAdapter[T] = adapter_for(cast("Any", shape))
            return adapter.validate_python(raw, context=self)
        except ValidationError as failure:
            for error in failure.errors(include_url=False):
                # A value that does not fit the guess shows that it was wrong, and the unknown key has its error.
                if not any(error["input"] is value for value in self._guessed):
                    self.error(place_of(raw, error["loc"], position), explain(as_written(error, raw), subject))
            return None
        finally:
            self.position = outer


def note_guess(loading: Loading, value: Any) -> None:
    loading._guessed.append(value)


def wrapper_of(loading: Loading) -> CodeWrapper | None:
    """There is one only when a stored run is looked into."""
    return loading._wrapper


@cache
def adapter_for(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
