"""The command `emit`."""

import click

from engine.api.project import event_fault, send
from engine.cli.display.output import complain, dim, harmless, keep_stdout_for_results, notice
from engine.cli.foreground import report_woken
from engine.cli.options import json_option, load_project, parse_value, project_argument, store_option


@click.command()
@project_argument
@click.argument("event")
@click.option("--key", help="Which of those events, such as an order's id.")
@click.option("--data", metavar="JSON", help="The value of the step that waits for it.")
@click.option("--id", "event_id", metavar="ID", help="A second event with this name, key and id is dropped.")
@store_option
@json_option
def emit(
    path: str, event: str, key: str | None, data: str | None, event_id: str | None, store: str | None, as_json: bool
) -> int:
    """Send an event, and continue the run that waited for it.

    If no run waits for it yet, the event is kept for the first that does.
    """
    project = load_project(path, store)
    keep_stdout_for_results()
    is_duplicate, woken = send(project, event, key, None if data is None else parse_value(data), event_id)
    if is_duplicate:
        notice(dim("An event with this id has been sent before, so this one is dropped."))
    elif not woken:
        notice(dim(f'No run waits for this "{harmless(event)}" yet, so it is kept.'))
        if fault := event_fault(project, event, has_key=key is not None):
            complain(fault, severity="warning")
    return report_woken(woken, as_json=as_json)
