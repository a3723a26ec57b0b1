"""What a project keeps between runs. Each call is an effect, committed together with its journal record."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.data import Value
from engine.errors import StepError, UsageError
from engine.runtime.effects import EffectKind
from engine.store.codec import decode, encode, storable
from engine.store.memory import Key, append_value, delete_values, read_values

if TYPE_CHECKING:
    from engine.runtime.context import StepContext
    from engine.runtime.state import RunState
    from engine.store.database import Statements


class _MemoryEffect(EffectKind):
    def summary(self, request: Value) -> str:
        return f"{request['action']} {request['space']} {request['key']}"

    def compared(self, request: Value, *, prompts: bool) -> Value:
        return {name: part for name, part in request.items() if name != "last"}


MEMORY = _MemoryEffect("memory", "store")


class Memory:
    """One space of keys. A key holds a list of values, and `set` makes it a list of one."""

    def __init__(self, step: StepContext, run: RunState, space: str) -> None:
        self._step = step
        self._secrets = run.secrets
        self._project = storable(run.definition.name)
        self._space = space

    def read(self, key: str, last: int | None = None) -> list[Value]:
        """The key's values, oldest first. An unknown or expired key has none."""

        def perform(statements: Statements, at: Key) -> list[Value]:
            try:
                return [decode(stored, self._secrets) for stored in read_values(statements, at, last)]
            except UsageError as missing_secret:
                raise StepError(f'cannot read "{key}": {missing_secret}', retryable=False) from None

        return self._effect("read", key, perform, last=last)  # type: ignore[no-any-return]

    def set(self, key: str, value: Value, lifetime: float | None = None) -> None:
        def perform(statements: Statements, at: Key) -> None:
            delete_values(statements, at)
            append_value(statements, at, encode(value, self._secrets), lifetime)

        self._effect("set", key, perform, value=value)

    def append(self, key: str, value: Value) -> None:
        stored = encode(value, self._secrets)
        self._effect("append", key, lambda statements, at: append_value(statements, at, stored))

    def delete(self, key: str) -> bool:
        return bool(self._effect("delete", key, delete_values))

    def _effect(self, action: str, key: str, perform: Callable[[Statements, Key], Value], **request: Value) -> Value:
        at = Key(self._project, storable(self._space), self._stored_key(key))
        request = {"action": action, "space": self._space, "key": key} | request
        return self._step.effect(
            MEMORY, request, lambda store: perform(store, at), repeatable=action != "append", writes=action != "read"
        )

    def _stored_key(self, key: str) -> str:
        """Keys that differ only in what cannot be stored stay apart."""
        shown = storable(self._secrets.mask_text(key))[:500]
        if shown == key:
            return key
        from hashlib import sha256

        return f"{shown}#{sha256(key.encode(errors='surrogatepass')).hexdigest()[:16]}"
