"""Lists the steps that changed one variable."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from engine.api.inspection.flows import root_of
from engine.api.inspection.following import MISSING, FollowedVariables, find
from engine.api.inspection.looking import Look, Visitor
from engine.api.inspection.moments import differ
from engine.data import stored
from engine.data.values import Value, describe, to_json
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.runtime.runs.replay import EndOfReplay

# After this many characters in all, a large value is only described. A growing list would else take quadratic time.
WHOLE_CHARS = 2_000_000
_SMALL_PARTS = 200
_SMALL_CHARS = 1000


class _Large(NamedTuple):
    """Stands for a large list or dictionary. Keeping that itself would make the run copy it for each change."""

    identity: int
    length: int


def _is_small(value: Value) -> bool:
    if not isinstance(value, list | dict):
        return True
    parts = [value]
    for part in parts:
        if isinstance(part, list | dict):
            parts += islice(part.values() if isinstance(part, dict) else part, _SMALL_PARTS)
        if len(parts) > _SMALL_PARTS:
            return False
    return True


class Watcher(Visitor):
    """`choose` gives the row before which it stops, or None."""

    def __init__(self, name: str, choose: Callable[[Look], int | None], look: Look) -> None:
        super().__init__(look)
        self.row = choose(look)
        self.has_reached_row = False
        self.changes: list[dict[str, Value]] = []
        # Its value at the start, in a list that is empty if it had none.
        self.initial: list[Value] = []
        # The globals that were ever set, with the members beside the one that is watched.
        self.names: set[str] = set()
        self._name, self._parts, self._root = name, name.split("."), root_of(name)
        self._room = WHOLE_CHARS
        self._has_begun = False
        # Where it may have changed since the last look, and whether in place.
        self._written: FollowedVariables | None = None
        self._was_edited = False
        # The row whose further changes replace its latest one, so that a script is listed once.
        self._open_row: int | None = None
        self.tracker.on_write = self._note_write
        self.tracker.on_code_end = lambda: self._look(self.tracker.row)

    def _value(self, variables: FollowedVariables) -> Value:
        value, keys_left = find(variables, self._parts)
        if keys_left and isinstance(value, dict) and len(self.names) < _SMALL_CHARS:
            owner = self._parts[: len(self._parts) - len(keys_left)]
            shown = (self.tracker.mask(key, self._name) for key in islice(value, _SMALL_PARTS))
            self.names.update(".".join((*owner, key)) for key in shown)
        return MISSING if keys_left else value

    def _remember(self, variables: FollowedVariables, value: Value) -> None:
        variables.watched = value if _is_small(value) else _Large(id(value), len(value))

    def begin(self, variables: FollowedVariables) -> None:
        """The run's inputs are part of its start, so this waits for the first step."""
        if not self._has_begun:
            self._has_begun, value = True, self._value(variables)
            self.initial = [] if value is MISSING else [self.tracker.mask(value, self._name)]
            self.names.update(variables.names())
            self._remember(variables, value)

    def _note_write(self, variables: FollowedVariables, name: str, in_place: bool) -> None:
        if name not in self.names:
            self.names.add(self.tracker.mask_name(name))
        if root_of(name) != self._root or not self._has_begun:
            return
        if variables.is_merging:
            self._remember(variables, self._value(variables))
            return
        code, is_whole = self.tracker.code, name.lower() == self._name.lower()
        self._written = variables
        self._was_edited |= in_place and (is_whole or not code or self._parts[-1].lower() in code.text.lower())

    def _look(self, row: int | None) -> None:
        if (variables := self._written) is None:
            return
        before, value, was_edited = variables.watched, self._value(variables), self._was_edited
        self._written, self._was_edited = None, False
        self._remember(variables, value)
        has_changed = differ(before, variables.watched) or (was_edited and type(before) is _Large)
        if not has_changed or row is None or (value is MISSING and before is MISSING):
            return
        if self._open_row == row:
            self.changes.pop()
        self.changes.append(self.look.rows.describe(row) | self._shown(None if value is MISSING else value))
        self._open_row = row

    def _shown(self, value: Value) -> dict[str, Value]:
        is_long = isinstance(value, str | bytes) and len(value) > _SMALL_CHARS
        if self._room <= 0 and (is_long or not _is_small(value)):
            return {"value": f"({describe(value)} of length {len(value):,})", "cut": True}
        shown = stored.shown(self.tracker.mask(value, self._name))
        self._room -= len(to_json(shown))
        return {"value": shown}

    def before_step(self, frame: Frame, step: Step, row: int | None) -> None:
        self.begin(frame.variables)  # type: ignore[arg-type]
        # What a step binds for the steps inside it, such as a loop's item, is listed each time.
        if self._written is not None:
            self._look(self.tracker.row)
            self._open_row = self._open_row if self.tracker.code else None
        if row is not None and row == self.row:
            self.has_reached_row = True
            raise EndOfReplay

    def after_step(self, frame: Frame, step: Step, row: int | None) -> None:
        self._look(row)
        # A binding that has ended gives the variable its old value back, which is no change.
        self._remember(frame.variables, self._value(frame.variables))  # type: ignore[arg-type]

    @property
    def was_ever_set(self) -> bool:
        return bool(self.changes or self.initial) or self.look.may_set(self._name)
