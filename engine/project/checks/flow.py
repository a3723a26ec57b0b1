"""Works out which globals some steps read before they set them, and which they change."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from engine.project.loading.facts import STEP, Node, Use, is_among, starts_of
from engine.project.model.definition import Definition


class Footprint(NamedTuple):
    """The globals whose earlier values some steps may use, and those that they may change. In lower case."""

    needs: frozenset[str]
    changes: frozenset[str]


def footprint(uses: Iterable[Use], definition: Definition) -> Footprint:
    """Called operations and scripts count too. All branches count as run in order, except a step with an `if`."""
    needs: set[str] = set()
    changes: set[str] = set()
    # For each open `if`, the globals that are sure to have been set by now.
    fresh = [set[str]()]
    for kind, name in _with_calls_inlined(uses, definition):
        if kind == "if":
            fresh.append(set(fresh[-1]))
        elif kind == "end if":
            fresh.pop()
        elif is_per_step(name):
            continue
        elif kind == "read":
            needs.update(start for start in starts_of(name.lower()) if start not in fresh[-1])
        else:
            changes.add(name.lower())
            fresh[-1].add(name.lower())
    return Footprint(frozenset(needs), frozenset(changes))


def is_per_step(name: str) -> bool:
    """Whether the global only describes the latest step or configures the next, and so carries no data on."""
    return name.lower().startswith("jitterbit.") or name.lower().partition(".")[0] == "error"


def _with_calls_inlined(uses: Iterable[Use], definition: Definition) -> list[Use]:
    """The uses, with the first "call" of each node replaced by its own uses, apart from those of its inputs."""
    followed: list[Use] = []
    seen: set[Node] = set()
    # A chain can be longer than Python's stack.
    stack: list[tuple[Iterator[Use], frozenset[str]]] = [(_in_effect(uses), frozenset())]
    while stack:
        remaining, inputs = stack[-1]
        use = next(remaining, None)
        if use is None:
            stack.pop()
        elif use.kind != "call":
            followed += [use] if use.target is None or not is_among(use.target, inputs) else []
        elif (node := use.target) not in seen:
            seen.add(node)
            bound = inputs.union(name.lower() for name in definition.inputs_of(node))
            stack.append((_in_effect(definition.facts.uses_by_node.get(node, ())), bound))
    return followed


def _in_effect(uses: Iterable[Use]) -> Iterator[Use]:
    """The uses, with each "will set" turned into a "set" at the place where it takes effect."""
    pending: list[Use] = []
    for use in (*uses, STEP):
        if use.kind in ("step", "will set"):
            yield from pending
            pending = [Use("set", use.target)] if use.kind == "will set" else []
        else:
            yield use
