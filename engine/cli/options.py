"""Arguments and options that several commands share."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import engine
from engine.api.checking import ENVIRONMENT
from engine.cli.display.output import USAGE, print_problems
from engine.data.values import Value, from_json
from engine.errors import ProjectError, UsageError

Decorator = Callable[[Any], Any]


def _project_here(context: click.Context, argument: click.Parameter, path: str) -> str:
    """With PROJECT left out, the next argument takes its place."""
    if not os.path.lexists(path) and Path("project.yaml").is_file() and Path(path).name == path and "." not in path:
        raise UsageError(f'there is no project at {path}; for the project in this folder, write "." before "{path}"')
    return path


def _writable(context: click.Context, option: click.Parameter, place: str | None) -> str | None:
    """Checked before the run, whose work would otherwise be done in vain."""
    if place is None:
        return None
    if Path(place).is_dir() or place.endswith("/") or not place:
        raise UsageError(f"--output {place} is a folder; add the name of the file")
    if not Path(place).parent.is_dir():
        raise UsageError(f"--output {place}: the folder {Path(place).parent} does not exist")
    return place


def _choose_environment(context: click.Context, option: click.Parameter, name: str | None) -> None:
    """Whatever loads a project or opens a store looks there."""
    if name is not None:
        os.environ[ENVIRONMENT] = name


def _with_env(first: Decorator, help: str) -> Decorator:
    second = click.option("--env", metavar="NAME", expose_value=False, callback=_choose_environment, help=help)
    return lambda command: first(second(command))


_TO_LOAD = f"One of the project's environments. By default {ENVIRONMENT}."
_TO_FILTER = f'Only this environment, or "" for none. By default {ENVIRONMENT}, or else all.'
env_option = _with_env(lambda command: command, f"The environment. By default {ENVIRONMENT}.")
project_argument = _with_env(click.argument("path", metavar="PROJECT"), _TO_LOAD)
project_or_here = _with_env(click.argument("path", metavar="[PROJECT]", default=".", callback=_project_here), _TO_LOAD)
input_option = click.option(
    "--input", "input_file", metavar="FILE", help="Such values from a JSON or YAML file. - is stdin."
)
store_option = click.option(
    "--store",
    metavar="PATH|URL",
    help="A SQLite file or a postgresql:// URL. By default STUDIOLO_STORE, or a file in your data folder.",
)
project_option = _with_env(
    click.option(
        "--project", metavar="PROJECT", help='The project that is meant, as by "last": its name, folder or file.'
    ),
    _TO_FILTER,
)
project_filter = _with_env(
    click.option("--project", metavar="PROJECT", help="Only those of this project: its name, folder or file."),
    _TO_FILTER,
)
output_option = click.option(
    "--output", metavar="PATH", callback=_writable, help="Write the result there: a file as it is, and data as JSON."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def set_option(help: str = "An input, variable or declared global.") -> Decorator:
    return click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help=help)


def group_option(name: str) -> Any:
    """An option counts before the subcommand's name as well as after it."""
    context = click.get_current_context()
    given = context.params.get(name)
    return context.parent.params.get(name) if context.parent and (given is None or given is False) else given


@contextmanager
def exit_on_problems(project: str) -> Iterator[None]:
    """A ProjectError ends the command, with each of its errors printed."""
    try:
        yield
    except ProjectError as error:
        print_problems(error.problems, project)
        raise click.exceptions.Exit(USAGE) from None


def load_project(path: str, store: str | None = None) -> engine.Project:
    with exit_on_problems(path):
        project = engine.load(path, store)
    click.get_current_context().call_on_close(project.store.close)
    return project


def open_store(location: str | None, project: str | None = None) -> engine.Store:
    return click.get_current_context().with_resource(engine.Store(location, project=project or None))


def parse_value(text: str) -> Value:
    try:
        return from_json(text)
    except ValueError as error:
        examples = """such as '{"id": 7}', '"text"' or null"""
        raise click.UsageError(f"the value should be JSON, {examples} ({error})") from None


def split_assignments(assignments: Iterable[str], option: str = "--set") -> dict[str, str]:
    texts = {}
    for number, assignment in enumerate(assignments, 1):
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            # It is not shown, because it may be a secret that lacks its name.
            raise click.UsageError(f"{option} number {number} should have the form name=value")
        texts[name.strip().removeprefix("$")] = text
    return texts
