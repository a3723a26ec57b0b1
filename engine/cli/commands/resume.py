"""The commands that act on a run that has begun: `resume`, `approve`, `reject` and `cancel`."""

from typing import Any

import click

from engine.api.values import TypedHere
from engine.cli.display.output import notice, print_json
from engine.cli.foreground import Foreground
from engine.cli.options import (
    exit_on_problems,
    json_option,
    open_store,
    parse_value,
    project_option,
    split_assignments,
    store_option,
)

_secrets_option = click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="A secret that the environment does not give."
)
_question_argument = click.argument("question", metavar="[ID]", required=False)
_by_option = click.option("--by", metavar="NAME", help="Who answers, for the log. By default your user name.")


def _continue(
    run: str, project: str | None, store: str | None, as_json: bool, assignments: list[str], **how: Any
) -> int:
    opened, texts = open_store(store, project), split_assignments(assignments)
    how |= {"secrets": texts} if "answer" in how else {"values": TypedHere(texts)}
    foreground = Foreground(opened, as_json=as_json)
    with exit_on_problems("."):
        execution = opened.reopen(run, observer=foreground.observer, **how)
    return foreground.follow(execution)


@click.command()
@click.argument("run")
@click.option("--latest", is_flag=True, help="Use today's project files, as far as they make the same requests.")
@click.option("--force", is_flag=True, help="Resume a failed run although the handling of its failure wrote something.")
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="An input, variable or declared global, from where the run goes on. Or a secret that the environment lacks.",
)
@project_option
@store_option
@json_option
def resume(**options: Any) -> int:
    """Continue an interrupted run, or retry what ended a failed one.

    Effects that have finished are answered from the journal, and never run again.
    """
    return _continue(**options)


@click.command()
@click.argument("run")
@_question_argument
@click.option("--already-done", is_flag=True, help="The write in doubt has happened, so go on without repeating it.")
@click.option("--value", metavar="JSON", help="With --already-done: the step's value, such as the service's response.")
@_by_option
@_secrets_option
@project_option
@store_option
@json_option
def approve(already_done: bool, value: str | None, **options: Any) -> int:
    """Answer a waiting run's question with yes, and continue it.

    ID is needed if the run has several open questions.
    """
    if value is not None:
        options["value"] = parse_value(value)
    return _continue(answer="already_done" if already_done else "approved", **options)


@click.command()
@click.argument("run")
@_question_argument
@click.option("--reason", metavar="TEXT", help="Why. It goes into the log and the error.")
@_by_option
@_secrets_option
@project_option
@store_option
@json_option
def reject(**options: Any) -> int:
    """Answer a waiting run's question with no, and continue it.

    The step that asked fails. ID is needed if the run has several open questions.
    """
    return _continue(answer="rejected", **options)


@click.command()
@click.argument("run")
@project_option
@store_option
@json_option
def cancel(run: str, project: str | None, store: str | None, as_json: bool) -> int:
    """End a running, waiting or interrupted run for good.

    As for any cancelled run, the exit code is 1.
    """
    opened = open_store(store, project)
    cancelled = opened.cancel(run)
    if cancelled.status != "running":
        return Foreground(opened, as_json=as_json).report(cancelled, None)
    notice(f"The run {cancelled.id} is in the middle of a step, and will stop after it.")
    if as_json:
        print_json(cancelled.to_dict())
    return 0
