"""The commands that look after the store: `prune` and `backup`."""

from pathlib import Path

import click

from engine.cli.display.output import count, harmless, print_outcome
from engine.cli.options import json_option, open_store, project_filter, store_option


@click.command()
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Keep the N newest finished runs.")
@click.option("--days", type=click.FloatRange(0), metavar="N", help="Keep the runs that ended in the last N days.")
@project_filter
@store_option
@json_option
def prune(keep: int | None, days: float | None, project: str | None, store: str | None, as_json: bool) -> None:
    """Remove old runs and free their disk space.

    Without an option, runs that ended more than 30 days ago go. Unfinished runs, state and sessions always stay.
    """
    removed = open_store(store).prune(keep=keep, days=days, project=project)
    print_outcome(as_json, {"removed": removed}, f"Removed {count(removed, 'run')}.")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@store_option
@json_option
def backup(file: Path, store: str | None, as_json: bool) -> None:
    """Write a consistent copy of the store to a new FILE, which only you can read. Runs may go on meanwhile.

    For SQLite the copy is a store itself. For PostgreSQL it is an archive for pg_restore.
    """
    open_store(store).backup(file)
    print_outcome(as_json, {"file": str(file)}, f"Wrote {harmless(str(file))}")
