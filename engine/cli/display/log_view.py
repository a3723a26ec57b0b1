"""One run's log as text. A step that succeeded has no line of its own, unless `full` is set."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import click

from engine.api.log_json import read_value
from engine.cli.display.output import (
    at_items,
    dim,
    dollars,
    harmless,
    item_name,
    local_time,
    project_label,
    shortened,
    styled,
)
from engine.cli.display.tree import Branch, draw, heading
from engine.data.values import Json, Value, to_json

_LINE_CHARS = 200
# The keys of a row that `_Tree` shows in a form of their own, or not at all.
_ALWAYS = ("only_step", "inputs")
_COMMON = {
    *("id", "parent", "step", "name", "status", "error", "started", "duration_ms", "kind", "file", "line"),
    *("log", "effects", "steps", "messages", "totals", "role", "tool", "model", "provider", "host"),
    *("item", "cut", "attempt", "delay", "forked_from"),
}


def log_lines(log: Json, full: bool) -> Iterator[str]:
    """`log` comes from `Store.log(lazy=True)`."""
    status = "cancelling" if log.get("cancelling") else log["status"]
    yield heading(f"run {log['run']}", status, log["duration_ms"], project_label(log), local_time(log["started"]))
    yield from map(dim, _about(log))
    yield ""
    yield from draw(_Tree(log, full).roots)
    if log["totals"]:
        yield ""
        yield dim("In all: ") + _totals(log["totals"])
    for wait in log["waiting"]:
        until = dim(f"  until {local_time(wait['due'])}") if wait["due"] else ""
        yield ""
        yield click.style(f"Waiting ({wait['id']}): ", fg="magenta") + harmless(wait["question"]) + until
    if log["result"] is not None and log["status"] == "success":
        yield ""
        yield _field("Result", log["result"], full)
    if (error := log["error"]) and error.get("items"):
        yield ""
        place = f'Failed in "{harmless(str(error["operation"]))}"{at_items(error)}'
        yield f"{click.style(place, fg='red')}\n{harmless(error['message'])}"
    if reason := log.get("cut_because"):
        yield ""
        yield click.style("Some values are cut, because ", fg="yellow") + harmless(reason)


def _about(log: Json) -> Iterator[str]:
    if version := log.get("version"):
        changes = {True: ", with changes", False: "", None: ", perhaps with changes"}[version["modified"]]
        yield harmless(f"commit {version['commit'][:12]}{changes}")
    if parent := log.get("forked_from"):
        yield f"fork of {parent['run']} at row {parent['row']}"
    for action in log.get("actions", ()):
        done = "asked to cancel" if action["action"] == "cancelled" else action["action"]
        yield harmless(f"{done} by {action['by']}, {local_time(action['at'])}")


class _Tree:
    def __init__(self, log: Json, full: bool) -> None:
        self._full = full
        self.roots: list[Branch] = []
        rows = [row for operation in log["operations"] for row in (operation, *operation["steps"])]
        self._rows = {row["id"]: row for row in rows}
        self._parents = {step["id"]: step["parent"] or row["id"] for row in log["operations"] for step in row["steps"]}
        self._parents |= {row["id"]: row["step"] or row["parent"] for row in log["operations"]}
        self._messages = {row["id"]: row.get("log", ()) for row in rows}
        self._attempts: dict[int, list[Json]] = {}
        self._inner: dict[int | None, list[Json]] = {}
        for row in sorted(rows, key=lambda row: row["id"]):
            if row.get("role") != "attempt":
                self._inner.setdefault(self._parents[row["id"]], []).append(row)
        for row in rows:
            if row.get("role") == "attempt":
                self._attempts.setdefault(row["parent"], []).append(row)
        for step, attempts in self._attempts.items():
            self._move_into_attempts(step, attempts)
        self._chain_siblings: dict[int, list[Branch]] = {}
        waiting = [(row, _Place(self.roots)) for row in reversed(self._inner.get(None, ()))]
        while waiting:
            waiting += reversed(self._add(*waiting.pop()))

    def _move_into_attempts(self, step: int, attempts: list[Json]) -> None:
        """An attempt's row comes after the rows of what it did. The steps of `on_error` come after all attempts."""
        after, has_steps, left = list[Json](), False, attempts[::-1]
        for row in self._inner.pop(step, ()):
            while len(left) > 1 and left[-1]["id"] < row["id"]:
                left.pop()
            has_steps |= "kind" in row and left[-1]["id"] > row["id"] and "delay" in left[-1]
            is_handler = "kind" in row and not has_steps and left[-1]["status"] == "error"
            (after if is_handler else self._inner.setdefault(left[-1]["id"], [])).append(row)
        self._inner[step] = attempts + after
        for message in self._messages[step]:
            attempt = next((one["id"] for one in attempts if one["id"] > message["id"]), attempts[-1]["id"])
            self._messages[attempt] = [*self._messages[attempt], message]
        self._messages[step] = ()

    def _add(self, row: Json, place: "_Place") -> list[tuple[Json, "_Place"]]:
        """Gives the rows inside this one, each with where it goes."""
        parent = self._parents[row["id"]]
        if "steps" in row and row["parent"] is not None and row["step"] is None:
            # The third operation of a chain and those after it stand beside the second, so a cycle stays narrow.
            place = _Place(self._chain_siblings.get(parent, place.siblings()))
            self._chain_siblings[row["id"]] = place.siblings()
        is_plain_step = "kind" in row and row.get("role") != "undo" and row["id"] not in self._attempts
        if self._full or not is_plain_step or row["status"] != "success":
            branch = Branch(partial(self._text, row), parent if row.get("role") == "attempt" else row["id"])
            place.siblings().append(branch)
            place = _Place(branch.children)
        for message in self._messages[row["id"]]:
            colour = "yellow" if message["level"] == "warning" else None
            place.siblings().append(Branch(styled(harmless(message["text"]), colour), message["id"]))
        for effect in self._effects(row):
            if effect.kind not in ("fork", "join", "undo", "undone"):
                place.siblings().append(Branch(partial(_effect_text, effect.read), row["id"]))
        return list(self._placed(row, place))

    def _placed(self, row: Json, place: "_Place") -> Iterator[tuple[Json, "_Place"]]:
        """The steps of each pass of a loop go under one line that names its item."""
        passes: dict[tuple[int, str | None], _Place] = {}
        for inner in self._inner.get(row["id"], ()):
            item = inner.get("item")
            if item is None or item is row.get("item"):
                yield inner, place
            else:
                label = Branch(item_name(item), inner["id"])
                yield inner, passes.setdefault((item["number"], item["preview"]), _Place(label.children, label, place))

    def _effects(self, row: Json) -> list[Any]:
        own = row.get("effects", [])
        if row.get("role") == "attempt":
            return [one for one in self._rows[row["parent"]].get("effects", ()) if one.attempt_row == row["id"]]
        return [one for one in own if one.attempt_row is None]

    def _text(self, row: Json) -> str:
        name = f"step {row['name']}" if "kind" in row and row.get("role") != "undo" else row["name"]
        where = f"{row['file']}:{row['line']}" if "file" in row else row.get("model", "")
        notes = [harmless(where), _totals(row.get("totals", {})), self._row_note(row)]
        if "delay" in row:
            notes.append(f"then a wait of {row['delay']:g} s")
        lines = [heading(name, row["status"].replace("not_run", "not run"), row["duration_ms"], *notes)]
        is_section = "kind" not in row and "steps" not in row
        for key, value in row.items():
            if key not in _COMMON and (self._full or is_section or key in _ALWAYS) and not _is_shown_below(key, row):
                lines.append(_field(key, read_value(value), self._full))
        # A failure passes up through its callers, and is spelt out only where it happened.
        if row["error"] and not any(inner["error"] == row["error"] for inner in self._inner.get(row["id"], ())):
            lines.append(styled(harmless(row["error"]), "red"))
        return "\n".join(lines)

    def _row_note(self, row: Json) -> str:
        """What `inspect` and `fork` take. Where an operation's steps are hidden, it names its first."""
        if "kind" in row or row.get("role") == "model":
            return f"row {row['id']}"
        return f"from row {row['steps'][0]['id']}" if row.get("steps") and not self._full else ""


class _Place:
    """The list that branches join. The line of a loop's pass is drawn only once something has joined it."""

    def __init__(self, branches: list[Branch], label: Branch | None = None, outer: "_Place | None" = None) -> None:
        self._branches = branches
        self._label = label
        self._outer = outer

    def siblings(self) -> list[Branch]:
        if self._label and self._outer:
            self._outer.siblings().append(self._label)
            self._label = None
        return self._branches


def _is_shown_below(key: str, row: Json) -> bool:
    if key == "output":
        return row.get("kind") == "http" and "effects" in row
    if key != "result" or not row.get("steps"):
        return False
    result = read_value(row[key])
    return any(read_value(step.get("output")) == result for step in reversed(row["steps"]))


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
    parts = (
        dollars(one) if name == "cost" else f"{one:,} {name.replace('_', ' ')}"
        for name, one in totals.items()
        if one or name != "cost"
    )
    return ", ".join(parts)
