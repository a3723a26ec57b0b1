"""The commands that act on a run that has begun: `resume`, `approve`, `reject` and `cancel`."""

from typing import Any

import click

from engine import InputError, Run, UsageError
from engine.api.continuing import begin_cancel
from engine.api.values import Typed, TypedHere
from engine.cli.display.output import keep_stdout_for_results, notice, print_json
from engine.cli.foreground import Foreground, report_woken
from engine.cli.options import (
    exit_on_problems,
    json_option,
    open_store,
    parse_value,
    project_option,
    set_option,
    split_assignments,
    store_option,
)

_secrets_option = set_option("A secret that the environment does not give.")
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
@click.argument("run", required=False)
@click.option("--due", is_flag=True, help="In place of RUN: every run whose wait is over or whose process has died.")
@click.option("--latest", is_flag=True, help="Use today's project files, as far as they make the same requests.")
@click.option("--force", is_flag=True, help="Resume a failed run although the handling of its failure wrote something.")
@set_option(
    "An input, variable or declared global, from where the run goes on. Or a secret that the environment lacks."
)
@project_option
@store_option
@json_option
def resume(due: bool, **options: Any) -> int:
    """Continue an interrupted or waiting run, or retry what ended a failed one.

    Effects that have finished are answered from the journal, and never run again.
    """
    if not due and options["run"] is None:
        raise click.UsageError("name a RUN, or give --due for all runs that are due")
    if not due:
        return _continue(**options)
    if any(options[name] for name in ("run", "latest", "force", "assignments")):
        raise click.UsageError("--due continues runs as they are, so it takes no RUN, --latest, --force or --set")
    keep_stdout_for_results()
    woken = open_store(options["store"]).resume_due(project=options["project"])
    return report_woken(woken, as_json=options["as_json"])


@click.command()
@click.argument("run")
@_question_argument
@click.option(
    "--with", "given", multiple=True, metavar="NAME=VALUE", help="A value that it asks for, or lets you change."
)
@click.option("--already-done", is_flag=True, help="The write in doubt has happened, so go on without repeating it.")
@click.option("--value", metavar="JSON", help="With --already-done: the step's value, such as the service's response.")
@_by_option
@_secrets_option
@project_option
@store_option
@json_option
def approve(given: list[str], already_done: bool, value: str | None, **options: Any) -> int:
    """Answer a waiting run's question with yes, and continue it.

    ID is needed if the run has several open questions.
    """
    if value is not None:
        options["value"] = parse_value(value)
    options["inputs"] = Typed(split_assignments(given, "--with"))
    try:
        return _continue(answer="already_done" if already_done else "approved", **options)
    except InputError as error:
        raise UsageError(f"{error}. Give values with --with name=value") from None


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
@click.option("--no-undo", is_flag=True, help='Do not run the "undo" of its steps.')
@_secrets_option
@project_option
@store_option
@json_option
def cancel(
    run: str, no_undo: bool, assignments: list[str], project: str | None, store: str | None, as_json: bool
) -> int:
    """End a running, waiting or interrupted run for good, and undo its steps.

    As for any cancelled run, the exit code is 1.
    """
    opened, secrets = open_store(store, project), split_assignments(assignments)
    foreground = Foreground(opened, as_json=as_json)
    with exit_on_problems("."):
        cancelled = begin_cancel(opened, run, undo=not no_undo, by=None, secrets=secrets, observer=foreground.observer)
    if not isinstance(cancelled, Run):
        return foreground.follow(cancelled)
    if cancelled.status != "running":
        return foreground.report(cancelled, None)
    notice(f"The run {cancelled.id} is in the middle of a step, and will stop after it.")
    if as_json:
        print_json(cancelled.to_dict())
    return 0
