"""All that a script sees of the run around it.

A host may raise StepError, which `Eval` catches. Anything else that it raises (a time-out, a cancellation, a wait)
must pass through the script untouched.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NoReturn, Protocol

from engine.errors import ScriptError, StepError

if TYPE_CHECKING:
    from datetime import datetime
    from random import Random

    from engine.data.values import Value
    from engine.limits import Limits
    from engine.script.globals import Globals

Level = Literal["info", "warning"]


class Host(Protocol):
    @property
    def globals(self) -> Globals: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def source(self) -> Value:
        """What the script reads as `Source`."""

    @property
    def random(self) -> Random:
        """Seeded for the run, so a replay draws the same values."""

    @property
    def marks(self) -> set[str]:
        """Flags that functions set for later steps of the run, as `SQLEscape` does for the MySQL driver."""

    @property
    def last_error(self) -> str:
        """What `GetLastError` gives."""

    def set_last_error(self, error: StepError | str) -> None:
        """Keep an error that `Eval` caught, or the text of `SetLastError`."""

    def begin_loop(self) -> object:
        """Called before a loop's first pass."""

    def checkpoint(self) -> None:
        """Called on each pass of a loop. Raises when the script has to stop."""

    def check_stop(self) -> None:
        """Called at no fixed points, as while JavaScript runs. Raises if the run is cancelled."""

    def seconds_left(self) -> float:
        """Time until the nearest time-out, for work that cannot call `checkpoint`."""

    def begin_work(self, seconds: float) -> float:
        """Called before work without checkpoints, such as a match, that changes nothing and has a limit of `seconds`.

        Gives the seconds allowed: more in a replay of work that finished. If it was stopped, this raises again.
        """

    def stop_work(self, message: str, draws: int = 0) -> NoReturn:
        """Fails the work since `begin_work`, also in every replay. It has drawn `draws` times 32 bits from `random`."""

    def keep_time(self) -> None:
        """Called by `engine.pace` after each fixed amount of work. Raises when the script has to stop."""

    def log(self, text: str, level: Level = "info") -> None: ...

    def now(self) -> datetime:
        """The journaled time in UTC."""

    def sleep(self, seconds: float) -> None: ...

    def observe(self, what: str, read: Callable[[], Value]) -> Value:
        """Call `read` and journal its result. For a harmless read of the outside world, such as the host name."""

    def run_operation(self, name: str | None, wait: bool) -> bool:
        """Run an operation and its chain (None: the current one). A failure gives false and sets the last error."""

    def settle_result(self, *, is_used: bool) -> None:
        """Says whether the script uses the result of a call that reports failure by its result, as `RunOperation`."""

    def connection_settings(self) -> str:
        """The settings of all connections as they are written, which show the globals that opening one may read."""

    def run_script(self, name: str, arguments: list[Value]) -> Value: ...

    def cancel_chain(self, message: str) -> None: ...

    def cancel_operation(self, instance: str) -> None: ...

    def last_start(self, operation: str) -> datetime | None:
        """When the operation last started before this run, if ever."""


def outside_project(action: str) -> ScriptError:
    return ScriptError(f"a script on its own cannot {action}; put it in a step of a project")
