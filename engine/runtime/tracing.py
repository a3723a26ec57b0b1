"""OpenTelemetry spans for a run, its operations, model calls and tools. They hold no inputs, results or messages.

The SDK is imported only by `traced`, which is called only if the standard variables ask for traces.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from engine.errors import needs_extra
from engine.runtime.log import Observer

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import Span, SpanContext, TracerProvider

    from engine.store.records import Entry

_FLUSH_SECONDS = 2
_NAME_CHARS = 128
# Where the GenAI conventions have another name for a provider than the log has.
_PROVIDER_NAMES = {"openai_responses": "openai", "gemini": "gcp.gemini"}

_setting_up = threading.Lock()
# The ids that our own provider gives the next span.
_wanted_ids: ContextVar[SpanContext | None] = ContextVar("wanted_ids", default=None)


def is_requested() -> bool:
    return _variable("OTEL_SDK_DISABLED") != "true" and bool(_exporter_names())


def traced(observer: Observer, *, run_id: str, project: str, operation: str) -> Observer:
    """The observer itself, after one warning, if traces cannot be made."""
    with _setting_up:
        provider = _embedders_provider() or _own_provider()
    return observer if provider is None else _Traced(observer, provider, run_id, project, operation)


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _exporter_names() -> set[str]:
    has_endpoint = _variable("OTEL_EXPORTER_OTLP_ENDPOINT") or _variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    names = _variable("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "")
    return {name.strip() for name in names.split(",")} - {"", "none"}


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def _embedders_provider() -> TracerProvider | None:
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    provider: TracerProvider = trace.get_tracer_provider()
    return None if isinstance(provider, trace.ProxyTracerProvider) else provider


@cache
def _own_provider() -> TracerProvider | None:
    """It is not made the global one, so an embedder can still set that."""
    try:
        return _new_provider()
    except ImportError:
        _warn(f"tracing {needs_extra('otel')}")
    except Exception as error:
        _warn(f"no traces are sent, because an OTEL_ variable is wrong: {error}")
    return None


def _new_provider() -> TracerProvider:
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

    class Ids(RandomIdGenerator):
        def generate_trace_id(self) -> int:
            return wanted.trace_id if (wanted := _wanted_ids.get()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return wanted.span_id if (wanted := _wanted_ids.get()) else super().generate_span_id()

    exporters = [_exporter(name) for name in sorted(_exporter_names())]
    resource = Resource.create({"service.name": "studiolo", **OTELResourceDetector().detect().attributes})
    provider = TracerProvider(resource=resource, id_generator=Ids(), shutdown_on_exit=False)
    for exporter in exporters:
        provider.add_span_processor(BatchSpanProcessor(exporter))
    _flush_at_exit(provider.shutdown)
    return provider


def _exporter(name: str) -> SpanExporter:
    if name == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(out=sys.stderr)
    if name != "otlp":
        raise ValueError(f'OTEL_TRACES_EXPORTER should be otlp, console or none, not "{name}"')
    protocol = _variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise ValueError(f'the protocol should be http/protobuf (a collector\'s port 4318), not "{protocol}"')
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter()


def _flush_at_exit(shut_down: Callable[[], None]) -> None:
    """The SDK would hold up the exit while it retries a dead collector, and complain about each attempt."""
    import logging

    exiting, settled = threading.Event(), threading.Event()

    class Failures(logging.Handler):
        has_warned = False

        def emit(self, record: logging.LogRecord) -> None:
            if not self.has_warned:
                self.has_warned = True
                _warn(f"the collector does not take traces; check OTEL_EXPORTER_OTLP_ENDPOINT ({record.getMessage()})")
            if exiting.is_set():
                settled.set()

    def flush() -> None:
        exiting.wait()
        shut_down()
        settled.set()

    def wait_briefly() -> None:
        exiting.set()
        if not settled.wait(_FLUSH_SECONDS):
            _warn(f"the collector did not take the last traces within {_FLUSH_SECONDS} s")

    logging.getLogger("opentelemetry.exporter.otlp").addHandler(Failures(logging.WARNING))
    # Started now, because Python starts no thread once it is exiting.
    threading.Thread(target=flush, name="traces", daemon=True).start()
    atexit.register(wait_briefly)


def _ids_of(run_id: str, provider: TracerProvider) -> SpanContext:
    """Those of a run's first span. They follow from the run's id, so whoever resumes it finds the same trace."""
    from opentelemetry.context import Context
    from opentelemetry.trace import SpanContext, TraceFlags

    digest = sha256(f"studiolo:{run_id}".encode()).digest()
    trace_id, span_id = int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])
    sampler = getattr(provider, "sampler", None)
    is_sampled = sampler is None or sampler.should_sample(Context(), trace_id, "run").decision.is_sampled()
    return SpanContext(trace_id, span_id, True, TraceFlags(TraceFlags.SAMPLED if is_sampled else TraceFlags.DEFAULT))


class _Row:
    """A row of the log that gets a span. One from an earlier turn gets it only if there is new work in it."""

    __slots__ = ("entry", "parent", "reached_ns", "span")

    def __init__(self, entry: Entry, parent: _Row | None) -> None:
        self.entry = entry
        self.parent = parent
        self.reached_ns = time.time_ns()
        self.span: Span | None = None


class _Traced(Observer):
    def __init__(self, inner: Observer, provider: TracerProvider, run_id: str, project: str, operation: str) -> None:
        from opentelemetry import trace

        self._inner = inner
        self._provider = provider
        self._tracer = provider.get_tracer("studiolo")
        self._run_id = run_id
        self._operation = operation
        self._common = {"studiolo.run.id": run_id, "studiolo.project": project}
        self._caller = trace.get_current_span()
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
                # The operation before it in the chain ended in an earlier turn.
                parent = parent.parent if parent.entry.type == "operation" else parent
            has_span = entry.type == "operation" or entry.detail.get("role") in ("model", "tool")
            self._rows[entry.id] = _Row(entry, parent) if has_span else parent
        row = self._rows[entry.id]
        return row if row and row.entry.id == entry.id else None

    def _start_run_span(self, *, is_resumed: bool) -> Span:
        from opentelemetry.trace import INVALID_SPAN, Link, NonRecordingSpan

        name, ids = f"run {self._operation}", _ids_of(self._run_id, self._provider)
        attributes = {"studiolo.operation": self._operation, "studiolo.run.resumed": is_resumed}
        if self._caller.get_span_context().is_valid:
            return self._start(name, self._caller, attributes, links=[Link(ids)])
        if is_resumed or self._provider is _embedders_provider():
            return self._start(name, NonRecordingSpan(ids), attributes)
        token = _wanted_ids.set(ids)
        try:
            return self._start(name, INVALID_SPAN, attributes)
        finally:
            _wanted_ids.reset(token)

    def _span_of(self, row: _Row | None) -> Span:
        from opentelemetry.trace import SpanKind

        if row is None:
            assert self._run_span
            return self._run_span
        if row.span is None:
            kind = SpanKind.CLIENT if row.entry.detail.get("role") == "model" else SpanKind.INTERNAL
            name, attributes = _describe(row.entry)
            row.span = self._start(name, self._span_of(row.parent), attributes, kind=kind, start_time=row.reached_ns)
        return row.span

    def _start(self, name: str, parent: Span, attributes: dict[str, Any], **options: Any) -> Span:
        from opentelemetry.trace import set_span_in_context

        return self._tracer.start_span(
            name, set_span_in_context(parent), attributes=self._common | attributes, **options
        )

    def _end(self, row: _Row) -> None:
        from opentelemetry.trace import NonRecordingSpan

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
        model, provider = str(detail.get("model", "")), str(detail.get("provider", ""))
        return f"chat {model}".rstrip(), {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
            "gen_ai.request.model": model,
        }
    if detail.get("role") == "tool":
        # A model can make up a name of any length.
        tool = str(detail.get("tool", ""))[:_NAME_CHARS].encode(errors="replace").decode()
        return f"execute_tool {tool}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
    return f"operation {entry.name}", {"studiolo.operation": entry.name}


def _finish(span: Span, status: str) -> None:
    from opentelemetry.trace import StatusCode

    span.set_attribute("studiolo.status", status)
    if status == "error":
        # The message may quote a prompt or a response, so it stays in the log.
        span.set_attribute("error.type", "_OTHER")
        span.set_status(StatusCode.ERROR)
    span.end()
