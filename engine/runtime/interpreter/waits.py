"""Timers and events. Each wait is one effect, whose record stays started for as long as the run waits."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.data.stored import replace_stored
from engine.data.values import Value
from engine.errors import StepError, UsageError
from engine.limits import Limits
from engine.project.templates.template import Template
from engine.runtime.interpreter.frames import Frame
from engine.runtime.interpreter.memory import claim_memory
from engine.runtime.journal.signals import Waiting
from engine.runtime.journal.world import EffectKind
from engine.store.codec import encode, keep, recall, storable
from engine.store.database import Statements
from engine.store.records import EffectRecord
from engine.store.tables import events
from engine.store.tables.waits import key_of, lock_waits, save_waits

if TYPE_CHECKING:
    from datetime import datetime

_UNITS = (("d", 86_400), ("h", 3600), ("m", 60))


def in_words(seconds: float) -> str:
    """A duration as a project writes it."""
    return next(
        (f"{seconds / size:g}{unit}" for unit, size in _UNITS if seconds % size == 0 < seconds), f"{seconds:g} s"
    )


class _Timer(EffectKind):
    needs_answer = False

    def summary(self, request: Value) -> str:
        return f"wait until {request['until']}" if "until" in request else f"wait for {in_words(request['seconds'])}"


class _Event(EffectKind):
    def summary(self, request: Value) -> str:
        return f'the event "{request["event"]}"' + (f' with the key "{request["key"]}"' if request["key"] else "")

    def compared(self, request: Value, *, prompts: bool) -> Value:
        return {name: part for name, part in request.items() if name != "timeout" and part not in ("", None)}


class _Emit(_Event):
    def summary(self, request: Value) -> str:
        return f"emit {super().summary(request)}"

    def content(self, request: Value) -> Value:
        return {"data": request["data"], "id": request["id"]}


TIMER, EVENT, EMIT = _Timer("timer", "wait"), _Event("event", "wait"), _Emit("emit", "store")


def key_from(template: Template[str] | None, render: Callable[[Template[str]], str]) -> str:
    """An empty key is refused, because all runs that lack theirs would share it."""
    key = render(template) if template else ""
    if template and not key.strip():
        raise StepError("the key is empty", position=template.position, retryable=False, kind="data")
    return key


def no_event(request: Value) -> StepError:
    return StepError(f"{EVENT.summary(request)} did not come within {in_words(request['timeout'])}", kind="timeout")


def send_event(
    statements: Statements, project: str, name: str, key: str, id: str | None, data: bytes, limits: Limits
) -> events.Sent:
    """Raises ValueError if the data is too large."""
    if len(data) > limits.value_size:
        raise ValueError(f"the event's data is larger than {limits.value_size:,} bytes (limits.value_size)")
    project = storable(project)
    lock_waits(statements, project)
    return events.send(statements, project, key_of(project, name, key), id or None, data, limits.event_seconds)


class Waits:
    def __init__(self, frame: Frame, effect: Callable[..., Value]) -> None:
        self._run, self._strand, self._effect = frame.run, frame.strand, effect
        self._project = frame.run.writer.run.project

    def timer(self, length: float | datetime) -> None:
        request = {"seconds": length} if isinstance(length, int | float) else {"until": length.isoformat()}
        self._effect(TIMER, request, lambda: self._run.clock.wait(self._strand, length), repeatable=True)

    def event(self, name: str, key: str, timeout: float | None) -> Value:
        request = {"event": name, "key": key, "timeout": timeout}
        return self._effect(EVENT, request, lambda: self._receive(request), repeatable=True, on_retry="kept if equal")

    def _receive(self, request: Value) -> Value:
        run, record = self._run, self._strand.performing
        run.writer.may_hold = True
        wait = run.journal.waits.get(record.question or "")
        if wait and not wait.answer and (wait.expires is None or wait.expires > time.time()) and wait.key:
            raise Waiting
        data = run.writer.commit_with(lambda statements: self._look(statements, record, request))
        if data is None and wait is None:
            raise Waiting
        run.journal.end_wait(record.question)
        if data is None:
            raise no_event(request)
        try:
            return recall(data, run.secrets, self._strand, run.journal.source)
        except UsageError as missing_secret:
            raise StepError(f"cannot read {EVENT.summary(request)}: {missing_secret}", retryable=False) from None

    def _look(self, statements: Statements, record: EffectRecord, request: Value) -> bytes | None:
        run, number = self._run, self._run.writer.run.number
        if not record.question:
            claim_memory(statements, run)
        lock_waits(statements, self._project)
        if not record.question:
            key, words = key_of(self._project, request["event"], request["key"]), EVENT.summary(request)
            expires = request["timeout"] and record.started + request["timeout"]
            named = {"event": request["event"], "key": request["key"], "environment": run.definition.environment}
            detail = encode(run.secrets.mask(named), run.secrets)
            record.question = run.journal.add_wait(
                "event", f"T{words[1:]}", self._strand, expires, key=key, detail=detail
            )
            run.writer.save_effect(record)
            # The wait has to be in the store before an event that came early can be paired with it.
            save_waits(statements, run.writer.run, [run.journal.waits[record.question]])
            events.pair(statements, key, record.started)
        return events.take(statements, number, record.question)

    def emit(self, name: str, key: str, data: Value, id: str | None) -> bool:
        run = self._run
        # A file that a project test has given is not in the store yet.
        data = replace_stored(data, run.blobs.writer.adopted)

        def perform(statements: Statements) -> bool:
            claim_memory(statements, run)
            stored = keep(data, run.secrets, self._strand)
            try:
                return not send_event(statements, self._project, name, key, id, stored, run.limits).is_duplicate
            except ValueError as error:
                raise StepError(str(error), retryable=False, kind="limit") from None

        request = {"event": name, "key": key, "data": data, "id": id}
        return self._effect(EMIT, request, perform, repeatable=False) is not False
