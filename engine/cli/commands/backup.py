"""The command `backup`."""

from pathlib import Path

import click

from engine.cli.display.output import harmless, print_outcome
from engine.cli.options import json_option, open_store, store_option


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
