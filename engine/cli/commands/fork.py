"""The command `fork`."""

import click

from engine.api.forking import fork_warning
from engine.api.store import backend_of
from engine.api.values import TypedHere
from engine.cli.display.output import complain, notice
from engine.cli.foreground import Foreground
from engine.cli.options import (
    exit_on_problems,
    json_option,
    open_store,
    project_option,
    set_option,
    split_assignments,
    store_option,
)


@click.command()
@click.argument("run")
@click.argument("row", type=int)
@set_option("An input, variable or declared global, from ROW on. Or a secret that the environment does not give.")
@click.option("--latest", is_flag=True, help="Use today's project files. Before ROW, they may change only prompts.")
@click.option("--force", is_flag=True, help="Fork although the run wrote something at or after ROW, or is running.")
@project_option
@store_option
@json_option
def fork(
    run: str,
    row: int,
    assignments: list[str],
    latest: bool,
    force: bool,
    project: str | None,
    store: str | None,
    as_json: bool,
) -> int:
    """Make a new run that keeps all that RUN did before ROW, and goes on from there.

    ROW is the id of a step in `studiolo logs RUN`. Nothing before it is sent again, and RUN stays as it is.
    """
    opened, values = open_store(store, project), TypedHere(split_assignments(assignments))
    parent, foreground = opened.describe(run)["run"], Foreground(opened, as_json=as_json)
    with exit_on_problems("."):
        execution = opened.start_fork(parent, row, values, latest=latest, force=force, observer=foreground.observer)
    notice(f"Forked the run {parent} as {execution.id}.")
    if warning := fork_warning(backend_of(opened), parent):
        complain(warning, severity="warning")
    return foreground.follow(execution)
