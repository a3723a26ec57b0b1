"""The writes of earlier attempts that the current attempt has not come to, and which of them a new write repeats."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterable
from typing import Literal, NamedTuple

from engine.data.values import Value
from engine.store.records import Held


class Item(NamedTuple):
    """An item of a loop: the loop's step, the item's digest, and how many equal items come before it."""

    loop: int
    digest: bytes
    repeat: int


# The items that a step is working on, outermost first.
Place = tuple[Item, ...]


class Write(NamedTuple):
    """A write of an attempt.

    `about` words it for a person, and `doubt` is why even an equal request needs a question, if it does. When a later
    attempt takes this write's outcome in place of sending it, the two share one `origin`.
    """

    step: Hashable
    place: Place
    identity: bytes
    state: Literal["finished", "failed", "unknown"]
    origin: object
    about: str = ""
    resource: Value = None
    held: Held = None
    status: int | None = None
    doubt: str = ""
    # It is repeatable, but would wipe out what later writes have put into its resource.
    may_reset: bool = False

    @property
    def outcome(self) -> bytes | None:
        """As the journal has it."""
        return self.held() if callable(self.held) else self.held


_OTHER_ITEM = "for an item that the list no longer has"


class _Leftover:
    def __init__(self, write: Write, place: Place) -> None:
        self.write = write
        self.place = place
        self.is_taken = False
        # A changed request has been paired with it, so only an equal one can still match it.
        self.is_paired = False


class Leftovers:
    """Places here are relative to the retried step, so the first `skip` items of each write's place are dropped."""

    def __init__(self, writes: Iterable[Write] = (), places: Iterable[Place] = (), skip: int = 0) -> None:
        self._all = [_Leftover(write, write.place[skip:]) for write in _with_repeatable_freed(list(writes))]
        self.open = sum(one.write.state != "failed" for one in self._all)
        self.known = {(), *places}
        self._present: set[Place] = set()
        self._begun: set[tuple[Place, int]] = set()
        self._by_identity: dict[tuple[Place | None, bytes], deque[_Leftover]] = defaultdict(deque)
        self._by_step: dict[tuple[Place | None, Hashable], deque[_Leftover]] = defaultdict(deque)
        self._by_place: dict[Place, deque[_Leftover]] = defaultdict(deque)
        self._requests: dict[Hashable, set[bytes]] = defaultdict(set)
        # A write that failed may have been sent again within its attempt, so those that did not fail are matched first.
        for one in sorted(self._all, key=lambda one: one.write.state == "failed"):
            for place in (one.place, None):
                self._by_identity[place, one.write.identity].append(one)
        for one in self._all:
            self._by_place[one.place].append(one)
            self._requests[one.write.step].add(one.write.identity)
            for place in (one.place, None):
                self._by_step[place, one.write.step].append(one)

    def begin_loop(self, place: Place, items: Collection[Item], loop: int) -> None:
        self._begun.add((place, loop))
        self._present.update((*place, item) for item in items)

    def take_equal(self, place: Place, identity: bytes) -> Write | None:
        """A new item can match the write of one that is gone, because it may be the same row, read anew and changed."""
        is_known = place in self.known
        equal = self._by_identity.get((place if is_known else None, identity), ())
        leftover = next((one for one in equal if not one.is_taken and (is_known or self._is_gone(one.place))), None)
        if leftover is None:
            return None
        write, leftover.is_taken = leftover.write, True
        while equal and equal[0].is_taken:
            equal.popleft()
        self.open -= write.state != "failed"
        if write.state == "failed":
            self._skip_to(leftover)
        # If the step sent every item the same, its request does not tell which item this is.
        return write if is_known or len(self._requests[write.step]) > 1 else write._replace(doubt=_OTHER_ITEM)

    def take_changed(self, place: Place, step: Hashable) -> Write | None:
        is_known = place in self.known
        same_step = self._by_step.get((place if is_known else None, step), ())
        while same_step and (same_step[0].is_taken or same_step[0].is_paired):
            same_step.popleft()
        unmatched = (one for one in same_step if not (one.is_taken or one.is_paired))
        candidates = unmatched if is_known else (one for one in unmatched if self._is_gone(one.place))
        if (first := next(candidates, None)) is None:
            return None
        first.is_paired = True
        if first.write.state != "failed":
            return first.write
        # The step's next write may have made up for the one that failed.
        return next((one.write for one in candidates if one.write.state != "failed"), first.write)

    def _is_gone(self, place: Place) -> bool:
        """Whether a loop has begun again without one of these items."""
        return any(
            (place[:length], item.loop) in self._begun and place[: length + 1] not in self._present
            for length, item in enumerate(place)
        )

    def _skip_to(self, failed: _Leftover) -> None:
        """If a loop goes on where it failed, as with a cursor, its next writes are no changes of the earlier ones."""
        at_place = self._by_place[failed.place]
        while not failed.is_paired:
            at_place.popleft().is_paired = True

    def cast_doubt(self, resource: Value, doubt: str) -> None:
        for one in self._all:
            if one.write.resource == resource:
                one.write = one.write._replace(doubt=doubt)

    def rest(self, place: Place) -> list[Write]:
        """The unmatched writes that have happened, or may have, with `place` put in front of their own."""
        unmatched = (one for one in self._all if not one.is_taken and one.write.state != "failed")
        return [one.write._replace(place=place + one.place) for one in unmatched]


def _with_repeatable_freed(writes: list[Write]) -> list[Write]:
    """Marks repeatable writes as failed, so that they are sent again, unless a later write builds on them."""
    built_on: list[Value] = []
    for index in reversed(range(len(writes))):
        write = writes[index]
        if write.may_reset and write.resource not in built_on:
            writes[index] = write._replace(state="failed")
        elif write.state == "finished" and write.resource not in built_on:
            built_on.append(write.resource)
    return writes
