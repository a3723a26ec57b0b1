"""What a reader of the graph wants to know of each operation and named script, beyond its edges."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache

from engine.api.excerpts import Excerpts
from engine.data.values import Json
from engine.errors import Position
from engine.project.loading.facts import Node
from engine.project.model.definition import Definition
from engine.project.model.project_file import Operation


@lru_cache(maxsize=1)
def outline_of(definition: Definition) -> Json:
    """`nodes` has those of the graph, each with its place, triggers, connections and steps."""
    excerpts = Excerpts(definition)
    connections: dict[Node | None, dict[str, None]] = defaultdict(dict)
    for reference in definition.facts.references:
        if reference.target.kind == "connection":
            connections[reference.source][reference.target.name] = None

    def described(name: str, kind: str, at: Position) -> Json:
        return {"name": name, "kind": kind, "file": at.file, "line": at.line}

    nodes = []
    for node, at in definition.nodes.items():
        if node.kind == "connection":
            continue
        details: Json
        if node.kind == "script":
            details = {"description": None, "triggers": [], "steps": [], "yaml": excerpts.at(at, is_key=True)}
        else:
            operation = definition.operations[node.name]
            steps = [
                described(excerpts.hide(step.name), step.detail["kind"], step.position)
                | {"yaml": excerpts.at(step.position)}
                for step in operation.steps.steps
            ]
            description = operation.description and excerpts.hide(operation.description)
            details = {"description": description, "triggers": triggers_of(operation), "steps": steps}
        nodes.append(described(node.name, node.kind, at) | details | {"connections": list(connections[node])})
    return {"nodes": nodes}


def triggers_of(operation: Operation) -> list[Json]:
    api, schedule = operation.api, operation.schedule
    texts = {
        "api": api and f"{api.method} /api{api.path.text}",
        "chat": operation.chat and "A model at /v1/chat/completions",
        "schedule": schedule and f"{schedule.cron} ({schedule.timezone})",
        "mcp": operation.mcp and "A tool of studiolo mcp",
        "entry": operation.entry and "Started by name",
    }
    return [{"kind": kind, "text": text} for kind, text in texts.items() if text]
