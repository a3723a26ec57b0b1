"""The variables of a run just before one of its steps, or at its end."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, cast

from engine.api.inspection.following import FollowedVariables
from engine.api.inspection.looking import Look, Visitor
from engine.data.values import Value
from engine.project.model.steps import Step
from engine.runtime.interpreter.frames import Frame
from engine.runtime.runs.replay import EndOfReplay

_SYSTEM_NAMES = ("name", "project_name", "failed", "guid", "instance_guid", "last_error", "error", "info", "warning")
_SYSTEM_KEYS = [f"jitterbit.operation.{name}" for name in (*_SYSTEM_NAMES, "previous.error", "previous.success")]


class Moment:
    """All that a script can read at one point, masked. A later change in place leaves it as it is."""

    def __init__(self, look: Look, frame: Frame | None) -> None:
        """A run that has no step has no frame."""
        tracker, own = look.tracker, cast("FollowedVariables", frame.variables) if frame else look.variables
        values = own.all()
        self.globals = {tracker.mask_name(name): tracker.mask(value, name) for name, value in values.items()}
        self.variables, self.unknown = own.with_values(self.globals), own.unknown()
        self.project = frame.project if frame else look.plan.definition
        self.source = tracker.mask_given(frame.source) if frame else None
        self.source_gap = frame.source_gap if frame else None
        self.last_error: str = tracker.mask(frame.last_error) if frame else ""
        # The item of the innermost loop, in a list that is empty outside loops.
        self.item: list[Value] = []
        self.variables.system = None
        if frame is None:
            return
        for item in frame.strand.item:
            self.item = [tracker.mask(item, next((name for name in reversed(values) if values[name] is item), None))]
        # Reading an error counts as looking at it, which would change how the replay goes on.
        unseen, frame.unseen = frame.unseen, None
        self.variables.system = {key: tracker.mask(frame.system_variable(key)) for key in _SYSTEM_KEYS}.get
        frame.unseen = unseen


class MomentFinder(Visitor):
    """`choose` gives the step's row, or None for the end. With `to_its_end`, the step runs too."""

    def __init__(self, choose: Callable[[Look], int | None], look: Look, *, to_its_end: bool) -> None:
        super().__init__(look)
        self.row = choose(look)
        self.moment: Moment | None = None
        # The globals that the step changed. None if the replay did not get to its end.
        self.changed: dict[str, Any] | None = None
        self._to_its_end = to_its_end
        self._before: dict[str, Value] = {}

    @property
    def has_enough(self) -> bool:
        return self.moment is not None

    def before_step(self, frame: Frame, step: Step, row: int | None) -> None:
        if row is not None and row == self.row:
            self.moment, self._before = Moment(self.look, frame), frame.variables.all()
            if not self._to_its_end:
                raise EndOfReplay

    def after_step(self, frame: Frame, step: Step, row: int | None) -> None:
        if row is not None and row == self.row:
            before, after = self._before, frame.variables.all()
            names = [name for name, value in after.items() if name not in before or differ(before[name], value)]
            self.changed = {self.tracker.mask_name(name): self.tracker.mask(after[name], name) for name in names}
            raise EndOfReplay


def differ(one: Value, other: Value) -> bool:
    """Python takes 1 and true for equal."""
    return one is not other and (one != other or isinstance(one, bool) != isinstance(other, bool))
