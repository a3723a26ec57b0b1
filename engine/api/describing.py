"""What each operation takes, leads to and touches, as `studiolo describe` shows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from engine.api.excerpts import Excerpts
from engine.api.outline import triggers_of
from engine.data.values import Json
from engine.project.checks.flow import is_per_step
from engine.project.checks.graph import build_graph
from engine.project.loading.facts import Node, Use, starts_of
from engine.project.model.definition import Definition
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.start import find_operation


def describe_operations(definition: Definition, only: str | None) -> Json:
    """An operation counts as doing what its named scripts and connections do, but not what other operations do."""
    names = list(definition.operations) if only is None else [find_operation(definition, only)]
    graph, excerpts, secrets = build_graph(definition), Excerpts(definition), secrets_of(definition, {})
    parts = {name: _parts_of(Node("operation", name), definition) for name in definition.operations}
    leads: dict[str, list[tuple[str, str]]] = defaultdict(list)
    callers: dict[str, list[str]] = defaultdict(list)
    for name, nodes in parts.items():
        for _, target, kind in graph.out_edges([node for node in nodes if node in graph], keys=True):
            if target.kind == "operation":
                leads[name].append((target.name, kind))
                callers[target.name].append(name)
    spellings = _spellings(definition)

    def described(name: str) -> Json:
        operation, at = definition.operations[name], definition.nodes[Node("operation", name)]
        uses = [use for node in parts[name] for use in definition.facts.uses_by_node.get(node, ())]
        # Declaring an input counts as setting it.
        for key in () if name in definition.owners else operation.inputs:
            uses.remove(Use("will set", key))
        inputs = {str(key): one.schema | {"required": one.required} for key, one in operation.inputs.items()}
        return {
            "name": name,
            "file": at.file,
            "line": at.line,
            "description": operation.description and excerpts.hide(operation.description),
            "inputs": secrets.mask(inputs),
            "triggers": triggers_of(operation),
            "called_by": _unique(callers[name]),
            "calls": _unique(target for target, _ in leads[name]),
            "tools": _unique(target for target, kind in leads[name] if kind == "tool"),
            "connections": [node.name for node in parts[name] if node.kind == "connection"],
            "reads": _globals(uses, ("read",), spellings),
            "sets": _globals(uses, ("set", "will set"), spellings),
        }

    return {"operations": [described(name) for name in names]}


def _parts_of(operation: Node, definition: Definition) -> list[Node]:
    """The operation, and the named scripts and the connections that it uses, also through each other."""
    parts = [operation]
    for part in parts:
        for kind, target in definition.facts.uses_by_node.get(part, ()):
            if kind == "call" and target.kind != "operation" and target not in parts:
                parts.append(target)
    return parts


def _spellings(definition: Definition) -> dict[str, str]:
    """Each global that the project declares or sets, by its name in lower case."""
    inputs = [name for operation in definition.operations.values() for name in operation.inputs]
    names = [*definition.variables, *definition.globals, *inputs, *definition.facts.writes]
    return {name.lower(): str(name) for name in reversed(names)}


def _globals(uses: list[Use], kinds: tuple[str, ...], spellings: dict[str, str]) -> list[str]:
    """A member counts as its dictionary. The engine's own globals are left out, as is state, named with a space."""
    found: dict[str, str] = {}
    for kind, name in uses:
        if kind in kinds and name and " " not in name and not is_per_step(name):
            known = [spellings[start] for start in starts_of(name.lower()) if start in spellings]
            owner = known[0] if known else name.partition(".")[0]
            found.setdefault(owner.lower(), owner)
    return [found[key] for key in sorted(found)]


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
