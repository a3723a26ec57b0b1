"""An operation's `concurrency`: a call waits for its place, and keeps it until it ends."""

from __future__ import annotations

from typing import Self

from engine.data.values import Value
from engine.project.model.project_file import Concurrency
from engine.runtime.interpreter.context import StepContext
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.waits import key_from
from engine.runtime.journal.queues import Place
from engine.runtime.journal.signals import Signal, TimedOut
from engine.runtime.journal.world import EffectKind


class _Queue(EffectKind):
    needs_answer = False

    def summary(self, request: Value) -> str:
        return f'queue for "{request["operation"]}"'


QUEUE = _Queue("queue", "wait")


class Admission:
    """A block for one call, in which `enter` takes the place."""

    def __init__(self, frame: Frame, concurrency: Concurrency, step: StepContext) -> None:
        self._frame, self._concurrency, self._step = frame, concurrency, step
        self._outer = frame.strand.places
        self._place: Place | None = None

    def __enter__(self) -> Self:
        return self

    def enter(self) -> None:
        """Call it again after a change of the inputs, which may give another key."""
        frame, strand, operation = self._frame, self._frame.strand, self._frame.operation.name
        key = key_from(self._concurrency.key, self._step.render)
        place = Place(frame.run, strand, operation, key, self._concurrency.limit)
        if self._place and self._place.key == place.key:
            return
        self._leave()
        # A call inside its own holder would wait for ever.
        if all(outer.key != place.key for outer in self._outer):
            self._place = place
            self._step.effect(QUEUE, {"operation": operation, "key": key}, lambda: place.take(strand), repeatable=True)
            strand.places = (*self._outer, place)

    def _leave(self) -> None:
        place, self._place, self._frame.strand.places = self._place, None, self._outer
        if place:
            place.leave()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, TimedOut):
            self._leave()
        elif self._place and isinstance(error, Signal):
            self._place.keep_idle()
            self._frame.strand.places = self._outer
