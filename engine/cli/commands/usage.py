"""The command `usage`."""

from importlib.util import find_spec

import click

from engine.api.usage import GROUPS
from engine.cli.display.output import dim, dollars, harmless, notice, print_json, say, table
from engine.cli.options import json_option, open_store, project_filter, store_option
from engine.errors import needs_extra

_COUNTS = ("runs", "input_tokens", "cached_tokens", "output_tokens")


@click.command()
@project_filter
@click.option("--days", type=click.FloatRange(0, 100_000, min_open=True), metavar="N", help="Only the last N days.")
@click.option("--by", type=click.Choice(GROUPS), default=GROUPS[0], help="What a line is for. By default a model.")
@store_option
@json_option
def usage(project: str | None, days: float | None, by: str, store: str | None, as_json: bool) -> None:
    """Show the tokens and the cost of the agents in the stored runs."""
    rows = open_store(store).usage(by=by, days=days, project=project)
    if as_json:
        print_json({"usage": rows})
        return
    head = [dim(name.replace("_", " ")) for name in (by, *_COUNTS, "cost")]
    cells = [[harmless(row["name"]), *(f"{row[name]:,}" for name in _COUNTS), dollars(row["cost"])] for row in rows]
    for line in table([head, *cells]) if rows else ["No stored run has called a model."]:
        say(line)
    if any(row["cost"] is None for row in rows):
        published = "" if find_spec("genai_prices") else f" A published price {needs_extra('prices')}."
        notice(dim(f'For a cost that is unknown, give the model\'s connection "prices".{published}'))
