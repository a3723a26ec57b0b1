"""A loaded project. It does not change, so any number of runs can share it."""

from engine.data.values import Value
from engine.errors import Position
from engine.project.loading.context import Loading
from engine.project.loading.facts import Node
from engine.project.model.inputs import Input
from engine.project.model.project_file import Connection, NamedScript, Operation
from engine.project.model.steps import Step
from engine.project.model.variables import Variable
from engine.project.templates.template import Template


class Definition:
    def __init__(self, loading: Loading) -> None:
        self.loading = loading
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

    def names(self, kind: str) -> list[str]:
        return [node.name for node in self.nodes if node.kind == kind]
