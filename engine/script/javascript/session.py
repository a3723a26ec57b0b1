"""One run of a script: answers the requests of its helper process, and applies its changes to the globals."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NoReturn

from engine.data.values import MAX_DEPTH, Value, read_number
from engine.errors import Position, RaisedError, ScriptError, StepError
from engine.limits import Limits
from engine.script.host import Host
from engine.script.javascript.conversion import Converter
from engine.script.javascript.pool import Helper, HelperDied, pool_of
from engine.script.javascript.proxies import Proxies
from engine.script.program import compile_script
from engine.script.sizes import ELEMENT_WEIGHT
from engine.script.values import EPOCH, in_utc

_SENT_ALONG_CHARS = 32_768
# These requests change the run, so a replay has to run the script that far. `Host.begin_work` is called after each.
_CHANGING_TOPICS = ("now", "store", "call")
_SEED_WORDS = 4
_from_json = json.JSONDecoder(parse_float=read_number).decode


class Session:
    def __init__(
        self,
        host: Host,
        limits: Limits,
        local_values: dict[str, Value],
        place: Callable[[str | None], Position],
        *,
        allows_proxies: bool,
    ) -> None:
        self._host = host
        self._limits = limits
        self._locals = local_values
        self._place = place
        self._converter = Converter()
        self._proxies = Proxies(self._converter, allows_proxies)
        self._seen: dict[str, Value] = {}
        self._step_errors: list[StepError] = []
        self._allowed_seconds = 0.0
        self._draws = 0

    def run(self, program: str, global_names: list[str], read_names: Iterable[str], *, has_promises: bool) -> Value:
        self._host.checkpoint()
        size = self._limits.value_size
        setup = {
            "globals": global_names,
            "known": self._short_texts(read_names),
            "locals": list({"Source", *self._locals}),
            "limits": {"size": size, "elements": size // ELEMENT_WEIGHT, "depth": MAX_DEPTH},
        }
        self._begin_work()
        try:
            with pool_of(os.getpid()).lend() as helper:
                helper.send(f"{self._limits.javascript_bytes}\n{has_promises:d}\n{json.dumps(setup)}\n{program}")
                changes, edits, logs, result, failure = self._converse(helper)
        except HelperDied as death:
            self._stop(f"the process that runs JavaScript ended unexpectedly ({death})")
        # A replay cannot tell a time-out during the script from one just after it, so both lose its changes.
        self._host.checkpoint()
        self._store(changes, logs)
        # The edits are to the value behind the proxy, whatever a call has done to the global since.
        for name, _ in edits:
            self._host.globals.set(name, self._seen[name.lower()])
        self._seen.clear()
        self._proxies.end()
        try:
            for name, parts in edits:
                self._proxies.apply(self._host.globals, name, parts, self._limits)
        except ScriptError as error:
            raise self._error(f"cannot store ${name}: {error.message}") from None
        if failure:
            raise self._thrown(*failure)
        return self._converter.restore(result)

    def _short_texts(self, names: Iterable[str]) -> list[tuple[str, str]]:
        """The globals that hold short text. Sending them with the script costs less than a request for each."""
        texts = []
        for name in names:
            with suppress(StepError):
                if type(value := self._host.globals.get(name)) is str and len(value) <= _SENT_ALONG_CHARS:
                    texts.append((name, value))
        return texts

    def _converse(self, helper: Helper) -> list[Any]:
        while True:
            topic, *details = self._decode(helper.receive())
            if topic == "end":
                return details
            if topic == "exhausted":
                raise self._out_of_memory(None)
            if topic == "untracked":
                raise self._error("promises are not supported on this platform; call functions directly")
            if topic == "tick":
                self._check_time(*details)
                continue
            try:
                answer = self._answer(topic, details)
            except StepError as error:
                answer = "!" + json.dumps([len(self._step_errors), error.message])
                self._step_errors.append(error)
            if topic in _CHANGING_TOPICS:
                self._begin_work()
            helper.send(answer)

    def _decode(self, message: bytes) -> list[Any]:
        try:
            return list(_from_json(message.decode(errors="surrogatepass")))
        except ValueError:
            raise self._error("the script gave a value that cannot be stored, such as a huge BigInt") from None

    def _answer(self, topic: str, details: list[Any]) -> str:
        match topic, details:
            case "get", [name]:
                variables = self._host.globals
                value = self._seen[name.lower()] = variables.get(name)
                return ("+" if variables.has(name) else "-") + self._proxies.show(value)
            case "local", [name]:
                return self._proxies.show(self._locals.get(name, self._host.source))
            case "whole", [number]:
                return self._proxies.whole(number)
            case "member", [number, key]:
                return self._proxies.member(number, key)
            case "now", []:
                return str((in_utc(self._host.now()) - EPOCH) // timedelta(milliseconds=1))
            case "part", [name]:
                return _part_of_prelude(name)
            case "connections", []:
                return json.dumps(re.findall(r"\w+", self._host.connection_settings().lower()))
            case "seed", []:
                self._draws += _SEED_WORDS
                return json.dumps([self._host.random.getrandbits(32) for _ in range(_SEED_WORDS)])
            case "store", [changes, logs]:
                self._store(changes, logs)
                return "null"
            case "call", [function, values]:
                return self._converter.show(self._call(function, self._converter.restore(values)))
        raise AssertionError(topic)

    def _store(self, changes: list[tuple[str, Value]], logs: list[str]) -> None:
        for name, value in changes:
            self._host.globals.set(name, self._converter.restore(value, self._seen.get(name.lower())))
        for text in logs:
            self._host.log(text)

    def _call(self, function: str, values: list[Value]) -> Value:
        inputs, outputs = (values[:2], values[2:]) if function == "DBExecute" else (values, [])
        for name in outputs:
            if not (isinstance(name, str) and name[:1] == "$" and name[1:].replace(".", "_").isidentifier()):
                raise StepError('DbExecute takes the names of globals after the query, such as "$total"')
        parameters = [f"_{number}" for number in range(1, len(inputs) + 1)] + outputs
        return _compile_call(f"{function}({', '.join(parameters)})", self._limits)(self._host, inputs)

    def _check_time(self, cpu_seconds: float) -> None:
        self._host.check_stop()
        if cpu_seconds > self._allowed_seconds or self._host.seconds_left() <= 0:
            self._stop(f"the script ran out of time (limits.javascript_seconds is {self._limits.javascript_seconds:g})")

    def _begin_work(self) -> None:
        self._draws = 0
        with self._placing():
            self._allowed_seconds = self._host.begin_work(self._limits.javascript_seconds)

    def _stop(self, message: str) -> NoReturn:
        with self._placing():
            self._host.stop_work(message, self._draws)

    @contextmanager
    def _placing(self) -> Iterator[None]:
        try:
            yield
        except ScriptError as error:
            error.position = self._place(None)
            raise

    def _thrown(self, message: str, stack: str, step_error: int | None) -> StepError:
        if step_error is not None:
            error = self._step_errors[step_error]
            error.position = self._place(stack)
            return error
        if message.startswith("InternalError") and "out of memory" in message:
            return self._out_of_memory(stack or None)
        # With no room left for an error object, QuickJS throws null.
        if (message, stack) == ("null", ""):
            return self._error(f"{self._out_of_memory(None).message}, or threw null")
        if message == "ReferenceError: console is not defined":
            message += "; write to the log with WriteToOperationLog(value)"
        return RaisedError(self._converter.restore(message), position=self._place(stack))

    def _out_of_memory(self, stack: str | None) -> ScriptError:
        message = f"the script ran out of memory (limits.javascript_bytes is {self._limits.javascript_bytes:,})"
        return ScriptError(message, position=self._place(stack), kind="limit")

    def _error(self, message: str) -> ScriptError:
        return ScriptError(message, position=self._place(None))


@cache
def _part_of_prelude(name: str) -> str:
    return Path(__file__).with_name(f"{name}.js").read_text("utf-8")


@lru_cache(maxsize=64)
def _compile_call(call: str, limits: Limits) -> Callable[[Host, list[Value]], Value]:
    """The `Jitterbit.*` calls are the Jitterbit Script functions of the same names."""
    script = compile_script(call, lambda offset: Position("JavaScript"), limits=limits)
    for problem in script.problems:
        if problem.severity == "error":
            raise ScriptError(problem.message)
    return script.run
