"""Runs a script on the masked variables of a moment. It can reach nothing else."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from random import Random
from typing import NoReturn, cast

from engine.api.inspection.following import Code
from engine.api.inspection.looking import Look
from engine.api.inspection.moments import Moment
from engine.data.values import Value
from engine.errors import ScriptError, UsageError, suggest
from engine.limits import MEBIBYTE, Limits
from engine.project.loading.facts import starts_of
from engine.runtime.interpreter.frames import find
from engine.script import compile_script
from engine.script.program import Script
from engine.script.sizes import weigh
from engine.script.standalone import StandaloneHost, locate_in

SECONDS = 5
SCRIPT_CHARS = 10_000
VALUE_SIZE = 16 * MEBIBYTE
_MESSAGES = 1000
_ALL_GLOBALS_SIZE = 8 * VALUE_SIZE


class _Refusal(BaseException):
    """Passes through the script, so that `Eval` cannot hide it."""


def compile_to_evaluate(text: str) -> Script:
    """Raises ScriptError."""
    if len(text) > SCRIPT_CHARS:
        raise UsageError(f"the script has {len(text):,} characters, and may have at most {SCRIPT_CHARS:,}")
    script = compile_script(text, partial(locate_in, text), value_used=True)
    for problem in script.problems:
        if problem.severity == "error":
            raise ScriptError(problem.message, position=problem.position, retryable=False)
    return script


def evaluate(script: Script, moment: Moment, look: Look, row: int | None) -> dict[str, Value]:
    """Gives `result`, `messages` and `notes`. Raises ScriptError if the script fails, UsageError if it is refused."""
    unset = _unset(script, moment)
    for name in unset:
        if not any(map(look.may_set, starts_of(name))):
            raise UsageError(f'the run {look.run.id} has no variable "{name}" here{suggest(name, moment.globals)}')
    host = _Host(moment, look, row)
    try:
        result = script.run(host)
        host.check_size(weigh(result, 0, host.limits), VALUE_SIZE)
    except _Refusal as refusal:
        raise UsageError(str(refusal)) from None
    return {"result": result, "messages": host.messages, "notes": [f"${name} is not set here." for name in unset]}


def _unset(script: Script, moment: Moment) -> list[str]:
    """The globals that the script counts on, and that would silently read as null."""
    provided = {name.lower() for name in (*script.writes, *script.optional, "jitterbit")}
    return [
        name
        for name in ({} if script.writes_any else script.reads)
        if not any(start in provided or moment.variables.has(start) for start in starts_of(name.lower()))
    ]


class _Host(StandaloneHost):
    """The clock stands where the step began, and the random numbers are the same each time."""

    def __init__(self, moment: Moment, look: Look, row: int | None) -> None:
        super().__init__()
        self.globals, self.last_error, self._scripts = moment.variables, moment.last_error, moment.project.scripts
        self.limits = replace(Limits(), value_size=VALUE_SIZE, regex_seconds=SECONDS, javascript_seconds=SECONDS)
        self.random = Random(f"{look.run.id} {row}")
        self.messages: list[str] = []
        self._moment, self._look, self._depth = moment, look, 0
        self._now = look.rows.by_id[row].started if row else look.run.ended or time.time()
        self._deadline = time.monotonic() + SECONDS
        self._size_at_start, self._count = self._size(), len(moment.globals)

    @property
    def source(self) -> Value:
        if gap := self._moment.source_gap:
            raise gap.error("Source")
        return self._moment.source

    @source.setter
    def source(self, value: Value) -> None: ...

    def _size(self) -> int:
        values = map(self.globals.peek, self.globals.names())
        return sum(len(value) for value in values if isinstance(value, str | bytes | list | dict))

    def check_size(self, size: int, most: int) -> None:
        if size > most:
            raise _Refusal(f"a script that inspects a run may build at most {most:,} characters or elements")

    def checkpoint(self) -> None:
        if time.monotonic() > self._deadline:
            raise _Refusal(f"a script that inspects a run may take at most {SECONDS} seconds")
        # Each global has a limit of its own, but a loop can make any number of them.
        if (count := len(self.globals.names())) > self._count:
            self._count = count
            self.check_size(self._size() - self._size_at_start, _ALL_GLOBALS_SIZE)

    begin_loop = check_stop = keep_time = checkpoint

    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def begin_work(self, seconds: float) -> float:
        self.checkpoint()
        return min(seconds, self.seconds_left())

    def stop_work(self, message: str, draws: int = 0) -> NoReturn:
        self.checkpoint()
        raise ScriptError(message)

    def log(self, text: str, level: str = "info") -> None:
        if len(self.messages) < _MESSAGES:
            self.messages.append(text[:SCRIPT_CHARS])

    def now(self) -> datetime:
        return datetime.fromtimestamp(self._now, UTC)

    def run_script(self, name: str, arguments: list[Value]) -> Value:
        script = find("script", name, self._scripts)
        if self._depth >= self.limits.call_depth:
            raise ScriptError(f"calls are nested deeper than {self.limits.call_depth}", retryable=False)
        code = cast("Code", script.program)
        if self._look.tracker.mask(code.text, "") != code.text:
            raise _Refusal(f'a script that inspects a run cannot run the script "{name}", whose text holds a secret')
        self._depth += 1
        try:
            return code.compiled.run(self, arguments)
        finally:
            self._depth -= 1

    def refuse(self, action: str) -> NoReturn:
        raise _Refusal(f"a script that inspects a run cannot {action}, because looking has no effects")

    def sleep(self, seconds: float) -> None:
        self.refuse("sleep")

    def observe(self, what: str, read: Callable[[], Value]) -> Value:
        self.refuse(f"read the {what}")
