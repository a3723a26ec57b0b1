"""The variables, scripts and templates of a replay that tell what they do. A real run has none of this."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, Protocol

from engine.api.inspection.flows import Flows, flows_of_script, flows_of_template
from engine.data.rows import key_for
from engine.data.values import Value
from engine.project.loading.facts import Node, ScriptText
from engine.runtime.interpreter.variables import BranchVariables, Variables
from engine.runtime.journal.world import Gap
from engine.script.globals import spelling
from engine.script.host import Host

MISSING = object()


class Follower(Protocol):
    def read(self, variables: Variables, name: str, value: Value) -> None: ...

    def write(self, variables: FollowedVariables, name: str, *, in_place: bool) -> None: ...

    def run(self, code: Code, host: Host, given: Mapping[str, Value], work: Callable[[], Value]) -> Value: ...


class FollowedVariables(BranchVariables):
    def __init__(self, variables: Variables, follower: Follower) -> None:
        """Takes the place of `variables`."""
        super().__init__()
        self.__dict__ |= variables.__dict__
        self._follower = follower
        # True while the changes of a branch, or the run's inputs, are taken in. No step makes those.
        self.is_merging = False
        # What `--watch` last saw here.
        self.watched: Any = None

    def get(self, name: str) -> Value:
        value = super().get(name)
        self._follower.read(self, name, value)
        return value

    def _unset(self, key: str) -> Value:
        """Reading `a.b` is no use of all of `a`."""
        return Variables._unset(self._quiet(), key) if "." in key else super()._unset(key)

    def _quiet(self) -> Variables:
        quiet = object.__new__(BranchVariables)
        quiet.__dict__ = self.__dict__
        return quiet

    def set(self, name: str, value: Value) -> None:
        super().set(name, value)
        self._follower.write(self, name, in_place=False)

    def edit(self, name: str) -> Value:
        value = super().edit(name)
        self._follower.write(self, name, in_place=True)
        return value

    def apply(self, changes: Mapping[str, Value]) -> None:
        self.is_merging = True
        super().apply(changes)
        self.is_merging = False

    def copy(self, *, notes_reads: bool = False) -> FollowedVariables:
        copy = FollowedVariables(super().copy(), self._follower)
        copy.watched = self.watched
        return copy

    def anew(self, values: Mapping[str, Value]) -> FollowedVariables:
        variables = FollowedVariables(super().anew(values), self._follower)
        # The follower learns from the writes which of them hold secrets.
        variables.apply(variables.changes())
        return variables

    def unknown(self) -> list[str]:
        """The globals whose writes were marked as already done without a value."""
        return [key for key, why in self._without_value.items() if isinstance(why, Gap) and key not in self._values]

    def with_values(self, values: Mapping[str, Value]) -> Variables:
        """A plain copy that has these values in place of its own."""
        copy = super().copy()
        copy._values, copy._owners = {name.lower(): value for name, value in values.items()}, set(self._owners)
        copy._spellings = {name.lower(): name for name in values}
        return copy


def find(variables: Variables, parts: Sequence[str]) -> tuple[Value, Sequence[str]]:
    """As `descend`, from the global that the longest start of the dotted name names. MISSING if none does."""
    for length in range(len(parts), 0, -1):
        if variables.holds(name := ".".join(parts[:length])):
            return descend(variables.peek(name), parts[length:])
    return MISSING, parts


def descend(value: Value, keys: Sequence[str]) -> tuple[Value, Sequence[str]]:
    """The member as far down as the keys lead, and the keys that are left."""
    for index, key in enumerate(keys):
        if isinstance(value, dict) and (found := key_for(value, key) or spelling(value, key)) in value:
            value = value[found]
        elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            return value, keys[index:]
    return value, ()


class Code:
    """Stands in for a compiled script or template text."""

    def __init__(self, compiled: Any, text: str, read_flows: Callable[[], Flows], follower: Follower) -> None:
        self.compiled = compiled
        self.text = text
        self.subject = getattr(compiled, "subject", None)
        self.is_of_connection = False
        # What reads a global has to be followed, so it is not evaluated by column.
        self.tree = None if "$" in text else getattr(compiled, "tree", None)
        self._read_flows = read_flows
        self._follower = follower

    @cached_property
    def flows(self) -> Flows:
        return self._read_flows()

    def run(self, host: Host, arguments: Sequence[Value] = (), bound: Mapping[str, Value] | None = None) -> Value:
        given = {f"_{number}": value for number, value in enumerate(arguments, 1)} | dict(bound or {})
        return self._follower.run(self, host, given, partial(self.compiled.run, host, arguments, bound))

    def value(self, host: Host) -> Value:
        return self._follower.run(self, host, {}, partial(self.compiled.value, host))

    def pieces(self, host: Host) -> Value:
        return self._follower.run(self, host, {}, partial(self.compiled.pieces, host))


class Wrapper:
    """The `CodeWrapper` with which the project is loaded."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower

    def script(self, compiled: Any, source: ScriptText) -> Code:
        return Code(compiled, source.text, partial(flows_of_script, source), self._follower)

    def template(self, compiled: Any, text: str, owner: Node | None) -> Code:
        code = Code(compiled, text, partial(flows_of_template, text), self._follower)
        code.is_of_connection = owner is None or owner.kind == "connection"
        return code
