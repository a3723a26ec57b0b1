"""A call's place in the queue of an operation with `concurrency`.

The journal shows only that a call got its place. Whether it still has it is in the store: a failed run has given its
places up, and a fork never had any. So a replay takes the place again before the call's first new effect.
"""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from engine.runtime.journal.clock import standing_still
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.strand import Strand
from engine.store.database import Statements
from engine.store.tables import places
from engine.store.tables.waits import key_of, lock_waits

if TYPE_CHECKING:
    from engine.runtime.journal.run_state import RunState

# Tells the calls that wait in this process that a place has been left. Those of other processes find out by looking.
_LEFT = threading.Condition()
_LOOK_SECONDS = 0.1


class Place:
    def __init__(self, run: RunState, strand: Strand, operation: str, key: str, capacity: int) -> None:
        self.key = key_of(run.writer.run.project, operation, key)
        self._id = f"{strand.key}@{strand.slot}"
        self._run, self._number = run, run.writer.run.number
        self._capacity = capacity
        self._words = f'Its turn in "{operation}"' + (f' for the key "{key}"' if key else "")
        self._is_held = False
        self._lock = threading.Lock()

    def take(self, strand: Strand) -> None:
        """Returns once the place is held. Raises Waiting."""
        run = self._run
        # Replays and project tests take no place from real runs.
        if self._is_held or not run.world.has_people:
            return
        with self._lock:
            if self._is_held:
                return
            run.writer.may_hold = True
            run.places.add(self._id)
            is_held, wait = run.writer.commit_with(lambda statements: self._join(statements, strand))
            if not is_held and wait:
                with standing_still(strand):
                    self._hold(strand, run.journal.waits[wait].asked + run.limits.hold_seconds)
            run.journal.end_wait(wait)
            self._is_held = True

    def _join(self, statements: Statements, strand: Strand) -> places.Standing:
        journal = self._run.journal
        lock_waits(statements, self._run.writer.run.project)
        standing = places.join(statements, self._number, self._id, self.key, self._capacity)
        if standing.is_held or (standing.wait and not journal.waits[standing.wait].answer):
            return standing
        wait = journal.add_wait("queue", self._words, strand)
        places.set_wait(statements, self._number, self._id, wait)
        return places.Standing(False, wait)

    def _hold(self, strand: Strand, give_up: float) -> None:
        database, next_look = self._run.writer.database, 0.0
        while not places.standing(database.query, self._number, self._id).is_held:
            if (now := time.time()) >= next_look:
                if now >= give_up or not self._may_move_soon():
                    raise Waiting
                next_look = now + _LOOK_SECONDS
            with _LEFT:
                _LEFT.wait(_LOOK_SECONDS)
            self._run.clock.refresh(strand)

    def _may_move_soon(self) -> bool:
        """Whether a call that has a place is at work, and neither waiting nor interrupted."""
        run, database, seen = self._run, self._run.writer.database, None
        # A holder's run may end just after it was read, and has then passed its place on.
        while (holders := set(places.holders(database, self.key))) != seen:
            if any(
                place not in run.idle_places if holder == run.id else database.is_owned(holder)
                for holder, place in holders
            ):
                return True
            seen = holders
        return False

    def keep_idle(self) -> None:
        """The call has stopped without ending, so it keeps its place."""
        self._run.idle_places.add(self._id)

    def leave(self) -> None:
        run = self._run
        if self._id not in run.places:
            return

        def change(statements: Statements) -> None:
            lock_waits(statements, run.writer.run.project)
            places.leave(statements, self._number, self._id)

        run.writer.commit_with(change)
        run.places.discard(self._id)
        with _LEFT:
            _LEFT.notify_all()
