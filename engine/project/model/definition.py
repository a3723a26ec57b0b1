"""A loaded project. It does not change, so any number of runs can share it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from engine.data.values import Value
from engine.errors import Position
from engine.project.loading.context import Loading
from engine.project.loading.facts import Node
from engine.project.model.inputs import Input
from engine.project.model.project_file import Connection, NamedScript, Operation
from engine.project.model.steps import Step
from engine.project.model.variables import Variable
from engine.project.templates.template import Template


class Declaration(NamedTuple):
    """A variable as one place writes it, under `key`. Of those of one `name`, at most one gives the run's value."""

    name: str
    key: str
    variable: Variable
    position: Position
    is_used: bool = False


class Included(NamedTuple):
    definition: Definition
    # The variables that the including project gives it, and those of its own that it reads for them.
    given: dict[str, Template[Any]]
    reads: list[str]
    # The names in `given` as they are written.
    keys: list[str]


class Definition:
    def __init__(self, loading: Loading, prefix: str = "") -> None:
        self.loading = loading
        # For an included project: what a run's log and store put before its names, such as "billing.".
        self.prefix = prefix
        self.environment = loading.files.environment
        # Each environment, with the variables that it changes.
        self.environments: dict[str, list[str]] = {}
        self.declarations: list[Declaration] = []
        self.includes: dict[str, Included] = {}
        # The included operations, each with the project that has it. They are in `operations` and `nodes` too.
        self.owners: dict[str, Definition] = {}
        # Those in `variables` that only an included project reads.
        self.included_variables: set[str] = set()
        # Whether the names of all operations are known.
        self.is_complete = True
        # What `serve --set` gives to each run, by variable or global.
        self.given: dict[str, Value] = {}
        self.facts = loading.facts
        # Nested steps too, each before the step that holds it.
        self.steps = loading.collection(Step)
        self.files = loading.files
        self.limits = loading.limits
        self.name = self.files.folder.name
        self.is_named = False
        self.variables: dict[str, Variable] = {}
        # A variable without a value is here as Unset.
        self.values: dict[str, Value] = {}
        self.globals: dict[str, Value] = {}
        self.folders: list[Template[str]] = []
        self.connections: dict[str, Connection] = {}
        self.scripts: dict[str, NamedScript] = {}
        self.operations: dict[str, Operation] = {}
        # Where each name is declared, also one whose entry has errors.
        self.nodes: dict[Node, Position] = {}
        # Of variables and globals, by name in lower case.
        self.global_places: dict[str, Position] = {}

    def inputs_of(self, node: Node) -> dict[str, Input]:
        operation = self.operations.get(node.name) if node.kind == "operation" else None
        return operation.inputs if operation else {}

    def declare(self, node: Node, position: Position) -> None:
        if (first := self.nodes.setdefault(node, position)) is not position:
            self.loading.error(position, f'the {node.kind} "{node.name}" is already at {first}; rename one of them')

    def owner_of(self, operation: str) -> Definition:
        return self.owners.get(operation, self)

    def with_includes(self) -> Iterator[Definition]:
        yield self
        for included in self.includes.values():
            yield from included.definition.with_includes()

    def own_space(self, space: str) -> str:
        """The name that the store has for a space of this project's memory, such as "state" or "session:Chat"."""
        kind, _, rest = space.partition(":")
        return f"{kind}:{self.prefix}{rest}" if self.prefix else space

    def names(self, kind: str) -> list[str]:
        return [node.name for node in self.nodes if node.kind == kind]
