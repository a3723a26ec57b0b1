"""Tells, before they run, whether tasks pass something on to each other through the globals."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from engine.project.checks.flow import Footprint, footprint
from engine.project.loading.facts import Node, Use, starts_of
from engine.project.model.definition import Definition
from engine.project.model.steps import Steps
from engine.runtime.interpreter.variables import Variables

_KNOWN: WeakKeyDictionary[Definition, dict[Steps | str, Footprint]] = WeakKeyDictionary()


def footprint_of(part: Steps | str, definition: Definition) -> Footprint:
    """`part` is nested steps, or an operation by its name."""
    known = _KNOWN.setdefault(definition, {})
    if part not in known:
        uses = [Use("call", Node("operation", part))] if isinstance(part, str) else part.uses
        known[part] = footprint(uses, definition)
    return known[part]


def carried(footprints: Sequence[Footprint], bound: Collection[str], variables: Variables) -> list[str]:
    """The globals that one of these changes and a later one needs, apart from those that are bound for each."""
    own, changed, found = {name.lower() for name in bound}, set[str](), set[str]()
    for needs, changes in footprints:
        # Setting a member reads the dictionary that holds it, and changes that.
        owners = {start for name in changes for start in starts_of(name)[:-1] if type(variables.peek(start)) is dict}
        found |= changed & (needs | owners)
        changed |= changes | owners
    return sorted(name for name in found if own.isdisjoint(starts_of(name)))
