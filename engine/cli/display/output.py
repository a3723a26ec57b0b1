"""Results go to stdout; progress and problems go to stderr."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, TextIO

import click

from engine.data.json_stream import json_chunks
from engine.data.stored import Stored
from engine.data.values import Value, as_text
from engine.errors import Problem

FAILED, USAGE, WAITING, INTERRUPTED = 1, 2, 3, 130

_ITEM_CHARS = 60
# Control characters could move the cursor or restyle the terminal, and direction marks could reorder a question.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_COLOURS = {
    "success": "green",
    "success_with_info": "green",
    "success_with_warning": "yellow",
    "success_with_child_error": "yellow",
    "error": "red",
    "warning": "yellow",
    "running": "cyan",
}


def harmless(text: str) -> str:
    """Untrusted text with its control characters escaped, so that it is safe to print."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def coloured(status: str) -> str:
    return click.style(status, fg=_COLOURS.get(status, "magenta"))


def styled(text: str, colour: str | None) -> str:
    return "\n".join(click.style(line, fg=colour) if colour else line for line in text.split("\n"))


def dim(text: str) -> str:
    return click.style(text, dim=True)


def say(text: str = "", file: TextIO | None = None) -> None:
    """Styles are dropped in a pipe, and if NO_COLOR is set."""
    click.echo(text, file=file, color=False if os.environ.get("NO_COLOR") else None)


def notice(text: str) -> None:
    say(text, sys.stderr)


def complain(message: str, place: str = "", severity: str = "error") -> None:
    notice(f"{place}{': ' if place else ''}{coloured(severity)}: {harmless(message)}")


@cache
def keep_stdout_for_results() -> None:
    """Point descriptor 1 at stderr, because programs that steps start inherit it. `sys.stdout` keeps the real one."""
    sys.stdout.flush()
    sys.stdout = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="backslashreplace")
    os.dup2(2, 1)


def print_json(data: Value) -> None:
    sys.stdout.writelines(json_chunks(data, indent=2))
    print()


def print_outcome(as_json: bool, data: Value, text: str) -> None:
    if as_json:
        print_json(data)
    else:
        say(text)


def print_result(value: Value) -> None:
    """Text as it is, data as JSON, and nothing for null."""
    if isinstance(value, list | dict | Stored):
        print_json(value)
    elif value is not None:
        text = as_text(value)
        print(harmless(text) if sys.stdout.isatty() else text)


def path_from_here(folder: Path, file: str) -> str:
    """A project's file by a path that the terminal and the editor can open."""
    path = folder.resolve() / file
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def folder_of(project: str) -> Path:
    return Path(project) if Path(project).is_dir() else Path(project).parent


def print_problems(problems: Iterable[Problem], project: str) -> None:
    folder = folder_of(project)
    for severity, position, message in problems:
        complain(message, str(position._replace(file=path_from_here(folder, position.file))), severity)


def shortened(text: str, length: int) -> str:
    """The text on one line, cut to `length` characters."""
    line = " ".join(text.split())
    return line if len(line) <= length else line[:length] + "…"


def item_name(item: Mapping[str, Value]) -> str:
    if item["preview"] is None:
        return f"pass {item['number']}"
    return f"item {item['number']}: {harmless(shortened(item['preview'], _ITEM_CHARS))}"


def at_items(error: Mapping[str, Value]) -> str:
    """The end of a sentence about a run's failure, if that arose in a loop."""
    return ", at " + " > ".join(map(item_name, error["items"])) if error.get("items") else ""


def local_time(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return ""
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms" if milliseconds >= 1 else "<1 ms"
    for unit, size in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000)):
        if milliseconds >= 2 * size:
            return f"{milliseconds / size:.0f} {unit}"
    return f"{milliseconds / 1000:.1f} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:,.{2 if cost >= 1 or not cost else 4 if cost >= 0.001 else 6}f}"


def table(rows: list[list[str]]) -> Iterator[str]:
    """Styled cells in columns."""
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell + " " * (width - len(click.unstyle(cell))) for cell, width in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip()


def project_label(described: Mapping[str, Any]) -> str:
    """The `project` of a run, a session or a user, with its `environment` if it has one."""
    environment = f" ({described['environment']})" if described.get("environment") else ""
    return " ".join(harmless(described["project"] + environment).split("\n"))
