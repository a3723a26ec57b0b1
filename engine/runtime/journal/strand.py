"""A strand is one line of work in a run: the run itself, or a branch of another strand.

Within a strand everything happens in one order, so the journal knows an effect by its strand and its slot there.
A branch takes its key from the slot at which it forked.
"""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from functools import cached_property
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING, Any

from engine.errors import Cause, StepError
from engine.runtime.journal.attempts import Attempts

if TYPE_CHECKING:
    from collections.abc import Iterable
    from random import Random

    from engine.data.values import Value
    from engine.runtime.journal.leftovers import Place
    from engine.runtime.journal.stops import Stop
    from engine.store.records import EffectRecord


class Deadline:
    def __init__(self, strand: Strand, seconds: float, limit: str) -> None:
        self.at = strand.clock() + seconds
        self.opened = (strand.key, strand.slot)
        self.seconds = seconds
        self.limit = limit

    def __str__(self) -> str:
        return f"{self.seconds:g} s ({self.limit})"


class Strand:
    def __init__(self, key: str, seed: str, lineage: str, active_seconds: float) -> None:
        self.key = key
        self.slot = 0
        # Checkpoints passed since the last slot. A time-out is journaled at this count, and replayed at it.
        self.ticks = 0
        self.timeout_tick = -1
        # The time-out that the journal holds for its next slot.
        self.coming_stop: Stop | None = None
        # The slot and the checkpoint after which it last began a stretch of work, and how many it has begun there.
        self._stretches = (0, 0, 0)
        self.next_check = 0.0
        self.deadlines: list[Deadline] = []
        # For work that nobody waits for: the operations that were started on the way to it, and the nearest deadline
        # of those who started them. That binds it once an operation has started itself again.
        self.started: frozenset[str] = frozenset()
        self.callers_deadline: Deadline | None = None
        self.recurs = False
        # The record of its latest slot, if an earlier owner left an outcome there for a step.
        self.replayed: EffectRecord | None = None
        # True if it runs in turn, and the journal shows that the next branch has begun.
        self.was_followed = False
        # True if the journal shows that it came to its end under an earlier owner.
        self.has_ended_before = False
        # True while its latest slot is one whose outcome an older release recorded.
        self.took_older_outcome = False
        self.attempts = Attempts()
        # The failures of called operations that nothing has looked at, each with the items that it was working on.
        self.unseen: dict[StepError, Place] = {}
        # The item of the innermost loop, if it is in one.
        self.item: tuple[Value, ...] = ()
        # What it has read of the project's state, in front of what the strands that it forked from had read.
        self.state_read: ChainMap[object, Any] = ChainMap()
        # Idempotency keys stand apart from slots, because a retry has new slots but must send the same keys.
        self._lineage = lineage
        self._writes: list[bytes] = []
        self._equal_writes = Counter[bytes]()
        self._seed = seed
        self.set_clock(active_seconds)

    def clock(self) -> float:
        """Seconds that the run has been at work. Time spent waiting, down or replaying is left out."""
        return monotonic() - self._origin

    def set_clock(self, active_seconds: float) -> None:
        self._origin = monotonic() - active_seconds
        self.next_check = 0.0

    def catch_up(self, effect_began: float, effect_ended: float) -> None:
        """Take on the clock that the journal has for the current slot."""
        for deadline in self.deadlines:
            # A branch that had to wait its turn opened this much later than its quick replay has.
            if deadline.opened == (self.key, self.slot):
                deadline.at = max(deadline.at, effect_began + deadline.seconds)
        self.set_clock(effect_ended)

    def since(self, slot: int) -> Cause:
        return Cause(self.key, slot, self.slot)

    def nearest_deadline(self) -> Deadline | None:
        return _nearest([self.callers_deadline, *self.deadlines] if self.recurs else self.deadlines)

    def deadline_at(self, level: int | None) -> tuple[int, Deadline]:
        """The deadline at a level, as `Stop` counts them, and that level. Without a level, the nearest."""
        if level is not None and level >= 0:
            return level, self.deadlines[min(level, len(self.deadlines) - 1)]
        deadline = self.callers_deadline if level is not None and self.recurs else self.nearest_deadline()
        assert deadline
        return self.deadlines.index(deadline) if deadline in self.deadlines else -1, deadline

    def detach(self, caller: Strand, operation: str, name: str) -> None:
        """The strand is for the operation `name`, which `operation` has started without waiting for it."""
        self.recurs = caller.recurs or name == operation or name in caller.started
        self.started = caller.started | {operation, name}
        self.callers_deadline = _nearest([caller.callers_deadline, *caller.deadlines])
        self.was_followed = False

    def stretches(self, ticks: int) -> int:
        """How many stretches of work it has begun between this checkpoint and the next."""
        return self._stretches[2] if self._stretches[:2] == (self.slot, ticks) else 0

    def begin_stretch(self) -> int:
        """Gives how many have come before it since the last checkpoint."""
        before = self.stretches(self.ticks)
        self._stretches = (self.slot, self.ticks, before + 1)
        return before

    def seconds_left(self) -> float:
        deadline = self.nearest_deadline()
        return deadline.at - self.clock() if deadline else math.inf

    def name_write(self, request: bytes) -> str:
        """A name that only the same request has, when it is made again after `forget_writes` or on a replay."""
        digest = sha256(request).digest()
        self._writes.append(digest)
        self._equal_writes[digest] += 1
        return sha256(f"{self._lineage}:{self._equal_writes[digest]}:".encode() + digest).hexdigest()[:32]

    @property
    def writes_named(self) -> int:
        return len(self._writes)

    def forget_writes(self, keep: int) -> None:
        self._equal_writes.subtract(self._writes[keep:])
        del self._writes[keep:]

    def branch(self, slot: int, index: int, fork_name: str) -> Strand:
        branch = Strand(f"{self.key}/{slot}.{index}", self._seed, f"{fork_name}.{index}", self.clock())
        branch.item, branch.state_read = self.item, self.state_read.new_child()
        branch.started, branch.callers_deadline, branch.recurs = self.started, self.callers_deadline, self.recurs
        branch.was_followed = self.was_followed
        return branch

    @cached_property
    def random(self) -> Random:
        from random import Random

        return Random(self._seed + self.key)


def _nearest(deadlines: Iterable[Deadline | None]) -> Deadline | None:
    return min(filter(None, deadlines), key=lambda deadline: deadline.at, default=None)


def fork_of(key: str) -> tuple[str, int, int]:
    """The strand and slot at which a branch began, and its index there."""
    parent, _, place = key.rpartition("/")
    slot, _, index = place.partition(".")
    return parent, int(slot), int(index)
