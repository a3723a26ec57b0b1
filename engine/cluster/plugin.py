"""The entry point that `Backend.workers` loads. It can be imported without the `cluster` extra."""

from engine.api.cluster.handover import Dispatcher
from engine.errors import require_extra


def connect() -> Dispatcher:
    require_temporal()
    from engine.cluster.client import TemporalDispatcher

    return TemporalDispatcher()


def require_temporal() -> None:
    require_extra("working with Temporal", "cluster", "temporalio")
