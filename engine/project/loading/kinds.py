"""Step kinds and connection types. They are found by entry point and imported on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, NamedTuple, TypeVar

from engine.data.values import Value

S = TypeVar("S")

STEPS = "studiolo.steps"
CONNECTIONS = "studiolo.connections"
_all_entry_points = cache(entry_points)


@dataclass(eq=False, repr=False)
class Kind(Generic[S]):
    """The part of a `StepKind` that loading and running a step need. The rest depends on the whole project's model."""

    settings: Any
    run: Callable[[S, Any], Value]
    _: KW_ONLY
    brings_data: bool | Callable[[S], bool] = True
    sets: tuple[str, ...] = ()
    keeps: Callable[[S, str], str | None] | None = None
    retries_parts: Callable[[S], bool] | None = None


class ServiceOperation(NamedTuple):
    """What an editor shows of one operation of a service. `inputs` gives the JSON Schema of a step's `with`."""

    address: str
    summary: str
    # The project's file that describes it.
    file: str
    inputs: Callable[[], dict[str, Any]]


@dataclass(eq=False, repr=False)
class ConnectionType(Generic[S]):
    """A settings model and `open(settings, step)`, which makes the object that steps get from `step.connection`.

    That object is shared between runs and threads for as long as the settings render to the same values.
    `serves` lists the purposes that a `ConnectionReference` may ask for. `sign_in(settings, step, show)` is what
    `studiolo login` calls. It gives `show` an address for the person to open. `operations(settings)` lists the
    service's operations by name, for editors, and may raise ValueError.
    """

    settings: type[S]
    open: Callable[[S, Any], Any]
    _: KW_ONLY
    serves: tuple[str, ...]
    sign_in: Callable[[S, Any, Callable[[str], None]], None] | None = None
    operations: Callable[[S], Mapping[str, ServiceOperation]] | None = None


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _all_entry_points().select(group=group)}


@cache
def load_kind(group: str, name: str) -> Any:
    """Raises ValueError, with a message that follows the name, if its package is broken."""
    entry = installed(group)[name]
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot be loaded from {entry.value}: {error}") from None
