"""Turns the rows of a run's log into spans."""

from __future__ import annotations

import threading
import time
from hashlib import sha256
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import (
    INVALID_SPAN,
    Link,
    NonRecordingSpan,
    Span,
    SpanContext,
    SpanKind,
    StatusCode,
    TraceFlags,
    TracerProvider,
    get_current_span,
    set_span_in_context,
)

from engine.runtime.log import Observer
from engine.runtime.tracing.export import embedders_provider, wanted_ids
from engine.store.records import Entry

_NAME_CHARS = 128


def _ids_of(run_id: str, provider: TracerProvider) -> SpanContext:
    """Those of a run's first span. They follow from the run's id, so whoever resumes it finds the same trace."""
    digest = sha256(f"studiolo:{run_id}".encode()).digest()
    trace_id, span_id = int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])
    sampler = getattr(provider, "sampler", None)
    is_sampled = sampler is None or sampler.should_sample(Context(), trace_id, "run").decision.is_sampled()
    return SpanContext(trace_id, span_id, True, TraceFlags(TraceFlags.SAMPLED if is_sampled else TraceFlags.DEFAULT))


class _Row:
    """A row of the log that gets a span. One that an earlier owner wrote gets it only if it has new work."""

    __slots__ = ("entry", "parent", "reached_ns", "span")

    def __init__(self, entry: Entry, parent: _Row | None) -> None:
        self.entry = entry
        self.parent = parent
        self.reached_ns = time.time_ns()
        self.span: Span | None = None


class Traced(Observer):
    def __init__(self, inner: Observer, provider: TracerProvider, run_id: str, project: str, operation: str) -> None:
        self._inner = inner
        self._provider = provider
        self._tracer = provider.get_tracer("studiolo")
        self._run_id = run_id
        self._operation = operation
        self._common = {"studiolo.run.id": run_id, "studiolo.project": project}
        self._caller = get_current_span()
        self._created = time.time()
        self._lock = threading.Lock()
        self._run_span: Span | None = None
        # For each row of the log, the nearest one that gets a span: itself or one that it is in.
        self._rows: dict[int | None, _Row | None] = {}

    def entry(self, entry: Entry) -> None:
        if entry.type != "message":
            with self._lock:
                if row := self._note(entry):
                    self._span_of(row)
                    if entry.status != "running":
                        self._end(row)
        self._inner.entry(entry)

    def known(self, entry: Entry) -> None:
        with self._lock:
            self._note(entry)
        self._inner.known(entry)

    def text(self, text: str) -> None:
        self._inner.text(text)

    def progress(self, entry: Entry, done: int, total: int) -> None:
        self._inner.progress(entry, done, total)

    def ended(self, status: str) -> None:
        with self._lock:
            for row in filter(None, self._rows.values()):
                self._end(row)
            self._rows.clear()
            _finish(self._run_span or self._start_run_span(is_resumed=False), status)
        self._inner.ended(status)

    def _note(self, entry: Entry) -> _Row | None:
        """The entry's own row, if it gets a span."""
        self._run_span = self._run_span or self._start_run_span(is_resumed=entry.started < self._created)
        if entry.id not in self._rows:
            parent = self._rows.get(entry.parent)
            if entry.type == "operation" and parent and parent.entry.id == entry.parent and parent.span is None:
                # The operation before it in the chain ended under an earlier owner.
                parent = parent.parent if parent.entry.type == "operation" else parent
            has_span = entry.type == "operation" or entry.detail.get("role") in ("model", "tool")
            self._rows[entry.id] = _Row(entry, parent) if has_span else parent
        row = self._rows[entry.id]
        return row if row and row.entry.id == entry.id else None

    def _start_run_span(self, *, is_resumed: bool) -> Span:
        name, ids = f"run {self._operation}", _ids_of(self._run_id, self._provider)
        attributes = {"studiolo.operation": self._operation, "studiolo.run.resumed": is_resumed}
        if self._caller.get_span_context().is_valid:
            return self._start(name, self._caller, attributes, links=[Link(ids)])
        if is_resumed or self._provider is embedders_provider():
            return self._start(name, NonRecordingSpan(ids), attributes)
        token = wanted_ids.set(ids)
        try:
            return self._start(name, INVALID_SPAN, attributes)
        finally:
            wanted_ids.reset(token)

    def _span_of(self, row: _Row | None) -> Span:
        if row is None:
            assert self._run_span
            return self._run_span
        if row.span is None:
            kind = SpanKind.CLIENT if row.entry.detail.get("role") == "model" else SpanKind.INTERNAL
            name, attributes = _describe(row.entry)
            row.span = self._start(name, self._span_of(row.parent), attributes, kind=kind, start_time=row.reached_ns)
        return row.span

    def _start(self, name: str, parent: Span, attributes: dict[str, Any], **options: Any) -> Span:
        return self._tracer.start_span(
            name, set_span_in_context(parent), attributes=self._common | attributes, **options
        )

    def _end(self, row: _Row) -> None:
        if row.span is None or not row.span.is_recording():
            return
        for name, count in row.entry.detail.get("totals", {}).items():
            row.span.set_attribute(f"gen_ai.usage.{name}", count)
        _finish(row.span, row.entry.status or "")
        # Later rows need only its ids.
        row.span = NonRecordingSpan(row.span.get_span_context())


def _describe(entry: Entry) -> tuple[str, dict[str, Any]]:
    detail = entry.detail
    if detail.get("role") == "model":
        model = str(detail.get("model", ""))
        return f"chat {model}".rstrip(), {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": str(detail.get("provider", "")),
            "gen_ai.request.model": model,
        }
    if detail.get("role") == "tool":
        # A model can make up a name of any length.
        tool = str(detail.get("tool", ""))[:_NAME_CHARS].encode(errors="replace").decode()
        return f"execute_tool {tool}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    return f"operation {entry.name}", {"studiolo.operation": entry.name}


def _finish(span: Span, status: str) -> None:
    span.set_attribute("studiolo.status", status)
    if status == "error":
        # The message may quote a prompt or a response, so it stays in the log.
        span.set_attribute("error.type", "_OTHER")
        span.set_status(StatusCode.ERROR)
    span.end()
