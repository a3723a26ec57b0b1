"""Pauses the garbage collector while modules or a project load.

Loading makes many objects and no garbage. They would trigger a full collection, which delays one of the first runs.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # What imports make lives for good. This moves it to the oldest generation, without two passes over it.
            if len(sys.modules) > modules and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()
