"""OpenTelemetry spans for a run, its operations, model calls and tools. They hold no inputs, results or messages.

The SDK is imported only by `traced`, which is called only if the standard variables ask for traces.
"""

from engine.runtime.log import Observer
from engine.runtime.tracing.environment import is_requested

__all__ = ["is_requested", "traced"]


def traced(observer: Observer, *, run_id: str, project: str, operation: str) -> Observer:
    """The observer itself, after one warning, if traces cannot be made."""
    from engine.runtime.tracing.export import tracer_provider

    if (provider := tracer_provider()) is None:
        return observer
    from engine.runtime.tracing.spans import Traced

    return Traced(observer, provider, run_id, project, operation)
