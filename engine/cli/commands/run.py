"""The command `run`."""

from __future__ import annotations

import click

from engine import InputError, Run, UsageError
from engine.api.project import values_from_text
from engine.cli.display.output import print_result
from engine.cli.foreground import Foreground
from engine.cli.options import json_option, load_project, project_argument, set_option, split_assignments, store_option


@click.command()
@project_argument
@click.argument("operation", required=False)
@set_option
@click.option("--input", "input_file", metavar="FILE", help="Such values from a JSON or YAML file. - is stdin.")
@click.option("--detach", is_flag=True, help="On a cluster: print the run's id and leave it to the workers.")
@store_option
@json_option
def run(
    path: str,
    operation: str | None,
    assignments: list[str],
    input_file: str | None,
    detach: bool,
    store: str | None,
    as_json: bool,
) -> int:
    """Run an operation (by default the first) and print its result."""
    project = load_project(path, store)
    if detach and not project.store.has_workers:
        settings = "set STUDIOLO_STORE to a postgresql:// URL and STUDIOLO_TEMPORAL to a Temporal server's HOST:PORT"
        raise UsageError(f"--detach needs workers to leave the run to; {settings}, and start `studiolo worker`")
    if operation and "=" in operation and operation not in project.operations:
        raise UsageError(f"to give a value, write --set {operation.partition('=')[0]}=...")
    values = values_from_text(project, operation, split_assignments(assignments))
    if input_file:
        from engine.api.command_input import read_values

        values = read_values(input_file) | values
    foreground = Foreground(project.store, as_json=as_json)
    try:
        execution = project.start(operation, values, observer=foreground.observer)
    except InputError as error:
        raise UsageError(f"{error}. Give inputs with --set name=value, or with --input FILE") from None
    if not detach:
        return foreground.follow(execution)
    print_result(Run(execution.id, "running").to_dict() if as_json else execution.id)
    return 0
