"""The command `prune`."""

import click

from engine.cli.display.output import count, print_json, say
from engine.cli.options import json_option, open_store, store_option


@click.command()
@click.option("--keep", type=click.IntRange(0), metavar="N", help="Keep the N newest finished runs.")
@click.option("--days", type=click.FloatRange(0), metavar="N", help="Keep the runs that ended in the last N days.")
@click.option("--project", metavar="PROJECT", help="Only runs of this project: its name, folder or file.")
@store_option
@json_option
def prune(keep: int | None, days: float | None, project: str | None, store: str | None, as_json: bool) -> None:
    """Remove old runs and free their disk space.

    Without an option, runs that ended more than 30 days ago go. Unfinished runs, state and sessions always stay.
    """
    removed = open_store(store).prune(keep=keep, days=days, project=project)
    if as_json:
        print_json({"removed": removed})
    else:
        say(f"Removed {count(removed, 'run')}.")
