"""A strand is a sequence of work in a run: the run itself, or a branch of another strand.

Within a strand everything happens in one order, so the journal knows an effect by its strand and its slot there.
A branch takes its key from the slot at which it forked.
"""

from __future__ import annotations

import math
from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, Protocol, TypedDict

from engine.data.values import Value
from engine.errors import Cause, StepError
from engine.runtime.journal.attempts import Attempts
from engine.runtime.journal.leftovers import Place
from engine.store.records import EffectRecord

if TYPE_CHECKING:
    from random import Random

    from engine.runtime.journal.undos import EarlierUndos, LeftUndo


class Stop(NamedTuple):
    """Where a strand ran out of time, in terms that do not depend on the machine's speed. See `clock.py`."""

    # It stopped at this checkpoint, counted from its last slot, or in a computation just before it.
    ticks: int
    # The index in `Strand.deadlines` of the one that had passed, or -1 for `callers_deadline`.
    level: int | None = None
    # How many computations had finished since the checkpoint before. None if none had begun.
    finished: int | None = None
    # How many random numbers the stopped computation had drawn.
    draws: int = 0
    # Why that computation failed, if no deadline had passed.
    error: str | None = None

    def stored(self) -> dict[str, Value]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults.get(name)}


class Amendment(TypedDict):
    """What a fork or a `resume --set` changes from some point on, as the run's start stores it. See `amendments.py`."""

    # For a fork, this is the id of the new run.
    id: str
    values: dict[str, Value]
    # By strand, the fields of the `Point` from which it applies.
    points: dict[str, list[Value]]
    # By the strand and slot at which branches fork, the first branch to which it applies from the start.
    branches: dict[str, int]
    # For a fork, the id of the run that made the beginning of the journal.
    origin: NotRequired[str]
    # The model calls up to this row of the journal keep their answers, although other files now word them.
    reworded: NotRequired[int]


class Deadline:
    def __init__(self, strand: Strand, seconds: float, limit: str) -> None:
        self.at = strand.clock() + seconds
        self.opened = (strand.key, strand.slot)
        self.seconds = seconds
        self.limit = limit

    def __str__(self) -> str:
        return f"{self.seconds:g} s ({self.limit})"


class HeldPlace(Protocol):
    """See `queues.py`."""

    key: str

    def take(self, strand: Strand) -> None: ...


