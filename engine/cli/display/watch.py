"""The base of the commands' observers. It collects failed operations, which are reported even if the run succeeds."""

from __future__ import annotations

from typing import Self

from engine import Entry, Observer

_MOST_FAILURES = 20


class Watcher(Observer):
    """`Foreground` enters it while an execution works, and leaves it before asking a question."""

    def __init__(self) -> None:
        # A failure that passes through several operations is named once, by the first.
        self._failures: dict[str, str] = {}

    def entry(self, entry: Entry) -> None:
        self.known(entry)
        if entry.type == "operation" and entry.text and len(self._failures) < _MOST_FAILURES:
            self._failures.setdefault(entry.text, entry.name)

    def take_failures(self) -> list[tuple[str, str]]:
        failures, self._failures = self._failures, {}
        return [(operation, message) for message, operation in failures.items()]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass
