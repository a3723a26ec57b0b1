"""Open connections, shared between runs for as long as their settings render to the same values."""

from __future__ import annotations

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

Key = tuple[object, ...]
# `StepContext.resource`, which keeps a block open until the step ends.
Hold = Callable[[object, Callable[[], AbstractContextManager[None]]], None]

_MOST_PLAIN = 256
# Each of these may hold sockets, files or a process.
_MOST_CLOSABLE = 64


class Connections:
    """Keeps those that were used last. One with a `close` is closed when evicted, but never while a step has it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._plain: OrderedDict[Key, Any] = OrderedDict()
        self._closable: OrderedDict[Key, Any] = OrderedDict()
        self._users: Counter[Key] = Counter()

    def get(self, key: Key, open: Callable[[], Any], hold: Hold) -> Any:
        with self._lock:
            if key in self._plain:
                self._plain.move_to_end(key)
                return self._plain[key]
            if key not in self._closable:
                opened = open()
                if not hasattr(opened, "close"):
                    self._plain[key] = opened
                    if len(self._plain) > _MOST_PLAIN:
                        self._plain.popitem(last=False)
                    return opened
                self._closable[key] = opened
            self._closable.move_to_end(key)
            opened = self._closable[key]
            hold((self, key), lambda: self._using(key))
        self._evict()
        return opened

    @contextmanager
    def _using(self, key: Key) -> Iterator[None]:
        self._users[key] += 1
        try:
            yield
        finally:
            with self._lock:
                self._users[key] -= 1
                if not self._users[key]:
                    del self._users[key]
            self._evict()

    def _evict(self) -> None:
        with self._lock:
            if (excess := len(self._closable) - _MOST_CLOSABLE) <= 0:
                return
            unused = [key for key in self._closable if key not in self._users]
            spare = [key for key in unused if not getattr(self._closable[key], "holds_data", False)]
            evicted = [self._closable.pop(key) for key in spare[:excess]]
        for connection in evicted:
            # The step that happens to make room has nothing to do with this connection, and must not fail for it.
            with suppress(Exception):
                connection.close()

    def close(self) -> None:
        with self._lock:
            opened, self._closable = self._closable, OrderedDict()
            self._plain.clear()
        for connection in opened.values():
            connection.close()
