"""Sends what a function prints to its own step, while other threads print as before."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from traceback import walk_stack
from typing import Any

from operations.python.modules import PREFIX

_MOST_PRINTS = 1000

_lock = threading.Lock()
_active: list[Output] = []
# The Output of this thread's call, or True outside a call. False while a print is being logged, because whoever shows
# the log writes to the same streams.
_current: ContextVar[Output | bool] = ContextVar("output", default=True)


class Output:
    """One message for each print. Split by lines, a secret of several lines would not be masked."""

    def __init__(self, package: str, run: str, log: Callable[[str], None]) -> None:
        self.package = package
        self.run = run
        self._printed: list[str] = []
        self._log = log
        self._lock = threading.RLock()
        self._unfinished: dict[int, list[str]] = {}
        self._is_closed = False

    def write(self, text: str) -> None:
        with self._lock:
            if not self._is_closed and len(self._printed) <= _MOST_PRINTS:
                self._unfinished.setdefault(thread := threading.get_ident(), []).append(text)
                if text.endswith("\n"):
                    self._finish(thread)

    def _finish(self, thread: int) -> None:
        text = "".join(self._unfinished.pop(thread)).removesuffix("\n")
        if len(self._printed) == _MOST_PRINTS:
            text = f"(prints after the first {_MOST_PRINTS:,} are left out)"
        if text.strip():
            self._printed.append(text)
            token = _current.set(False)
            try:
                self._log(text)
            finally:
                _current.reset(token)

    def close(self) -> list[str]:
        """Gives all that was printed. What comes later is dropped."""
        with self._lock:
            for thread in list(self._unfinished):
                self._finish(thread)
            self._is_closed = True
        return list(self._printed)


class _Router:
    """Stands in for `sys.stdout` or `sys.stderr`, or for the `buffer` of one."""

    def __init__(self, stream: Any) -> None:
        self.stream = stream

    def write(self, data: str | bytes) -> int:
        output = _current.get()
        if output is True and (package := _calling_package()):
            # A thread that a function has started does not tell which call it belongs to. Its prints are dropped
            # unless only one run could be meant: another run's log would not mask this one's secrets.
            callers = [one for one in tuple(_active) if one.package == package]
            if len({one.run for one in callers}) != 1:
                return len(data)
            output = callers[0]
        if isinstance(output, bool):
            return self.stream.write(data)  # type: ignore[no-any-return]
        output.write(data if isinstance(data, str) else bytes(data).decode(errors="replace"))
        return len(data)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.stream, name)
        return _Router(member) if name == "buffer" and isinstance(_current.get(), Output) else member


def _calling_package() -> str | None:
    names = (str(frame.f_globals.get("__name__")) for frame, _ in walk_stack(sys._getframe()))
    return next((name.partition(".")[0] for name in names if name.startswith(PREFIX)), None)


@contextmanager
def printing_to(output: Output) -> Iterator[None]:
    with _lock:
        _active.append(output)
        for name in ("stdout", "stderr"):
            if not isinstance(stream := getattr(sys, name), _Router):
                setattr(sys, name, _Router(stream))
    _current.set(output)
    try:
        yield
    finally:
        with _lock:
            _active.remove(output)
            for name in () if _active else ("stdout", "stderr"):
                if isinstance(router := getattr(sys, name), _Router):
                    setattr(sys, name, router.stream)
