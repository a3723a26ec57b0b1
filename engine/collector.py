"""Pauses the garbage collector while modules or a project load.

Loading makes many objects and no garbage. They would trigger a full collection, which delays one of the first runs.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
