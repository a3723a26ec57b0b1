"""Where spans go: to the embedder's tracer provider, or else to one that is made from the standard variables."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from engine.errors import needs_extra
from engine.runtime.tracing.environment import exporter_names, variable

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter
    from opentelemetry.trace import SpanContext, TracerProvider

_FLUSH_SECONDS = 2

_setting_up = threading.Lock()
# The ids that our own provider gives the next span.
wanted_ids: ContextVar[SpanContext | None] = ContextVar("wanted_ids", default=None)


def tracer_provider() -> TracerProvider | None:
    with _setting_up:
        return embedders_provider() or _own_provider()


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def embedders_provider() -> TracerProvider | None:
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
            return wanted.trace_id if (wanted := wanted_ids.get()) else super().generate_trace_id()

        def generate_span_id(self) -> int:
            return wanted.span_id if (wanted := wanted_ids.get()) else super().generate_span_id()

    exporters = [_exporter(name) for name in sorted(exporter_names())]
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
    protocol = variable("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or variable("OTEL_EXPORTER_OTLP_PROTOCOL")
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
