"""The tree of operations that a terminal shows while a run works."""

from __future__ import annotations

import threading
import time
from typing import Self

import click
import rich
from rich.console import Group
from rich.live import Live
from rich.text import Text

from engine import Entry
from engine.cli.display.output import dim, harmless
from engine.cli.display.tree import Branch, draw, heading
from engine.cli.display.watch import Watcher

# A long loop shows its latest rows. `logs` has them all.
_MOST_CHILDREN = 12
_BAR_WIDTH = 24
_MESSAGE_CHARS = 300


class _Row:
    def __init__(self, entry: Entry | None, parent: _Row | None) -> None:
        self.entry = entry
        self.parent = parent
        self.children: list[_Row] = []
        self.dropped = 0
        self.step: Entry | None = None
        self.progress: dict[int, tuple[int, int]] = {}
        self.is_chained = False

    def is_followed_by(self, entry: Entry) -> bool:
        """Whether this operation has ended, and its `on_success` or `on_failure` has started `entry`."""
        return self.entry is not None and self.entry.id == entry.parent and self.entry.status != "running"


class LiveTree(Watcher):
    def __init__(self) -> None:
        super().__init__()
        # Rich stacks live displays that share a console, such as the bar of a download.
        rich.reconfigure(stderr=True)
        self._console = rich.get_console()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._clear()
        self._streamed = ""
        self._live = Live(console=self._console, get_renderable=self._render, transient=True, redirect_stdout=False)
        self._live.start()
        return self

    def _clear(self) -> None:
        self._root = _Row(None, None)
        # The operation's row for each entry that may still get children.
        self._rows: dict[int | None, _Row] = {None: self._root}

    def __exit__(self, *exception: object) -> None:
        self._live.stop()
        self._console.print(self._group(self._lines()))

    def known(self, entry: Entry) -> None:
        with self._lock:
            if entry.parent is None and entry.id in self._rows and self._rows[entry.id].entry is not entry:
                # The run is being replayed once more.
                self._clear()
            owner = self._rows.get(entry.parent, self._root)
            if entry.type == "message":
                self._add(owner, entry)
            elif entry.type == "operation":
                if entry.id not in self._rows:
                    is_chained = owner.is_followed_by(entry)
                    # From its third operation on, a chain stands beside the second, so that a cycle stays narrow.
                    place = owner.parent if owner.parent and owner.is_chained and is_chained else owner
                    row = self._rows[entry.id] = self._add(place, entry)
                    row.is_chained = is_chained
            elif entry.status == "running":
                self._rows[entry.id], owner.step = owner, entry
            else:
                self._rows.setdefault(entry.id, owner).progress.pop(entry.id, None)
                if owner.step is entry:
                    del self._rows[entry.id]

    def _add(self, parent: _Row, entry: Entry) -> _Row:
        row = _Row(entry, parent)
        parent.children.append(row)
        ended = next((child for child in parent.children if child.entry and child.entry.status != "running"), None)
        if ended and len(parent.children) > _MOST_CHILDREN:
            parent.children.remove(ended)
            parent.dropped += 1
        return row

    def progress(self, entry: Entry, done: int, total: int) -> None:
        with self._lock:
            self._rows.get(entry.id, self._root).progress[entry.id] = (done, total)

    def text(self, text: str) -> None:
        self._streamed = (self._streamed + text)[-2000:]

    def _lines(self) -> list[str]:
        with self._lock:
            return list(draw(_branch(self._root).children))

    def _render(self) -> Group:
        lines = self._lines() + harmless(self._streamed).splitlines()[-3:]
        return self._group(lines[-max(self._console.height - 2, 3) :])

    def _group(self, lines: list[str]) -> Group:
        return Group(*(Text.from_ansi(line, no_wrap=True, overflow="ellipsis") for line in lines))


def _branch(row: _Row) -> Branch:
    branch = Branch(_label(row, row.entry), row.entry.id) if row.entry else Branch("")
    branch.children = [_branch(child) for child in row.children]
    if row.dropped:
        branch.children.append(Branch(dim(f"… {row.dropped:,} earlier")))
    return branch


def _label(row: _Row, entry: Entry) -> str:
    if entry.type == "message":
        line = harmless(" ".join((entry.text or "")[:_MESSAGE_CHARS].split()))
        return click.style(line, fg="yellow") if entry.name == "warning" else dim(line)
    notes = [harmless(row.step.name)] if row.step and row.step.status == "running" else []
    for done, total in row.progress.values():
        filled = _BAR_WIDTH * done // max(total, 1)
        notes.append(f"{'━' * filled}{'╌' * (_BAR_WIDTH - filled)} {done:,}/{total:,}")
    return heading(entry.name, entry.status, ((entry.ended or time.time()) - entry.started) * 1000, *notes)
