"""Draws operations as a tree, for the live view and for `logs`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from engine.cli.display.output import coloured, dim, duration, harmless


class Branch:
    """One or more lines of styled text, and their children. A callable `text` is called only when it is drawn."""

    def __init__(self, text: str | Callable[[], str], order: int = 0) -> None:
        self.text = text
        self.order = order
        self.children: list[Branch] = []


def heading(name: str, status: str, milliseconds: float | None, *notes: str) -> str:
    parts = [harmless(name), coloured(status), *(dim(note) for note in (duration(milliseconds), *notes) if note)]
    return "  ".join(parts)


def draw(roots: Iterable[Branch]) -> Iterator[str]:
    stack = [(root, "", "") for root in roots][::-1]
    while stack:
        branch, first_prefix, prefix = stack.pop()
        first, *rest = (branch.text() if callable(branch.text) else branch.text).split("\n")
        yield (dim(first_prefix) if first_prefix else "") + first
        yield from (dim(prefix + "  ") + line for line in rest)
        for index, child in enumerate(sorted(branch.children, key=lambda child: child.order)[::-1]):
            stack.append((child, prefix + ("├─ " if index else "└─ "), prefix + ("│  " if index else "   ")))
