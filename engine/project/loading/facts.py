"""What the parts of a project refer to, read and set. Field types note it while they load, and the checks read it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from collections.abc import Set as AbstractSet
from functools import cached_property
from typing import Any, Literal, NamedTuple

from engine.errors import Position, suggest
from engine.project.source.yaml_nodes import Text

NodeKind = Literal["operation", "script", "connection"]
# Finding a position takes time, so it is put off until a message needs it.
Locator = Callable[[], Position]


class Node(NamedTuple):
    """A named part of the project."""

    kind: NodeKind
    name: str


class Reference(NamedTuple):
    """An edge of the project's graph. A connection must serve one of `purposes`."""

    source: Node | None
    target: Node
    edge: str
    locate: Locator
    purposes: tuple[str, ...] = ()


class Mention(NamedTuple):
    """A place that names a global. A template may read members too: `name` is then the whole dotted path."""

    name: str
    locate: Locator
    in_template: bool = False


def named(name: str, position: Position) -> Mention:
    return Mention(name, lambda: position)


class Use(NamedTuple):
    """One event in the order in which steps use globals. `target` is a global's name, or the Node that is called.

    A key such as `save` is loaded before the settings that give its value, so it is "will set", which takes effect at
    the next "will set" or "step". The events between "if" and "end if" may be skipped.
    """

    kind: Literal["read", "set", "will set", "call", "step", "if", "end if"]
    target: Any = None


STEP = Use("step")


class TemplateText(NamedTuple):
    """Text in a template. `foreign` are the `$names` that belong to a query language in it, or None if all do."""

    text: Text
    foreign: frozenset[str] | None


class ScriptText(NamedTuple):
    """A script's text. `bound` are the locals that its step gives it."""

    text: str
    locate: Callable[[int], Position]
    is_javascript: bool
    bound: Collection[str]


class Facts:
    def __init__(self) -> None:
        # The part that is being loaded, and its uses so far.
        self.owner: Node | None = None
        self.uses: list[Use] = []
        self.uses_by_node: dict[Node, list[Use]] = {}
        self.references: list[Reference] = []
        # For each call of a name that a script computes: the caller, and the target with the known start of its name.
        self.computed_references: list[tuple[Node | None, Node]] = []
        self.reads: list[Mention] = []
        # The globals whose readers provide for their not being set.
        self.optional_reads: list[str] = []
        self.writes: list[str] = []
        # The known start and end of each global's name that a script computes.
        self.computed_writes: set[tuple[str, str]] = set()
        # The places outside scripts and templates that name a global, such as its declaration or a `save`.
        self.namings: list[Mention] = []
        self.dotted_writes: list[Mention] = []
        # The globals that a script sets from their own earlier value, as with +=.
        self.updates: list[Mention] = []
        self.set_in_conditions: list[Mention] = []
        self.globals_named_source: list[Position] = []
        # By connection, the `retry` of its steps that have none.
        self.retries: dict[str, Any] = {}
        # The events that steps wait for, each with whether it has a key.
        self.events: set[tuple[str | None, bool]] = set()
        # Each template's text, with the place of an offset in it and what it reads.
        self.templates: list[tuple[str, Callable[[int], Position], list[Mention]]] = []
        # These four may hold a global's name in another language's syntax: see checks/placeholders.py.
        self.template_texts: list[TemplateText] = []
        self.bracketed_names: list[Text] = []
        self.scripts: list[ScriptText] = []
        self.queries: list[tuple[str, Position]] = []

    @cached_property
    def times_written(self) -> Counter[str]:
        """By name in lower case. It is cached, so ask only when the whole project is loaded."""
        return Counter(name.lower() for name in self.writes)

    def event_fault(self, name: str, *, has_key: bool) -> str | None:
        """Why no step of the project would get such an event, if that is sure."""
        if not self.events.isdisjoint([(name, has_key), (None, has_key)]):
            return None
        if (name, not has_key) in self.events:
            return f'the project waits for "{name}" only {"without" if has_key else "with"} a key'
        awaited = sorted(one for one, _ in self.events if one)
        return f'no step of the project waits for "{name}"' + suggest(name, awaited)

    def take_in(self, other: Facts) -> None:
        """Adds the facts of a file that was read by itself."""
        for name, found in vars(other).items():
            if isinstance(found, set | dict):
                getattr(self, name).update(found)
            elif isinstance(found, list) and name != "uses":
                getattr(self, name).extend(found)

    def refer(self, target: Node, locate: Locator, edge: str = "call", purposes: tuple[str, ...] = ()) -> None:
        self.references.append(Reference(self.owner, target, edge, locate, purposes))
        self.uses.append(Use("call", target))

    def note_template_read(self, name: str, locate: Locator) -> None:
        self.reads.append(Mention(name, locate, in_template=True))
        self.uses.append(Use("read", name))

    def note_writes(self, names: Iterable[str]) -> None:
        for name in names:
            self.writes.append(name)
            self.uses.append(Use("set", name))


def is_among(name: str, names: AbstractSet[str]) -> bool:
    """Whether the name is one of these lower-case names, or a member of one."""
    return not names.isdisjoint(starts_of(name.lower()))


def starts_of(name: str) -> list[str]:
    """`a.b.c` gives `a`, `a.b` and itself: the globals that it may be read from."""
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
