"""What earlier attempts have done, so that a later one does not do it again.

An attempt is one try of a step with `retry`, or one call of a tool. All of this is rebuilt by a replay, which passes
through the same attempts in the same order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from engine.data.values import Value
from engine.errors import StepError
from engine.runtime.journal.digest import digest_of
from engine.runtime.journal.leftovers import Item, Leftovers, Place, Write

_UNDONE = "before a failure whose handler may have undone it"


class _FailedCall(NamedTuple):
    writes: list[Write]
    places: set[Place]
    skip: int


class _Scope(NamedTuple):
    """The attempts of one step or call. `skip` is the number of loops around it."""

    leftovers: Leftovers
    skip: int


class Attempts:
    """Belongs to a strand, and to the branches that it runs in sequence."""

    def __init__(self, outer: Attempts | None = None) -> None:
        # Outside any attempt nothing needs to be remembered.
        self.depth: int = outer.depth if outer else 0
        self.place: Place = outer.place if outer else ()
        self.failed_calls: dict[bytes, _FailedCall] = dict(outer.failed_calls) if outer else {}
        self.made: list[Write] = []
        # Counts the effects that may come out otherwise when they are made again.
        self.variable_effects = 0
        self._on_loop: list[Callable[[], None]] = list(outer._on_loop) if outer else []
        self._places: list[Place] = []
        self._scopes: list[_Scope] = []

    @property
    def has_leftovers(self) -> bool:
        return any(scope.leftovers.open for scope in self._scopes)

    def earlier_write(self, step: Hashable, identity: bytes) -> Write | None:
        """The write of an earlier attempt that a new one repeats: an equal one, or else the same step's next."""
        for leftovers, skip in reversed(self._scopes):
            if write := leftovers.take_equal(self.place[skip:], identity):
                return write
        for leftovers, skip in reversed(self._scopes):
            if write := leftovers.take_changed(self.place[skip:], step):
                return write
        return None

    def begin_loop(self, loop: int, values: Sequence[Value]) -> list[Item]:
        for notify in self._on_loop:
            notify()
        items, seen = [], Counter[bytes]()
        for digest in map(digest_of, values):
            items.append(Item(loop, digest, seen[digest]))
            seen[digest] += 1
        self._places += [(*self.place, item) for item in items]
        for leftovers, skip in self._scopes:
            leftovers.begin_loop(self.place[skip:], items, loop)
        return items

    def note_handler(self, handled: int, first: int) -> None:
        """`made[first:]` are an error handler's, and may undo those in `made[handled:first]` to the same resource."""
        made = self.made
        resources = [write.resource for write in made[first:] if write.state != "failed" and not write.may_reset]
        if any(write.state == "finished" and write.resource in resources for write in made[handled:first]):
            made[handled:] = [
                one._replace(doubt=_UNDONE) if one.resource in resources else one for one in made[handled:]
            ]

    def note_undone(self, undone: Collection[object], failed: Collection[object]) -> None:
        """The writes with these origins have been undone, or an undo of them has failed."""
        for index, write in enumerate(self.made):
            if write.origin in undone:
                self.made[index] = write._replace(state="failed")
            elif write.origin in failed:
                self.made[index] = write._replace(doubt=_UNDONE)

    def note_reset(self, resource: Value) -> None:
        for scope in self._scopes:
            scope.leftovers.cast_doubt(resource, "after a write that has since been made anew")

    def join(self, branch: Attempts, before: Mapping[bytes, _FailedCall]) -> None:
        """`before` is what `failed_calls` was at the fork."""
        self.made += branch.made
        self._places += branch._places
        self.variable_effects += branch.variable_effects
        self.failed_calls |= {key: call for key, call in branch.failed_calls.items() if call is not before.get(key)}

    @contextmanager
    def retrying(self, on_loop: Callable[[], None]) -> Iterator[Retrying]:
        """For the attempts of one step. `on_loop` is called whenever a loop begins inside the block."""
        self._on_loop.append(on_loop)
        self._enter(Leftovers())
        try:
            yield Retrying(self)
        finally:
            # An enclosing attempt has to know of the earlier writes too that the last attempt did not come to.
            leftovers = self._scopes[-1].leftovers
            self.made += leftovers.rest(self.place)
            self._places += [self.place + place for place in leftovers.known]
            self._on_loop.pop()
            self._leave(leftovers)

    def _enter(self, leftovers: Leftovers | None) -> None:
        self.depth += 1
        self._scopes += [_Scope(leftovers, len(self.place))] if leftovers else ()

    def _leave(self, leftovers: Leftovers | None) -> None:
        self.depth -= 1
        if leftovers:
            self._scopes.pop()
        if not self.depth:
            self.made, self._places = [], []


class Calling:
    """A block for one tool call. If it fails or leaves a write in doubt, the next equal call is another attempt."""

    def __init__(self, attempts: Attempts, call: Value) -> None:
        self._attempts = attempts
        self._call = call
        self._first_write, self._first_place = len(attempts.made), len(attempts._places)
        self._before = attempts.failed_calls.get(digest_of(call)) if attempts.failed_calls else None
        self._leftovers = Leftovers(*self._before) if self._before else None

    def __enter__(self) -> None:
        self._attempts._enter(self._leftovers)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        attempts = self._attempts
        made = attempts.made[self._first_write :]
        if made or self._before:
            self._note(made, isinstance(error, StepError) or any(write.state == "unknown" for write in made))
        attempts._leave(self._leftovers)

    def _note(self, made: list[Write], has_failed: bool) -> None:
        attempts, leftovers, key = self._attempts, self._leftovers or Leftovers(), digest_of(self._call)
        skip = len(attempts.place)
        if has_failed:
            places = leftovers.known | {place[skip:] for place in attempts._places[self._first_place :]}
            attempts.failed_calls[key] = _FailedCall(made + leftovers.rest(attempts.place), places, skip)
        elif self._before:
            attempts.failed_calls[key] = _FailedCall([], set(), 0)
        if self._before:
            # An enclosing attempt already has the writes of the first call, and must not count them twice.
            counted = {write.origin for write in self._before.writes}
            attempts.made[self._first_write :] = [write for write in made if write.origin not in counted]


class Retrying:
    """The attempts of one step."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        self._first_write, self._first_place = len(attempts.made), len(attempts._places)
        self._variable_effects = attempts.variable_effects

    @property
    def made(self) -> list[Write]:
        """The writes of the latest attempt."""
        return self._attempts.made[self._first_write :]

    @property
    def may_vary(self) -> bool:
        """Whether the world may answer the next attempt otherwise than the latest."""
        return self._attempts.variable_effects > self._variable_effects

    def places(self) -> set[Place]:
        """The loop items that the latest attempt has had."""
        return {self._attempts.place, *self._attempts._places[self._first_place :]}

    def begin_again(self, *, forget: bool) -> None:
        """The next attempt may repeat the writes whose outcome is unknown, and with `forget` all writes."""
        attempts = self._attempts
        leftovers, skip = attempts._scopes[-1]
        made = [write._replace(state="failed") if write.state == "unknown" else write for write in self.made]
        writes = [] if forget else made + leftovers.rest(attempts.place)
        known = leftovers.known | {place[skip:] for place in self.places()}
        attempts._scopes[-1] = _Scope(Leftovers(writes, known, skip), skip)
        del attempts.made[self._first_write :], attempts._places[self._first_place :]
        self._variable_effects = attempts.variable_effects
