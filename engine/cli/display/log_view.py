"""One run's log as text. A step that succeeded has no line of its own, unless `full` is set."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from engine.cli.display.output import dim, harmless, local_time, shortened
from engine.cli.display.tree import Branch, draw, heading
from engine.data.values import Value, to_json

Json = dict[str, Any]

_LINE_CHARS = 200
# The keys of a row that `_Tree` shows in a form of their own, or not at all.
_COMMON = {
    *("id", "parent", "step", "name", "status", "error", "started", "duration_ms", "kind", "file", "line"),
    *("log", "effects", "steps", "messages", "totals", "role", "tool", "model", "provider"),
}


def log_lines(log: Json, full: bool) -> Iterator[str]:
    """`log` comes from `Store.log(lazy=True)`."""
    started = local_time(log["started"])
    yield heading(f"run {log['run']}", log["status"], log["duration_ms"], harmless(log["project"]), started)
    yield ""
    yield from draw(_Tree(log, full).roots)
    if log["totals"]:
        yield ""
        yield dim("In all: ") + _totals(log["totals"])
    for question in log["waiting"]:
        yield ""
        yield click.style(f"Waiting ({question['id']}): ", fg="magenta") + harmless(question["question"])
    if log["result"] is not None and log["status"] == "success":
        yield ""
        yield _field("Result", log["result"], full)


class _Tree:
    def __init__(self, log: Json, full: bool) -> None:
        self._full = full
        self.roots: list[Branch] = []
        # By row id, the list that its children join: that of its own branch, or for a hidden step its parent's.
        self._children_of: dict[int | None, list[Branch]] = {None: self.roots}
        rows = [row for operation in log["operations"] for row in (operation, *operation["steps"])]
        self._parents = {step["id"]: step["parent"] or row["id"] for row in log["operations"] for step in row["steps"]}
        self._parents |= {row["id"]: row["step"] or row["parent"] for row in log["operations"]}
        # A failure passes up through its callers, and is spelt out only where it happened.
        self._passed_on = {(self._parents[row["id"]], row["error"]) for row in rows if row["error"]}
        self._chain_siblings: dict[int, list[Branch]] = {}
        for row in sorted(rows, key=lambda row: row["id"]):
            self._add(row)

    def _add(self, row: Json) -> None:
        parent = self._parents[row["id"]]
        siblings = self._children_of[parent]
        if "steps" in row and row["parent"] is not None and row["step"] is None:
            # The third operation of a chain and those after it stand beside the second, so a cycle stays narrow.
            siblings = self._chain_siblings[row["id"]] = self._chain_siblings.get(parent, siblings)
        if self._full or "kind" not in row or row["status"] != "success":
            branch = Branch("\n".join(self._lines(row)), row["id"])
            siblings.append(branch)
            siblings = branch.children
        self._children_of[row["id"]] = siblings
        for message in row.get("log", ()):
            colour = "yellow" if message["level"] == "warning" else None
            siblings.append(Branch(_styled(harmless(message["text"]), colour), message["id"]))
        for effect in row.get("effects", ()):
            if effect.kind not in ("fork", "join"):
                siblings.append(Branch(partial(_effect_text, effect.read), row["id"]))

    def _lines(self, row: Json) -> Iterator[str]:
        name = f"step {row['name']}" if "kind" in row else row["name"]
        where = f"{row['file']}:{row['line']}" if "file" in row else row.get("model", "")
        yield heading(name, row["status"], row["duration_ms"], harmless(where), _totals(row.get("totals", {})))
        is_section = "kind" not in row and "steps" not in row
        for key, value in row.items():
            if key not in _COMMON and not _is_shown_below(key, row) and (self._full or is_section or key == "inputs"):
                yield _field(key, value, self._full)
        if row["error"] and (row["id"], row["error"]) not in self._passed_on:
            yield _styled(harmless(row["error"]), "red")


def _is_shown_below(key: str, row: Json) -> bool:
    if key == "output":
        return row.get("kind") == "http" and "effects" in row
    return key == "result" and any(step.get("output") == row[key] for step in row.get("steps", ()))


def _effect_text(read: Callable[[], Json]) -> str:
    effect = read()
    lines = [heading(effect["kind"], effect["state"].replace("_", " "), effect["duration_ms"])]
    for side in ("request", "response"):
        parts = effect[side] if isinstance(effect[side], dict) else {"": effect[side]}
        for key, value in parts.items():
            if value not in (None, {}):
                lines.append(_field(f"{side} {key}".strip(), value, True))
    return "\n".join(lines)


def _field(label: str, value: Value, full: bool) -> str:
    text = value if isinstance(value, str) else to_json(value)
    return dim(f"{harmless(label)}: ") + harmless(text if full else shortened(text, _LINE_CHARS))


def _totals(totals: Json) -> str:
    return ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in totals.items())


def _styled(text: str, colour: str | None) -> str:
    return "\n".join(click.style(line, fg=colour) if colour else line for line in text.split("\n"))
