"""A run's namespace: bindings for one call, copies for branches, and the system variables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

from engine.data.absent import NOT_GIVEN, Blank
from engine.data.values import Value
from engine.errors import StepError
from engine.project.checks.flow import is_per_step
from engine.project.credentials import Path, texts_at
from engine.project.loading.facts import starts_of
from engine.project.model.variables import Unset
from engine.runtime.journal.world import Gap
from engine.script.globals import Globals
from engine.store.secrets.places import Located
from engine.store.secrets.secrets import Secrets

_ABSENT = object()
# No global has this key, as theirs are in lower case.
_AMENDED = "AMENDED"
# For an evaluation: the model that each agent asks in place of its own, in included projects too.
OTHER_MODEL = "studiolo.model"


class Variables(Globals):
    # The values that a fork or a `resume --set` has given so far.
    amended: tuple[Mapping[str, Value], ...] = ()

    def __init__(self) -> None:
        super().__init__()
        self._written: set[str] = set()
        self._private: Collection[str] = ()
        # Each `a` for which some `a.b` has been set, so that most bindings need not search. Copies share it.
        self._owners: set[str] = set()
        # The globals that are null because no value was given. Copies share it, so it is replaced and never changed.
        self._blanks: Mapping[str, Blank] = {}
        self._without_value: dict[str, Unset | Gap] = {}
        # Gives one of the `jitterbit.operation.*` variables of the running operation, or null.
        self.system: Callable[[str], Value] | None = None

    @classmethod
    def starting_with(cls, values: Mapping[str, Value]) -> Variables:
        variables = cls()
        for name, value in values.items():
            if isinstance(value, Unset):
                variables._without_value[name.lower()] = value
            else:
                variables.set(name, Blank.DECLARED if value is None else value)
        return variables

    def anew(self, values: Mapping[str, Value]) -> Variables:
        """Another namespace for the same run, with nothing but these values."""
        variables = Variables.starting_with(values)
        variables.amended = self.amended
        return variables

    def _unset(self, key: str) -> Value:
        if missing := self._without_value.get(key):
            raise missing.error(f"${key}") if isinstance(missing, Gap) else StepError(missing.message, retryable=False)
        if key.startswith("jitterbit.operation."):
            return self.system and self.system(key)
        return super()._unset(key)

    def has(self, name: str) -> bool:
        key = name.lower()
        if key in self._values or key in self._without_value:
            return True
        return key.startswith("jitterbit.operation.") and self._unset(key) is not None

    def set(self, name: str, value: Value) -> None:
        key = name.lower()
        if "." in key and key not in self._spellings:
            self._owners.update(starts_of(key)[:-1])
        if self._blanks or type(value) is Blank:
            value = self._note_blank(key, value)
        super().set(name, value)
        self._written.add(key)

    def _note_blank(self, key: str, value: Value) -> Value:
        """Keeps `_blanks` up to date. Gives the value to store, which is null for a Blank."""
        if type(value) is Blank:
            self._blanks = {**self._blanks, key: value}
            return None
        if key in self._blanks:
            self._blanks = {other: blank for other, blank in self._blanks.items() if other != key}
        return value

    def amend(self, values: Mapping[str, Value]) -> None:
        """Sets values for the rest of the run. They are no change of a branch, and outlast the open bindings."""
        unwritten = {name.lower() for name in values} - self._written
        self.apply({name: Blank.DECLARED if value is None else value for name, value in values.items()})
        self._written -= unwritten
        self.amended = (*self.amended, values)

    def amended_after(self, count: int) -> dict[str, Value]:
        """The values of all but the first `count` amendments, by their names in lower case."""
        return {name.lower(): value for values in self.amended[count:] for name, value in values.items()}

    def is_absent(self, name: str) -> bool:
        return self._blanks.get(name.lower()) is NOT_GIVEN

    def offer(self, name: str) -> Value:
        """The value for an input of this name that its caller has not given, or NOT_GIVEN."""
        key, value = name.lower(), self.keep(name)
        if key in self._values:
            return NOT_GIVEN if key in self._blanks else value
        member = Globals._unset(self, key) if "." in key else None
        return NOT_GIVEN if member is None else member

    def set_unknown(self, name: str, gap: Gap) -> None:
        key = name.lower()
        self._values.pop(key, None)
        self._written.add(key)
        self._without_value = {**self._without_value, key: gap}

    def edit(self, name: str) -> Value:
        value = super().edit(name)
        self._written.add(name.lower())
        return value

    def keep(self, name: str) -> Value:
        """The value under this very name. Null if it is not set."""
        key = name.lower()
        if key not in self._values and isinstance(gap := self._without_value.get(key), Gap):
            raise gap.error(f"${name}")
        return self._values.get(key)

    def all(self) -> dict[str, Value]:
        return {self._spellings[key]: value for key, value in self._values.items()}

    def bound(self, values: Mapping[str, Value], unset: Collection[str] = ()) -> Binding:
        """For a `with` block in which these names have these values, and `unset` ones none. Then the old are back.

        For a dictionary, the same goes for each `name.member`, which would otherwise be read instead of its member.
        """
        binding = Binding(self)
        binding.add(values, unset)
        return binding

    def keep_to_itself(self, names: Collection[str], hidden: Collection[str]) -> None:
        """For a branch's copy: its changes leave these globals out, and it does not see those in `hidden`."""
        self._private = (*names, *hidden)
        for name in hidden:
            self._values.pop(name.lower(), None)

    def copy(self, *, notes_reads: bool = False) -> Variables:
        copy = BranchVariables() if notes_reads or isinstance(self, BranchVariables) else Variables()
        copy._values, copy._spellings = self._values.copy(), self._spellings.copy()
        copy._without_value, copy._owners, copy.system = self._without_value, self._owners, self.system
        copy._blanks, copy.documents, copy.amended = self._blanks, self.documents, self.amended
        return copy

    def changes(self) -> dict[str, Value]:
        """What has been written since this copy was made."""
        if self._private:
            self._written.difference_update(map(str.lower, self._private))
        written = (key for key in self._values if key in self._written)
        unset = (key for key in self._without_value if key in self._written and key not in self._values)
        gaps = {key: self._without_value[key] for key in unset}
        return gaps | {self._spellings[key]: self._blanks.get(key, self._values[key]) for key in written}

    def apply(self, changes: Mapping[str, Value]) -> None:
        for name, value in changes.items():
            if isinstance(value, Gap):
                self.set_unknown(name, value)
            else:
                self.set(name, value)

    def held(self) -> dict[str, Value]:
        """The values as they are now, with each Blank in place of its null."""
        return {**self._values, **self._blanks, _AMENDED: len(self.amended)}

    def restore(self, since: Variables, start: Mapping[str, Value]) -> None:
        """Give each global that has changed since a copy was made the value that `held` gave at the start."""
        start = {**start, **self.amended_after(start[_AMENDED])}
        for key, value in list(self._values.items()):
            if value is not since._values.get(key, _ABSENT) and not is_per_step(key):
                if key in start:
                    self.set(key, start[key])
                else:
                    del self._values[key]

    def differing(self, changes: Mapping[str, Value]) -> list[str]:
        """The names whose values these changes would make other than they are."""
        before = [self._values.get(name.lower(), _ABSENT) for name in changes]
        pairs = zip(changes.items(), before, strict=True)
        return [name for (name, value), old in pairs if type(value) is not type(old) or value != old]

    def reads(self) -> Collection[str]:
        """The globals that this copy has read before it wrote them, if it notes that."""
        return ()

    def note_reads(self, keys: Collection[str]) -> None:
        """A branch of this copy has read these."""


