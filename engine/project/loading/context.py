"""The state of one load: problems are collected instead of raised, so that one pass finds them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from engine.data.values import describe
from engine.errors import Position, Problem
from engine.limits import Limits
from engine.mistakes import Mistake
from engine.project.checks.flow import Use
from engine.project.source.yaml_nodes import place_of, position_of

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

    from engine.project.model.steps import Step
    from engine.project.source.files import ProjectFiles
    from engine.project.source.yaml_nodes import Text

T = TypeVar("T")

NodeKind = Literal["operation", "script", "connection"]
Locator = Callable[[], Position]
_SIGNS_OF_PLACEHOLDERS = ("{{", "${", "'$", "%$", "'[", "%[", "=[", "= [")


class Node(NamedTuple):
    """A named part of the project."""

    kind: NodeKind
    name: str


class Reference(NamedTuple):
    source: Node | None
    target: Node
    edge: str
    locate: Locator
    connection_types: tuple[str, ...] = ()


class Read(NamedTuple):
    """A place that reads a global. A template may read members too: `name` is then the whole dotted path."""

    name: str
    locate: Locator
    in_template: bool = False


class Wording(NamedTuple):
    """Text in a template. `own` are the `$names` that belong to its own language, or None if all do."""

    text: Text
    own: frozenset[str] | None


class Listing(NamedTuple):
    """A script's text, and the locals that it is given."""

    text: str
    locate: Callable[[int], Position]
    is_javascript: bool
    bound: Collection[str]

    @property
    def may_have_placeholder(self) -> bool:
        return any(sign in self.text for sign in _SIGNS_OF_PLACEHOLDERS)


class Loading:
    """Field types reach this through pydantic's validation context and declare here what they refer to."""

    def __init__(self, files: ProjectFiles) -> None:
        self.files = files
        self.limits = Limits()
        self.problems: list[Problem] = []
        self.references: list[Reference] = []
        self.reads: list[Read] = []
        self.optional: list[str] = []
        self.writes: list[str] = []
        self.writes_any = False
        # How each name that a script computes for a global starts and ends.
        self.computed_writes: set[tuple[str, str]] = set()
        self.dotted_writes: list[Read] = []
        # Each global that a script sets from its own earlier value, as with +=.
        self.updates: list[Read] = []
        self.kept_in_tests: list[Read] = []
        self.named_source: list[Position] = []
        # What may hold a name in another language's syntax.
        self.wordings: list[Wording] = []
        self.listed_names: list[Text] = []
        self.listings: list[Listing] = []
        self.queries: list[tuple[str, Position]] = []
        self.uses: list[Use] = []
        self.uses_by_node: dict[Node, list[Use]] = {}
        # References that scripts put together: who does, and the kind with the start of the name.
        self.computed: list[tuple[Node | None, Node]] = []
        self.steps: list[Step] = []
        self.owner: Node | None = None
        self.position = Position(files.main)
        self.value_is_saved = False

    @cached_property
    def times_written(self) -> Counter[str]:
        """For use once everything is read."""
        return Counter(name.lower() for name in self.writes)

    def error(self, position: Position, message: str) -> None:
        self.problems.append(Problem("error", position, message))

    def mistake(self, position: Position, message: str) -> None:
        """An error that stops only new runs. Go on reading as if it were right, for a stored run's sake."""
        self.problems.append(Mistake.at(position, message))

    def warn(self, position: Position, message: str) -> None:
        self.problems.append(Problem("warning", position, message))

    def where(self, node: Any) -> Position:
        return position_of(node, self.position)

    def refer(self, target: Node, locate: Locator, edge: str = "call", types: tuple[str, ...] = ()) -> None:
        self.references.append(Reference(self.owner, target, edge, locate, types))
        self.uses.append(Use("call", target))

    def note_read(self, name: str, locate: Locator, *, optional: bool = False) -> None:
        """Of a template. It is `optional` if the template provides for the global not being set."""
        self.reads.append(Read(name, locate, in_template=True))
        self.optional += [name] if optional else []
        self.uses.append(Use("read", name))

    def note_writes(self, names: Iterable[str]) -> None:
        for name in names:
            self.writes.append(name)
            self.uses.append(Use("set", name))

    def note_shared(self, name: str, *, is_changed: bool) -> None:
        """Something other than a global that steps share. Branches that change it run in turn."""
        self.uses += [Use("read", name), Use("set", name)] if is_changed else [Use("read", name)]

    def validate(self, shape: type[T], raw: Any, position: Position, subject: str) -> T | None:
        """`raw` as a `shape`, or None after its faults have been noted."""
        outer, self.position = self.position, position
        try:
            adapter: TypeAdapter[T] = adapter_for(cast("Any", shape))
            return adapter.validate_python(raw, context=self)
        except ValidationError as failure:
            for error in failure.errors(include_url=False):
                self.error(place_of(raw, error["loc"], position), explain(error, subject))
            return None
        finally:
            self.position = outer


@cache
def adapter_for(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


_WANTED = {
    "string_type": "text",
    "list_type": 'a list (each item starts with "- ")',
    "dict_type": 'a mapping of "key: value" pairs',
    "model_type": 'a mapping of "key: value" pairs',
    "dataclass_type": 'a mapping of "key: value" pairs',
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "finite_number"), "a number"),
}


def explain(error: ErrorDetails, subject: str) -> str:
    """A pydantic error in the words of someone who writes YAML."""
    keys = [f'"{part}"' for part in error["loc"] if isinstance(part, str) and part != "[key]"]
    name, value = keys[-1] if keys else subject, error["input"]
    if error["type"] == "missing":
        return f"{keys[-2] if len(keys) > 1 else subject} needs the key {name}"
    if error["type"] == "value_error":
        return f"{name} {error['ctx']['error']}"
    if error["type"] == "too_short":
        return f"{name} is empty; give it at least one entry"
    wanted = _WANTED.get(error["type"]) or error["msg"].removeprefix("Input should be ").replace("'", '"')
    return f"{name} should be {wanted}, not {show(value)}"


def show(value: Any) -> str:
    """A wrong value for a message. Long text is not quoted, because cutting it could expose part of a secret."""
    if isinstance(value, str):
        return f'"{value}"' if len(value) <= 80 else "a long text"
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return "empty" if value is None else describe(value)
