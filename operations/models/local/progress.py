"""Shows the one-time preparation of the default model on stderr."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class PreparationDisplay:
    """Notices are plain lines. The bar appears on a terminal only, and only once there is progress to show."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def __enter__(self) -> PreparationDisplay:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def notice(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    def advance(self, activity: str, done: int, total: int) -> None:
        if self._bar is None:
            from rich import get_console
            from rich.console import Console
            from rich.progress import Progress

            console = get_console() if get_console().stderr else Console(stderr=True)
            self._bar = Progress(
                console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
            )
            self._bar.add_task(activity)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=activity, completed=done, total=total)
