"""Step kinds and connection types. They are found by entry point and imported on first use."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from engine.data.values import Value
    from engine.project.checks.checks import StepCheck

S = TypeVar("S")

STEPS = "studiolo.steps"
CONNECTIONS = "studiolo.connections"


class StepKind(Generic[S]):
    """A settings model and the function that runs it: `run(settings, step)`, whose docstring is the manual entry.

    `brings_data` makes the step's value the next `Source`, and may be a test of the settings. `sets` names the
    globals that it sets, and `check` looks at the settings once the whole project is known. `keeps` takes the
    settings and the operation's name, and gives the space of `step.memory` that the step will use, if any.
    """

    def __init__(
        self,
        settings: Any,
        run: Callable[[S, Any], Value],
        *,
        brings_data: bool | Callable[[S], bool] = True,
        sets: tuple[str, ...] = (),
        check: Callable[[S, StepCheck], None] | None = None,
        keeps: Callable[[S, str], str | None] | None = None,
    ) -> None:
        self.settings = settings
        self.run = run
        self.brings_data = brings_data
        self.sets = sets
        self.check = check
        self.keeps = keeps


class ConnectionType(Generic[S]):
    """A settings model and `open(settings, step)`, which makes the object that steps get from `step.connection`.

    That object is shared between runs and threads for as long as the settings render to the same values.
    `serves` lists the purposes that a `ConnectionReference` may ask for.
    """

    def __init__(self, settings: type[S], open: Callable[[S, Any], Any], *, serves: tuple[str, ...]) -> None:
        self.settings = settings
        self.open = open
        self.serves = serves


@cache
def installed(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in _all_entry_points().select(group=group)}


@cache
def _all_entry_points() -> Any:
    return entry_points()


@cache
def load_kind(group: str, name: str) -> Any:
    """Raises ValueError, with words that follow the name, if its package is broken."""
    entry = installed(group)[name]
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot be loaded from {entry.value}: {error}") from None
