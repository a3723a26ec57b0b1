"""Running a script on its own, outside any project."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

from engine.data.values import Value
from engine.errors import Position, ScriptError, StepError
from engine.limits import Limits
from engine.script.globals import Globals
from engine.script.host import Level, outside_project

if TYPE_CHECKING:
    from random import Random


class StandaloneHost:
    """A host with a real clock and real randomness, but no operations, scripts or connections."""

    def __init__(self, log: Callable[[str], object] | None = None) -> None:
        self.globals = Globals()
        self.limits = Limits()
        self.source: Value = None
        self.last_error = ""
        self.marks: set[str] = set()
        self._log = log

    @cached_property
    def random(self) -> Random:
        from random import SystemRandom

        return SystemRandom()

    def set_last_error(self, error: StepError | str) -> None:
        self.last_error = error.message if isinstance(error, StepError) else error

    def checkpoint(self) -> None:
        """Nothing but Ctrl-C stops a script here, and nothing is tried again."""

    begin_loop = check_stop = keep_time = checkpoint

    def seconds_left(self) -> float:
        return math.inf

    def begin_work(self, seconds: float) -> float:
        return seconds

    def stop_work(self, message: str, draws: int = 0) -> NoReturn:
        raise ScriptError(message)

    def log(self, text: str, level: Level = "info") -> None:
        if self._log:
            self._log(text)

    def now(self) -> datetime:
        return datetime.now(UTC)

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def observe(self, what: str, read: Callable[[], Value]) -> Value:
        return read()

    def refuse(self, action: str) -> NoReturn:
        raise outside_project(action)

    def run_operation(self, name: str | None, wait: bool) -> bool:
        self.refuse("run an operation")

    def settle_result(self, *, is_used: bool) -> None:
        """No operation runs here."""

    def connection_settings(self) -> str:
        return ""

    def run_script(self, name: str, arguments: list[Value]) -> Value:
        self.refuse("run a named script")

    def cancel_chain(self, message: str) -> None:
        self.refuse("cancel a chain")

    def cancel_operation(self, instance: str) -> None:
        self.refuse("cancel an operation")

    def last_start(self, operation: str) -> datetime | None:
        self.refuse("look up an operation")


def locate_in(text: str, offset: int) -> Position:
    return Position("<script>", text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
