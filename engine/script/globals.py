"""The one namespace of a run: variables, globals and inputs, found without regard to letter case."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from engine.data.rows import is_row, key_for, no_column
from engine.data.stored import File, no_member_of_file
from engine.data.values import Value
from engine.errors import ScriptError
from engine.script.sharing import own
from engine.script.sizes import Tally

if TYPE_CHECKING:
    from engine.script.documents import Documents
    from engine.script.summaries import Summaries


def member(record: dict[str, Value], name: str) -> Value:
    """Null if it is missing, but in a row of a table that is an error."""
    if (key := key_for(record, name)) is not None:
        return record[key]
    if is_row(record):
        raise ScriptError(no_column(record, name), retryable=False)
    return None


def spelling(dictionary: dict[str, Value], key: str) -> str:
    """The key as the dictionary has it, in any letter case. A missing one stays as it is."""
    folded = key.lower()
    return key if key in dictionary else next((name for name in dictionary if name.lower() == folded), key)


class Globals:
    """Values are shared without copying, so a change in place goes through `edit`, which copies if it must."""

    def __init__(self) -> None:
        self._values: dict[str, Value] = {}
        self._spellings: dict[str, str] = {}
        self.tally = Tally()

    @cached_property
    def documents(self) -> Documents:
        from engine.script.documents import Documents

        return Documents()

    @cached_property
    def summaries(self) -> Summaries:
        from engine.script.summaries import Summaries

        return Summaries()

    def get(self, name: str) -> Value:
        """The value, or null."""
        key = name.lower()
        try:
            return self._values[key]
        except KeyError:
            return self._unset(key)

    def _unset(self, key: str) -> Value:
        """An unset `a.b` is member `b` of the dictionary `a`."""
        owner, _, name = key.rpartition(".")
        value = self.get(owner) if owner else None
        if type(value) is File:
            if name not in value.members:
                raise ScriptError(no_member_of_file(name))
            return value.members[name]
        if not isinstance(value, dict):
            return None
        return member(value, name) if is_row(value) else value.get(spelling(value, name))

    def set(self, name: str, value: Value) -> None:
        key = name.lower()
        self._values[key] = value
        self._spellings.setdefault(key, name)

    def edit(self, name: str) -> Value:
        """The value, safe to change in place. A list or dictionary inside it goes through `own` first."""
        key = name.lower()
        if key not in self._values:
            self.set(name, self.get(name))
        return own(self._values, key)

    def edit_member(self, name: str, key: str) -> Value:
        """The dictionary under a key of this global, safe to change in place. It is made if it is missing."""
        dictionary = self.edit(name)
        dictionary.setdefault(key, {})
        return own(dictionary, key)

    def has(self, name: str) -> bool:
        return name.lower() in self._values

    def holds(self, name: str) -> bool:
        """Whether a value is kept under this very name. Unlike `has`, it does not count as reading it."""
        return name.lower() in self._values

    def peek(self, name: str) -> Value:
        """The value under this very name, to look at its shape. Unlike `get`, it does not count as reading it."""
        return self._values.get(name.lower())

    def is_absent(self, name: str) -> bool:
        """Whether this is an optional input that was not given."""
        return False

    def names(self) -> list[str]:
        """Every global that is set, in its first spelling."""
        return [self._spellings[key] for key in self._values]
