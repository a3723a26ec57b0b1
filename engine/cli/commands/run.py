"""The command `run`."""

from __future__ import annotations

from typing import Any

import click

from engine import InputError, Project, Run, UsageError
from engine.api.files import with_paths
from engine.api.project import definition_of, values_from_text
from engine.api.store import backend_of
from engine.cli.display.output import complain, dim, harmless, notice, print_result
from engine.cli.foreground import Foreground
from engine.cli.options import (
    input_option,
    json_option,
    load_project,
    output_option,
    project_or_here,
    set_option,
    split_assignments,
    store_option,
)
from engine.data.values import Value


@click.command()
@project_or_here
@click.argument("operation", required=False)
@set_option()
@input_option
@click.option("--from", "earlier", metavar="RUN", help="Take the operation and the inputs of this run.")
@click.option("--step", metavar="NAME", help="Run only this step. --set and --input then take any global, and Source.")
@click.option("--detach", is_flag=True, help="On a cluster: print the run's id and leave it to the workers.")
@output_option
@store_option
@json_option
def run(
    path: str,
    operation: str | None,
    assignments: list[str],
    input_file: str | None,
    earlier: str | None,
    step: str | None,
    detach: bool,
    output: str | None,
    store: str | None,
    as_json: bool,
) -> int:
    """Run an operation (by default the first) and print its result."""
    project = load_project(path, store)
    if detach and not project.store.has_workers:
        settings = "set STUDIOLO_STORE to a postgresql:// URL and STUDIOLO_TEMPORAL to a Temporal server's HOST:PORT"
        raise UsageError(f"--detach needs workers to leave the run to; {settings}, and start `studiolo worker`")
    if detach and output:
        raise UsageError("--output needs the result, which --detach does not wait for; leave one out")
    if operation and "=" in operation and operation not in project.operations:
        raise UsageError(f"to give a value, write --set {operation.partition('=')[0]}=...")
    arguments, origin = _arguments(project, operation, earlier, step, split_assignments(assignments), input_file)
    foreground = Foreground(project.store, as_json=as_json, output=output)
    try:
        execution = project.start(**arguments, observer=foreground.observer)
    except InputError as error:
        raise UsageError(f"{error}. Give inputs with --set name=value, or with --input FILE") from None
    if operation is None:
        notice(dim(f'Running "{harmless(execution.operation)}", {origin}.'))
    if detach:
        print_result(Run(execution.id, "running").to_dict() if as_json else execution.id)
        return 0
    if (step := arguments["step"]) is None:
        return foreground.follow(execution)
    _warn_of_missing(project, execution.operation, step, [*arguments["values"], *arguments.get("globals", ())])
    code = foreground.follow(execution)
    if code == 0 and not project.store.log(execution.id)["operations"][0]["steps"]:
        complain(f'the step "{step}" was skipped, because its "if" does not hold', severity="warning")
    return code


def _arguments(
    project: Project,
    operation: str | None,
    earlier: str | None,
    step: str | None,
    texts: dict[str, str],
    file: str | None,
) -> tuple[dict[str, Any], str]:
    """For `Project.start`, and what decides the operation if none is named."""
    if earlier is None:
        values = _values(project, operation, texts, file)
        return {"operation": operation, "values": values, "step": step}, "the project's first operation"
    from engine.api.rerunning import Rerun

    rerun = Rerun(definition_of(project), backend_of(project.store), earlier)
    if operation not in (None, rerun.operation):
        raise UsageError(f'the run {rerun.id} is one of "{rerun.operation}", not of "{operation}"; leave the name out')
    arguments, notes = rerun.arguments(_values(project, rerun.operation, texts, file), step)
    for note in notes:
        complain(note, severity="warning")
    return arguments, f"with the inputs of the run {rerun.id}"


def _values(project: Project, operation: str | None, texts: dict[str, str], file: str | None) -> dict[str, Value]:
    values = values_from_text(project, operation, texts)
    if file:
        from engine.api.command_input import read_values

        values = read_values(file) | values
    return with_paths(definition_of(project), operation or next(iter(project.operations)), values)


def _warn_of_missing(project: Project, operation: str, step: str, given: list[str]) -> None:
    from engine.api.alone import missing_globals

    if missing := missing_globals(project, operation, step, given):
        names = ", ".join(f"${name}" for name in missing)
        complain(f"no value is given for {names}, which the step may read; use --set or --input", severity="warning")
