"""A server and a worker keep the search index up to date, so that no search has to wait for much of that."""

from engine.api.store import Store

PAUSE_SECONDS = 3
_IDLE_SECONDS = 2


def index_some_runs(store: Store, *, is_busy: bool) -> None:
    """Runs share the processor with this, so while any is at work it takes only one block."""
    store.update_index(0 if is_busy else _IDLE_SECONDS)
