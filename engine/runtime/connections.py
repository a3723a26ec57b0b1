"""Open connections, shared between runs for as long as their settings render to the same values."""

from __future__ import annotations

import threading
from collections import OrderedDict
from typing import TYPE_CHECKING, Any

from engine.data import to_json

if TYPE_CHECKING:
    from engine.project.models import Connection
    from engine.runtime.context import StepContext

_MOST = 256


class Connections:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._open: OrderedDict[tuple[object, ...], Any] = OrderedDict()

    def get(self, connection: Connection, step: StepContext) -> Any:
        rendered = to_json([step.render(template) for template in connection.templates])
        key = (step.folder, connection.written, rendered)
        with self._lock:
            if key not in self._open:
                self._open[key] = connection.type.open(connection.settings, step)
                if len(self._open) > _MOST:
                    self._open.popitem(last=False)
            self._open.move_to_end(key)
            return self._open[key]

    def close(self) -> None:
        with self._lock:
            opened, self._open = self._open, OrderedDict()
        for connection in opened.values():
            if close := getattr(connection, "close", None):
                close()
