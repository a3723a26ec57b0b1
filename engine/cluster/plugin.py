"""The entry point that `Backend.workers` loads. It can be imported without the `cluster` extra."""

from importlib.util import find_spec

from engine.api.cluster.handover import Dispatcher
from engine.errors import UsageError, needs_extra


def connect() -> Dispatcher:
    require_extra()
    from engine.cluster.client import TemporalDispatcher

    return TemporalDispatcher()


def require_extra() -> None:
    if not find_spec("temporalio"):
        raise UsageError(f"working with Temporal {needs_extra('cluster')}")