class BranchVariables(Variables):
    """The copy of a branch that runs beside others. What it reads must not be what an earlier one changes."""

    def __init__(self) -> None:
        super().__init__()
        self._reads: set[str] = set()

    def get(self, name: str) -> Value:
        self._note(name)
        return super().get(name)

    def has(self, name: str) -> bool:
        self._note(name)
        return super().has(name)

    def keep(self, name: str) -> Value:
        self._note(name)
        return super().keep(name)

    def _note(self, name: str) -> None:
        key = name.lower()
        if key not in self._written:
            self._reads.add(key)

    def reads(self) -> Collection[str]:
        return self._reads

    def note_reads(self, keys: Collection[str]) -> None:
        self._reads.update(key for key in keys if key not in self._written)


class Binding:
    """Gives globals other values for a `with` block. See `Variables.bound`."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._amended = variables.amended
        self._dictionaries: set[str] = set()
        self._before: dict[str, tuple[Value, bool]] = {}

    def add(self, values: Mapping[str, Value], unset: Collection[str] = ()) -> None:
        if not (values or unset):
            return
        variables = self._variables
        names = [name.lower() for name in (*values, *unset)]
        # A member that was set under a name which this binding already holds must not be restored at the end.
        inner = self._members(self._dictionaries)
        dictionaries = [name.lower() for name, value in values.items() if type(value) is dict]
        self._dictionaries.update(dictionaries)
        for key in (*names, *self._members(dictionaries)):
            value = variables._values.pop(key, _ABSENT)
            if key in variables._blanks:
                value = variables._blanks[key]
                variables._note_blank(key, None)
            self._before.setdefault(key, (_ABSENT, False) if key in inner else (value, key in variables._written))
        for name, value in values.items():
            variables.set(name, value)

    def _members(self, names: Collection[str]) -> list[str]:
        variables = self._variables
        if not names or variables._owners.isdisjoint(names):
            return []
        starts = tuple(f"{name}." for name in names)
        return [key for key in variables._values if key.startswith(starts)]

    def __enter__(self) -> Binding:
        return self

    def __exit__(self, *exception: object) -> None:
        variables = self._variables
        for key in self._members(self._dictionaries):
            self._before.setdefault(key, (_ABSENT, False))
        if variables.amended is not self._amended:
            for key, value in variables.amended_after(len(self._amended)).items():
                if key in self._before:
                    self._before[key] = (value, self._before[key][1])
        for key, (value, was_written) in self._before.items():
            if was_written:
                variables._written.add(key)
            else:
                variables._written.discard(key)
            if variables._blanks or type(value) is Blank:
                value = variables._note_blank(key, value)
            if value is _ABSENT:
                variables._values.pop(key, None)
            else:
                variables._values[key] = value


def learn_used(paths: Collection[Path], variables: Variables, source: Value, secrets: Secrets, strand: Located) -> None:
    """A template is about to use the values at `paths` as credentials, so the run masks them from now on."""
    for path in paths:
        length = next((n for n in range(len(path), 0, -1) if variables.keep(".".join(path[:n])) is not None), 0)
        value = source if path[0] == "Source" else variables.keep(".".join(path[:length]))
        for _, text in texts_at(value, path[length or 1 :]):
            scheme, _, token = text.strip().partition(" ")
            secrets.learn(token if token and scheme.lower() in ("bearer", "basic") else text.strip(), strand)
