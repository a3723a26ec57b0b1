"""Starts helper processes and lends them out, one script at a time."""

import atexit
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

KEPT_HELPERS = 8
PATIENCE_SECONDS = 1.0

_FOLDER = Path(__file__).parent


class HelperDied(Exception):
    """The helper process ended before its script did."""


class Helper:
    def __init__(self) -> None:
        quickjs = find_spec("_quickjs")
        assert quickjs and quickjs.origin
        # The helper imports `_quickjs`, its own modules and `orphans` from these.
        folders = [Path(quickjs.origin).parent, _FOLDER, _FOLDER.parents[1]]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", _FOLDER / "helper.py", str(os.getpid()), *folders],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, "TZ": "UTC0"},
            # Ctrl-C is for the parent to handle.
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self.send((_FOLDER / "prelude.js").read_text("utf-8"))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def send(self, message: str) -> None:
        data = message.encode()
        try:
            self._input.write(len(data).to_bytes(8) + data)
            self._input.flush()
        except OSError:
            raise self._died() from None

    def receive(self) -> bytes:
        size = int.from_bytes(self._output.read(8))
        data = self._output.read(size)
        if not data or len(data) < size:
            raise self._died()
        return data

    def _died(self) -> HelperDied:
        self.stop()
        return HelperDied(f"exit code {self._process.returncode}")

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._output.close()
        with suppress(OSError):
            self._input.close()


class Pool:
    def __init__(self) -> None:
        self._idle: list[Helper] = []
        self._permits = threading.Semaphore(KEPT_HELPERS)
        atexit.register(self._stop_idle)

    @contextmanager
    def lend(self) -> Iterator[Helper]:
        """A helper that is stopped if the block raises, since its script may still be running."""
        # A burst of short scripts shares the kept helpers, but slow scripts cannot hold up the rest for long.
        has_permit = self._permits.acquire(timeout=PATIENCE_SECONDS)
        try:
            helper = self._take_idle() or Helper()
            try:
                yield helper
            except BaseException:
                helper.stop()
                raise
            if len(self._idle) < KEPT_HELPERS:
                self._idle.append(helper)
            else:
                helper.stop()
        finally:
            if has_permit:
                self._permits.release()

    def _take_idle(self) -> Helper | None:
        with suppress(IndexError):
            while not (helper := self._idle.pop()).alive:
                helper.stop()
            return helper
        return None

    def _stop_idle(self) -> None:
        while helper := self._take_idle():
            helper.stop()


@cache
def pool_of(process_id: int) -> Pool:
    """A forked child must not talk to its parent's helpers, so each process has a pool of its own."""
    return Pool()
