"""Finds a `set` in a template's loop that is meant to outlast its pass, which in Jinja it never does."""

from __future__ import annotations

from collections.abc import Iterator

from jinja2 import nodes


def lost_assignments(tree: nodes.Template) -> Iterator[nodes.Name]:
    """The target of each `set` in a loop that adds to a value from before it, or whose name is read after it."""
    names = list(_in_order(tree))
    places = {id(name): place for place, name in enumerate(names)}
    for loop in tree.find_all(nodes.For):
        inside = [places[id(name)] for name in loop.find_all(nodes.Name)]
        own = {name.name for name in _in_order(loop.target)}
        before, after = names[: min(inside)], names[max(inside) + 1 :]
        for assignment in _assignments(loop):
            read = {name.name for name in _in_order(assignment) if name.ctx == "load"}
            for target in (name for name in _in_order(assignment.target) if name.name not in own):
                own.add(target.name)
                was_set = any(name.name == target.name and name.ctx == "store" for name in before)
                following = next((name for name in after if name.name == target.name), None)
                if (was_set and target.name in read and _is_sum(assignment)) or (following and following.ctx == "load"):
                    yield target


def _is_sum(assignment: nodes.Assign | nodes.AssignBlock) -> bool:
    """As in `n + 1`. A filter, as in `name | trim`, may well be meant for one pass."""
    return isinstance(getattr(assignment, "node", None), nodes.Add | nodes.Sub)


def _assignments(node: nodes.Node) -> Iterator[nodes.Assign | nodes.AssignBlock]:
    for child in node.iter_child_nodes():
        if isinstance(child, nodes.Assign | nodes.AssignBlock):
            yield child
        elif isinstance(child, nodes.If):
            yield from _assignments(child)


def _in_order(node: nodes.Node) -> Iterator[nodes.Name]:
    """The names in the order of evaluation, so the value of an assignment comes before its target."""
    if isinstance(node, nodes.Name):
        yield node
    children = list(node.iter_child_nodes())
    for child in reversed(children) if isinstance(node, nodes.Assign) else children:
        yield from _in_order(child)
