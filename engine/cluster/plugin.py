"""The entry point that `Backend.workers` loads. It can be imported without the `cluster` extra."""

from engine.api.cluster.handover import Dispatcher
from engine.errors import require_extra


def connect() -> Dispatcher:
    require_extra("working with Temporal", "cluster", "temporalio")
    from engine.cluster.client import TemporalDispatcher

    return TemporalDispatcher()
