"""A project's graph in Mermaid and in Graphviz's language. Actions are solid arrows, calls dotted."""

from typing import Any

Graph = dict[str, list[dict[str, Any]]]

_ACTIONS = ("on_success", "on_failure")
_BRACKETS = {"operation": ("[", "]"), "script": ("[/", "/]"), "unknown": ("{{", "}}")}
_SHAPES = {"operation": "box", "script": "note", "unknown": "hexagon"}


def _numbered(graph: Graph) -> tuple[list[tuple[str, str, str]], list[tuple[str, str, str]]]:
    """Names can hold any character, so nodes get ids of their own."""
    ids = {(node["kind"], node["name"]): f"n{index}" for index, node in enumerate(graph["nodes"])}
    nodes = [(node_id, name, kind) for (kind, name), node_id in ids.items()]
    edges = [
        (ids[edge["from_kind"], edge["from"]], ids[edge["to_kind"], edge["to"]], _label(edge))
        for edge in graph["edges"]
    ]
    for node in graph["nodes"]:
        for kind in node.get("calls_any", ()):
            nodes.append((f"any_{kind}", f"any {kind}", "unknown"))
            edges.append((ids[node["kind"], node["name"]], f"any_{kind}", "computed call"))
    return list(dict.fromkeys(nodes)), edges


def _label(edge: dict[str, Any]) -> str:
    return f"computed {edge['kind']}" if edge.get("computed") else str(edge["kind"])


def draw_mermaid(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = ["flowchart TD"]
    for node_id, name, kind in nodes:
        label = "".join(char if char.isalnum() or char in " -_." else f"#{ord(char)};" for char in name)
        opening, closing = _BRACKETS[kind]
        lines.append(f'    {node_id}{opening}"{label}"{closing}')
    for source, target, kind in edges:
        lines.append(f"    {source} {'-->' if kind in _ACTIONS else '-.->'}|{kind}| {target}")
    return "\n".join(lines)


def draw_dot(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = ["digraph project {"]
    for node_id, name, kind in nodes:
        label = name.replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f'    {node_id} [label="{label}", shape={_SHAPES[kind]}];')
    for source, target, kind in edges:
        style = "solid" if kind in _ACTIONS else "dashed"
        lines.append(f'    {source} -> {target} [label="{kind}", style={style}];')
    return "\n".join([*lines, "}"])