class Strand:
    # The indexes of the amendments that apply to it by now, and the id of the latest fork among those.
    amended: tuple[int, ...] = ()
    fork_id = ""
    # The record of the wait that it is in.
    performing: EffectRecord
    # The seconds for which its clock has stood still.
    held_seconds = 0.0
    # The places in queues that its calls have.
    places: tuple[HeldPlace, ...] = ()
    # Whether it runs an `undo`, which goes on when the run is cancelled.
    is_undoing = False
    earlier_undos: tuple[EarlierUndos, ...] = ()
    # How often each step has been undone within an attempt, and what that adds to the idempotency keys.
    undone: Counter[object] = Counter()  # noqa: RUF012
    salt = ""

    def __init__(self, key: str, seed: str, lineage: str, active_seconds: float) -> None:
        self.key = key
        self.slot = 0
        # Checkpoints passed since the last slot. A time-out is journaled at this count, and replayed at it.
        self.ticks = 0
        self.timeout_tick = -1
        # The time-out that the journal holds for its next slot.
        self.coming_stop: Stop | None = None
        # `slot` and `ticks` when it last began a computation, and how many it has begun at that point.
        self._computations = (0, 0, 0)
        self.next_check = 0.0
        self.deadlines: list[Deadline] = []
        # For an asynchronous call: the operations on the way to it, and the nearest deadline of its callers. That
        # deadline applies only if an operation has started itself again (`recurs`), which could go on for ever.
        self.started: frozenset[str] = frozenset()
        self.callers_deadline: Deadline | None = None
        self.recurs = False
        # The record of its latest slot, if an earlier owner left an outcome there for a step.
        self.replayed: EffectRecord | None = None
        # True if it is one of branches that run in sequence, and the journal shows that the next has begun.
        self.was_followed = False
        # True if the journal shows that it came to its end under an earlier owner.
        self.has_ended_before = False
        # True while its latest slot is one whose outcome an older release recorded.
        self.took_older_outcome = False
        self.attempts = Attempts()
        self.undos: list[LeftUndo] = []
        # The failures of called operations that the project has not looked at, each with the loop items of its call.
        self.unseen: dict[StepError, Place] = {}
        # The item of the innermost loop, if it is in one.
        self.item: tuple[Value, ...] = ()
        # What `Memory.read_to_change` has read: on this strand first, then on those that it forked from.
        self.state_read: ChainMap[object, Any] = ChainMap()
        # Idempotency keys do not depend on slots, because a retry has new slots but must send the same keys.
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
        """On a replay, move the clock to where it stood when the current slot's effect ended."""
        for deadline in self.deadlines:
            # A replay opens a deadline at once, but the original branch may first have waited for a thread.
            if deadline.opened == (self.key, self.slot):
                deadline.at = max(deadline.at, effect_began + deadline.seconds)
        self.set_clock(effect_ended)

    def since(self, slot: int) -> Cause:
        return Cause(self.key, slot, self.slot)

    def nearest_deadline(self) -> Deadline | None:
        return _nearest([self.callers_deadline, *self.deadlines] if self.recurs else self.deadlines)

    def timed_out(self) -> str:
        """The words for an error when `seconds_left` has run out."""
        return f"timed out after {self.nearest_deadline()}"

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
        self.was_followed, self.places, self.earlier_undos = False, (), ()

    def computations(self, ticks: int) -> int:
        """How many computations it has begun between the checkpoint `ticks` and the next."""
        return self._computations[2] if self._computations[:2] == (self.slot, ticks) else 0

    def begin_computation(self) -> int:
        """Gives how many it had begun since the last checkpoint."""
        before = self.computations(self.ticks)
        self._computations = (self.slot, self.ticks, before + 1)
        return before

    def seconds_left(self) -> float:
        deadline = self.nearest_deadline()
        return deadline.at - self.clock() if deadline else math.inf

    def name_write(self, request: bytes) -> str:
        """An idempotency key. Only the same request, on a replay or after `forget_writes`, gets the same one."""
        digest = sha256(request).digest()
        self._writes.append(digest)
        self._equal_writes[digest] += 1
        name = f"{self._lineage}{self.fork_id}{self.salt}:{self._equal_writes[digest]}:"
        return sha256(name.encode() + digest).hexdigest()[:32]

    def enter_fork(self, run_id: str) -> None:
        """From here on, its idempotency keys and random draws differ from those of the run that was forked."""
        if run_id != self.fork_id:
            self.fork_id = run_id
            self.__dict__.pop("random", None)

    @property
    def writes_named(self) -> int:
        return len(self._writes)

    def forget_writes(self, keep: int) -> None:
        self._equal_writes.subtract(self._writes[keep:])
        del self._writes[keep:]

    @property
    def leaves_something(self) -> bool:
        """For a branch that has ended: whether the strand that it forked from has to hear more than its time."""
        is_tracked = self.attempts.depth or self.attempts.failed_calls
        return bool(is_tracked or self.amended or self.unseen or self.undos or self.undone or self.state_read.maps[0])

    def branch(self, slot: int, index: int, fork_name: str) -> Strand:
        branch = Strand(f"{self.key}/{slot}.{index}", self._seed, f"{fork_name}.{index}", self.clock())
        branch.item, branch.state_read = self.item, self.state_read.new_child()
        branch.started, branch.callers_deadline, branch.recurs = self.started, self.callers_deadline, self.recurs
        branch.was_followed, branch.amended, branch.fork_id = self.was_followed, self.amended, self.fork_id
        branch.places, branch.is_undoing = self.places, self.is_undoing
        branch.earlier_undos, branch.undone = self.earlier_undos, self.undone
        return branch

    @cached_property
    def random(self) -> Random:
        from random import Random

        return Random(self._seed + self.key + self.fork_id)


def _nearest(deadlines: Iterable[Deadline | None]) -> Deadline | None:
    return min(filter(None, deadlines), key=lambda deadline: deadline.at, default=None)


def fork_of(key: str) -> tuple[str, int, int]:
    """The strand and slot at which a branch began, and its index there."""
    parent, _, place = key.rpartition("/")
    slot, _, index = place.partition(".")
    return parent, int(slot), int(index)


def forks_to(strand: str) -> Iterator[tuple[str, int, int]]:
    """The strand, slot and index of each fork that led to this strand, innermost first."""
    while strand:
        yield (fork := fork_of(strand))
        strand = fork[0]
