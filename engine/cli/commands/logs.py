"""The command `logs`."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from engine import Store
from engine.api.log_json import in_chunks, json_pieces
from engine.api.store import backend_of
from engine.cli.commands.run_list import POLL_SECONDS, filter_options, follow_list, index_progress, print_list
from engine.cli.display.log_view import log_lines
from engine.cli.display.output import (
    USAGE,
    complain,
    dim,
    harmless,
    item_name,
    notice,
    print_json,
    print_outcome,
    say,
)
from engine.cli.display.tree import heading
from engine.cli.options import json_option, open_store, store_option
from engine.data.values import to_json
from engine.errors import DamagedRow, UsageError

_PAGE_RUNS = 100


@click.command()
@click.argument("run", required=False)
@click.option(
    "--full",
    is_flag=True,
    help="Every step, request and response, with nothing cut. Without RUN it needs --json,"
    " and prints the log of each matching run on a line.",
)
@click.option("--diff", "other", metavar="OTHER", help="With RUN: show where it parts from the run OTHER.")
@filter_options
@click.option("--limit", "-n", type=click.IntRange(1, 10**9), help="The most runs to list: 20, or 100 with --json.")
@click.option("--follow", "-f", is_flag=True, help="Keep printing what happens. With --json, an object a line.")
@store_option
@json_option
def logs(
    run: str | None,
    full: bool,
    other: str | None,
    follow: bool,
    limit: int | None,
    store: str | None,
    as_json: bool,
    **filters: Any,
) -> None:
    """List runs, newest first, or show the log of one.

    RUN is an id, the start of one, or "last", which in a project's folder is that project's newest.
    """
    if run and (limit or any(value for name, value in filters.items() if name != "project")):
        raise click.UsageError("filters choose among runs, so leave out either them or RUN")
    if other is not None and (follow or not run):
        raise click.UsageError("--diff compares two runs once; name both, as in `studiolo logs last --diff OTHER`")
    if full and not run and (follow or not as_json):
        advice = "name it, as in `studiolo logs last --full`, or use --json without --follow for all that match"
        raise click.UsageError(f"--full shows one run; {advice}")
    opened, is_filtered = open_store(store, filters["project"]), any(filters.values())
    is_filtered |= backend_of(opened).environment is not None
    filters["progress"] = index_progress()
    if full and not run:
        _stream_logs(opened, filters, limit)
        return
    limit = limit or (100 if as_json else 20)
    if run and other is not None:
        _print_diff(opened.diff(run, other), as_json)
    elif follow and run:
        _follow_run(opened, run, as_json)
    elif follow:
        follow_list(opened, filters | {"limit": limit}, as_json)
    elif run:
        _print_log(opened, run, full, as_json)
    elif as_json:
        print_json({"runs": opened.runs(limit=limit, **filters)})
    else:
        print_list(opened.runs(limit=limit + 1, **filters), limit, is_filtered)


def _print_log(store: Store, run: str, full: bool, as_json: bool) -> None:
    log = store.log(run, full=full, lazy=True)
    if as_json:
        sys.stdout.writelines(in_chunks(json_pieces(log, indent=2)))
        print()
        return
    for chunk in in_chunks(line + "\n" for line in log_lines(log, full)):
        say(chunk[:-1])
    if not full and sys.stderr.isatty():
        notice(dim("\n--full shows every step, request and response."))
    _note_if_queued(store, log)


def _stream_logs(store: Store, filters: dict[str, Any], limit: int | None) -> None:
    """One run is in memory at a time. One that cannot be read is named, and hides no other."""
    has_failed = False
    for run in islice(_all_runs(store, filters), limit):
        try:
            log = store.log(run, full=True, lazy=True)
        except (DamagedRow, UsageError) as error:
            complain(str(error))
            has_failed = True
            continue
        sys.stdout.writelines(in_chunks(json_pieces(log)))
        print(flush=True)
    if has_failed:
        raise click.exceptions.Exit(USAGE)


def _all_runs(store: Store, filters: dict[str, Any]) -> Iterator[str]:
    before = None
    while page := store.runs(limit=_PAGE_RUNS, before=before, **filters):
        yield from (run["run"] for run in page)
        before = page[-1]["run"]


def _print_diff(diff: dict[str, Any], as_json: bool) -> None:
    from engine.cli.display.diff_view import diff_lines

    print_outcome(as_json, diff, "" if as_json else "\n".join(diff_lines(diff)))


def _note_if_queued(store: Store, log: dict[str, Any]) -> None:
    if store.has_workers and log["status"] == "running" and not log["operations"]:
        notice(dim("The run has not begun yet. It needs a free `studiolo worker`."))


def _follow_run(store: Store, run: str, as_json: bool) -> None:
    """Until the run ends or waits."""
    seen: dict[int, tuple[str, int]] = {}
    log = store.log(run)
    run = log["run"]
    _note_if_queued(store, log)
    while True:
        for operation in log["operations"]:
            status, shown = seen.get(operation["id"], ("", 0))
            seen[operation["id"]] = (operation["status"], len(operation["messages"]))
            if as_json and seen[operation["id"]] != (status, shown):
                say(to_json(operation))
            elif not as_json:
                for message in operation["messages"][shown:]:
                    say(f"{harmless(operation['name'])}: {harmless(message)}")
                if operation["status"] != status:
                    error = harmless(operation["error"] or "")
                    item = item_name(operation["item"]) if "item" in operation else ""
                    say(heading(operation["name"], operation["status"], operation["duration_ms"], item, error))
        if log["status"] != "running":
            ending = {"run": run, "status": log["status"]}
            say(to_json(ending) if as_json else heading(f"run {run}", log["status"], log["duration_ms"]))
            return
        time.sleep(POLL_SECONDS)
        log = store.log(run)
