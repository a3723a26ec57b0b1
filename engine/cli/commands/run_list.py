"""The list of runs that `logs` prints, and its filters."""

import shutil
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import click

from engine import Store
from engine.api.reading import RUN_STATUSES
from engine.cli.display.output import (
    coloured,
    dim,
    duration,
    harmless,
    local_time,
    notice,
    project_label,
    say,
    shortened,
    table,
)
from engine.cli.options import project_filter
from engine.data.values import Json, as_text, to_json

F = TypeVar("F", bound=Callable[..., Any])

POLL_SECONDS = 0.3
_INPUTS_CHARS = 60
_SUMMARY_CHARS = 80
_QUIET_SECONDS = 2
_REPORT_SECONDS = 5
_TIMES = "2h, 7d, today, yesterday, 2026-03-01 or 2026-03-01T14:30, in local time"
_FILTERS = (
    click.option(
        "--search",
        metavar="TEXT",
        help="Only runs with this text anywhere in their data, in any letter case, or whose id starts with it.",
    ),
    click.option("--text", metavar="TEXT", help="Only runs with this text in a message or an error."),
    click.option("--since", metavar="TIME", help=f"Only runs that started then or later: {_TIMES}."),
    click.option("--until", metavar="TIME", help="Only runs that started before then. A day is included whole."),
    click.option("--status", type=click.Choice(RUN_STATUSES), help="Only runs with this status."),
    click.option("--failures", is_flag=True, help="Only runs in which something failed, even if that was handled."),
    project_filter,
    click.option("--operation", metavar="NAME", help="Only runs in which this operation ran."),
    click.option("--tool", metavar="NAME", help="Only runs in which an agent or an MCP step called this tool."),
    click.option("--session", metavar="KEY", help="Only runs that read or continued this session."),
)


def filter_options(command: F) -> F:
    for option in reversed(_FILTERS):
        command = option(command)
    return command


def index_progress() -> Callable[[int, int], None]:
    """Says why a search takes long, if it does."""
    next_report = time.monotonic() + _QUIET_SECONDS

    def report(done: int, total: int) -> None:
        nonlocal next_report
        if time.monotonic() >= next_report:
            next_report = time.monotonic() + _REPORT_SECONDS
            notice(dim(f"Adding new runs to the search index, which is done once: {done:,} of {total:,}"))

    return report


def print_list(runs: list[Json], limit: int, filtered: bool) -> None:
    if not runs:
        notice("No run matches." if filtered else "No runs yet. Start one with `studiolo run PROJECT`.")
        return
    titles = [dim(title) for title in ("RUN", "STARTED", "PROJECT", "OPERATION", "STATUS", "TOOK")]
    heading, *lines = table([[*titles, "."], *([*_cells(run), "."] for run in runs[:limit])])
    # A pipe gets each run on one line, for `grep`. A terminal gets the data on a second line, unless all of it fits.
    room = shutil.get_terminal_size().columns - len(click.unstyle(heading)) if sys.stdout.isatty() else sys.maxsize
    fits = all(len(_data(run)) <= room for run in runs[:limit])
    say(heading[:-1] + dim("INPUTS → RESULT") if fits else heading[:-1].rstrip())
    for run, line in zip(runs, lines, strict=False):
        say((line[:-1] + _data(run) * fits).rstrip())
        if _data(run) and not fits:
            say(f"  {dim(_data(run))}")
        if (match := run.get("match")) and match["row"] is not None:
            say(f"  {dim('row')} {match['row']}: {harmless(match['text'])}")
    if len(runs) > limit:
        notice(dim("There are older runs. --limit shows more."))


def follow_list(store: Store, filters: Json, as_json: bool) -> None:
    seen: dict[str, str] = {}
    while True:
        runs = store.runs(**filters)
        for run in reversed(runs):
            if seen.get(run["run"]) != run["status"]:
                say(to_json(run) if as_json else "  ".join([*_cells(run), _data(run)]).rstrip())
        seen = {run["run"]: run["status"] for run in runs}
        time.sleep(POLL_SECONDS)


def _cells(run: Json) -> list[str]:
    names = [project_label(run), harmless(run["operation"])]
    return [run["run"], local_time(run["started"]), *names, coloured(run["status"]), duration(run["duration_ms"])]


def _data(run: Json) -> str:
    inputs = " ".join(f"{name}={as_text(value)}" for name, value in run["inputs"].items() if value is not None)
    summary = f" → {shortened(run['summary'], _SUMMARY_CHARS)}" if run["summary"] else ""
    return harmless(shortened(inputs, _INPUTS_CHARS) + summary).strip()
