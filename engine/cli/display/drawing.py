"""A project's graph in Mermaid and in Graphviz's language. Actions are solid arrows, calls dotted."""

from typing import Any

Graph = dict[str, list[dict[str, Any]]]


def _numbered(graph: Graph) -> tuple[list[tuple[str, str, bool]], list[tuple[str, str, str]]]:
    """Names can hold any character, so nodes get ids of their own."""
    ids = {(node["kind"], node["name"]): f"n{index}" for index, node in enumerate(graph["nodes"])}
    nodes = [(node_id, name, kind == "script") for (kind, name), node_id in ids.items()]
    edges = [
        (ids[edge["from_kind"], edge["from"]], ids[edge["to_kind"], edge["to"]], edge["kind"])
        for edge in graph["edges"]
    ]
    return nodes, edges


def draw_mermaid(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = ["flowchart TD"]
    for node_id, name, is_script in nodes:
        label = "".join(char if char.isalnum() or char in " -_." else f"#{ord(char)};" for char in name)
        lines.append(f'    {node_id}[/"{label}"/]' if is_script else f'    {node_id}["{label}"]')
    for source, target, kind in edges:
        lines.append(f"    {source} {'-->' if kind.startswith('on_') else '-.->'}|{kind}| {target}")
    return "\n".join(lines)


def draw_dot(graph: Graph) -> str:
    nodes, edges = _numbered(graph)
    lines = ["digraph project {"]
    for node_id, name, is_script in nodes:
        label = name.replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f'    {node_id} [label="{label}", shape={"note" if is_script else "box"}];')
    for source, target, kind in edges:
        style = "solid" if kind.startswith("on_") else "dashed"
        lines.append(f'    {source} -> {target} [label="{kind}", style={style}];')
    return "\n".join([*lines, "}"])
