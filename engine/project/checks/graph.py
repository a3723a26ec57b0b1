"""The project as a graph. networkx is slow to import, so a run never loads this module."""

from __future__ import annotations

from typing import Any

import networkx

from engine.project.loading.facts import Node
from engine.project.model.definition import Definition


def build_graph(definition: Definition) -> networkx.MultiDiGraph[Node]:
    """Operations and named scripts. An edge's key is its kind. A computed call leads to each name that it could be."""
    graph: networkx.MultiDiGraph[Node] = networkx.MultiDiGraph()
    graph.add_nodes_from(Node(kind, name) for kind in ("operation", "script") for name in definition.names(kind))
    for reference in definition.facts.references:
        if reference.source and reference.source in graph and reference.target in graph:
            graph.add_edge(reference.source, reference.target, key=reference.edge)
    for name, included in definition.includes.items():
        _add_included(graph, name, build_graph(included.definition))
    for source, (kind, start) in definition.facts.computed_references:
        if source is None or source not in graph or kind == "connection":
            continue
        if not start:
            # An edge to every node would hide all the others.
            graph.nodes[source].setdefault("calls_any", set()).add(kind)
            continue
        for target in [node for node in graph if node.kind == kind and node.name.startswith(start)]:
            if not graph.has_edge(source, target, "call"):
                graph.add_edge(source, target, key="call", computed=True)
    return graph


def _add_included(graph: networkx.MultiDiGraph[Node], name: str, inner: networkx.MultiDiGraph[Node]) -> None:
    """Only its operations are shown. What one calls through a named script counts as its own call."""
    scripts = [node for node in inner if node.kind == "script"]
    for source in [node for node in inner if node.kind == "operation"]:
        parts = [source, *networkx.descendants(inner.subgraph([source, *scripts]), source)]
        for _, target, kind in inner.out_edges(parts, keys=True):
            if target.kind == "operation":
                graph.add_edge(
                    Node("operation", f"{name}.{source.name}"), Node("operation", f"{name}.{target.name}"), kind
                )


def unreached(definition: Definition) -> list[Node]:
    """The nodes to which no path leads from the first operation or from another that can be started."""
    graph = build_graph(definition)
    for source, kinds in networkx.get_node_attributes(graph, "calls_any").items():
        graph.add_edges_from([(source, target) for target in graph if target.kind in kinds])
    names, operations = definition.names("operation"), definition.operations.items()
    starts = names[:1] + [
        name for name, one in operations if one.entry or one.mcp or one.api or one.chat or one.schedule
    ]
    layers = networkx.bfs_layers(graph, list({Node("operation", name) for name in starts}))
    reached = {node for layer in layers for node in layer}
    return [node for node in graph if node not in reached and node.name not in definition.owners]


def describe_graph(definition: Definition) -> dict[str, list[dict[str, Any]]]:
    graph = build_graph(definition)
    return {
        "nodes": [
            {"name": node.name, "kind": node.kind} | {mark: sorted(kinds) for mark, kinds in marks.items()}
            for node, marks in graph.nodes(data=True)
        ],
        "edges": [
            {"from": source.name, "to": target.name, "kind": kind, "from_kind": source.kind, "to_kind": target.kind}
            | marks
            for source, target, kind, marks in graph.edges(keys=True, data=True)
        ],
    }
