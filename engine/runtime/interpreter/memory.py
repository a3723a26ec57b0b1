"""What a project keeps between runs. Each call is an effect, committed together with its journal record."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, cast

from engine.data.stored import replace_stored
from engine.data.values import Value, describe
from engine.errors import Cause, StepError, UsageError
from engine.runtime.interpreter.approvals import BEFORE_QUESTION
from engine.runtime.interpreter.frames import Frame
from engine.runtime.journal.digest import digest_of
from engine.runtime.journal.run_state import RunState
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.world import EffectKind
from engine.script.operators import add
from engine.script.values import is_number
from engine.store.codec import keep, recall, storable
from engine.store.database import Statements, lock
from engine.store.tables import homes, sessions
from engine.store.tables.blobs import note_uses
from engine.store.tables.memory import Key, append_value, delete_values, find_key, read_values
from engine.store.tables.pending import add_pending, delete_pending, is_pending, read_pending

_Perform = Callable[[Statements, Key], Value]


class _MemoryEffect(EffectKind):
    def summary(self, request: Value) -> str:
        return f"{request['action']} {request['space']} {request['key']}"

    def resource(self, request: Value) -> Value:
        return request["space"], request["key"]

    def content(self, request: Value) -> Value:
        return request.get("value")

    def compared(self, request: Value, *, prompts: bool) -> Value:
        return {name: part for name, part in request.items() if name != "last"}


MEMORY = _MemoryEffect("memory", "store")


class _Read(NamedTuple):
    """What a key held when the run last saw it, and the read that `resume` goes back to if it has changed."""

    digest: bytes
    cause: Cause


class Memory:
    """One space of keys. A key holds a list of values, and `set` makes it a list of one."""

    def __init__(self, frame: Frame, space: str, effect: Callable[..., Value]) -> None:
        self._step_effect = effect
        self._frame, self._run = frame, frame.run
        self._strand = frame.strand
        self._secrets = frame.run.secrets
        self._project = storable(frame.run.home.project)
        self._space = space

    def read(self, key: str, last: int | None = None, *, pending: bool = False) -> list[Value]:
        """The key's values, oldest first. An unknown or expired key has none. `pending` adds those of other runs."""
        return self._effect("read", key, partial(self._values, key, last, pending=pending), {"last": last})  # type: ignore[no-any-return]

    @contextmanager
    def pending(self, key: str, subject: Value, value: Callable[[], Value], refusal: str) -> Iterator[None]:
        """If the block waits, other runs can read the value until this one appends to the key, or ends.

        While another run waits with an equal `subject`, a question in the block fails with `refusal`, and is not asked.
        """
        frame, run, outer = self._frame, self._run, self._frame.handed_down

        def note(statements: Statements, *, is_asking: bool = True) -> None:
            at, digest, number = self._key(statements, key), digest_of(subject).hex(), run.writer.run.number
            if is_asking and is_pending(statements, at, digest, number):
                raise StepError(refusal, retryable=False)
            add_pending(statements, at, digest, number, keep(value(), self._secrets, self._strand))

        frame.handed_down = {**outer, BEFORE_QUESTION: (*cast("Any", outer.get(BEFORE_QUESTION, ())), note)}
        try:
            yield
        except Waiting:
            # This is no effect, because a replay that has the answer does not come here.
            if run.world.has_people:
                run.writer.commit_with(partial(note, is_asking=False))
            raise
        finally:
            frame.handed_down = outer

    def read_to_change(self, key: str) -> list[Value]:
        """As `read`. A later `set` or `delete` of the key fails if something else has changed it in between."""
        slot, stored = self._strand.slot, list[list[Value]]()

        def perform(statements: Statements, at: Key) -> list[Value]:
            stored.append(self._values(key, None, statements, at))
            return stored[-1]

        values: list[Value] = self._effect("read", key, perform, {"last": None})
        # A project test may answer with other values than its store holds.
        digest = digest_of(stored[-1] if stored else values)
        self._strand.state_read[self._space, key] = _Read(digest, self._strand.since(slot))
        return values

    def set(self, key: str, value: Value, lifetime: float | None = None) -> None:
        # A file that a project test has given is not in the store yet.
        value = replace_stored(value, lambda stored: self._run.blobs.writer.adopted(stored))

        def perform(statements: Statements, at: Key) -> None:
            delete_values(statements, at)
            append_value(statements, at, keep(value, self._secrets, self._strand), lifetime)

        self._change("set", key, perform, [value])

    def append(self, key: str, value: Value, *, content: Value = None) -> None:
        """`content` tells one append from another, for a `retry` that comes to it again. By default it is the value."""
        value = replace_stored(value, lambda stored: self._run.blobs.writer.adopted(stored))
        stored = keep(value, self._secrets, self._strand)

        def perform(statements: Statements, at: Key) -> None:
            append_value(statements, at, stored)
            delete_pending(statements, at, self._run.writer.run.number)

        self._effect("append", key, perform, {}, content=value if content is None else content)

    def add(self, key: str, amount: Value) -> Value:
        """Adds to the key's number, or to 0, in one step that no other run can come between. Gives the sum."""
        if not is_number(amount):
            raise StepError(
                f"the value to add should be a number, not {describe(amount)}", retryable=False, kind="data"
            )

        def perform(statements: Statements, at: Key) -> Value:
            lock(statements, f"memory {at}")
            (number,) = self._values(key, 1, statements, at) or [0]
            if not is_number(number):
                raise StepError(f'cannot add to "{key}", which holds {describe(number)}', retryable=False, kind="data")
            total = add(number, amount)
            delete_values(statements, at)
            append_value(statements, at, keep(total, self._secrets, self._strand))
            return total

        total = self._effect("add", key, perform, {"value": amount})
        if read := self._strand.state_read.get((self._space, key)):
            self._strand.state_read[self._space, key] = read._replace(digest=digest_of([total]))
        return total

    def delete(self, key: str) -> bool:
        return bool(self._change("delete", key, delete_values, []))

    def _values(
        self, key: str, last: int | None, statements: Statements, at: Key, *, pending: bool = False
    ) -> list[Value]:
        values = read_values(statements, at, last)
        values += read_pending(statements, at, self._run.writer.run.number) if pending else ()
        for stored in values:
            note_uses(statements, self._run.writer.run.number, stored)
        try:
            return [recall(stored, self._secrets, self._strand, self._run.journal.source) for stored in values]
        except UsageError as missing_secret:
            raise StepError(f'cannot read "{key}": {missing_secret}; set or delete that key', retryable=False) from None

    def _change(self, action: str, key: str, change: _Perform, values: list[Value]) -> Value:
        request = {"value": values[0]} if values else {}
        read: _Read | None = self._strand.state_read.get((self._space, key))
        if read is None:
            return self._effect(action, key, change, request)

        def perform(statements: Statements, at: Key) -> Value:
            lock(statements, f"memory {at}")
            if digest_of(self._values(key, None, statements, at)) != read.digest:
                problem = f'another run or branch has changed the {self._space} "{key}" since this one read it'
                advice = 'put the read and the change into one operation, and run that with "retry"'
                raise StepError(f"{problem}, so changing it now would lose that update; {advice}")
            return change(statements, at)

        try:
            # A retry that reads the new value and changes it again would count twice, so a changed request asks first.
            outcome = self._effect(action, key, perform, request, on_retry="unchanged")
        except StepError as error:
            error.causes = [read.cause]
            raise
        self._strand.state_read[self._space, key] = read._replace(digest=digest_of(values))
        return outcome

    def _effect(self, action: str, key: str, perform: _Perform, request: dict[str, Value], **options: Any) -> Value:
        return self._step_effect(
            MEMORY,
            {"action": action, "space": self._space, "key": key} | request,
            lambda store: perform(store, self._key(store, key)),
            repeatable=action not in ("append", "add"),
            writes=action != "read",
            **options,
        )

    def _key(self, statements: Statements, key: str) -> Key:
        """Where the project keeps this key."""
        claim_memory(statements, self._run)
        at = sessions.as_moved(statements, Key(self._project, storable(self._space), key), self._run.writer.run.number)
        return find_key(statements, at, self._secrets)


def claim_memory(statements: Statements, run: RunState) -> None:
    """A script or a chat may use memory that `homes.admit` could not foresee."""
    if not homes.may_use_memory(statements, run.writer.run.number):
        try:
            homes.settle(statements, run.home, homes.Keeps.MEMORY, set(run.definition.operations))
        except UsageError as error:
            raise StepError(str(error), retryable=False) from None
