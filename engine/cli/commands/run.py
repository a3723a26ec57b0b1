"""The command `run`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from engine.cli.display.output import print_result
from engine.cli.foreground import Foreground
from engine.cli.options import json_option, load_project, project_argument, set_option, split_assignments, store_option
from engine.data.values import Value, from_json
from engine.errors import UsageError
from engine.limits import Limits
from engine.project.source.files import read_text
from engine.project.source.yaml_nodes import plain
from engine.project.source.yaml_reader import read_yaml
from engine.runtime.runs.execution import Run
from engine.runtime.runs.start import InputError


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
    typed = project.from_text(operation, split_assignments(assignments))
    values = (_read_values(input_file) if input_file else {}) | typed
    foreground = Foreground(project.store, as_json=as_json)
    try:
        execution = project.start(operation, values, observer=foreground.observer)
    except InputError as error:
        raise UsageError(f"{error}. Give inputs with --set name=value, or with --input FILE") from None
    if not detach:
        return foreground.follow(execution)
    print_result(Run(execution.id, "running").to_dict() if as_json else execution.id)
    return 0


def _read_values(file: str) -> dict[str, Value]:
    try:
        text = read_text(Path("/dev/stdin" if file == "-" else file), Limits().file_bytes)
        is_json = file.endswith(".json") or (text.lstrip().startswith("{") and not file.endswith((".yaml", ".yml")))
        values = from_json(text) if is_json else plain(read_yaml(file, text))
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}:{error.lineno}:{error.colno}: invalid JSON: {error.msg}") from None
    except ValueError as error:
        raise UsageError(f"the input file {file}: {error}") from None
    if not isinstance(values, dict):
        raise UsageError(f'the input file {file} should hold names with their values, such as {{"name": "Ada"}}')
    return values
