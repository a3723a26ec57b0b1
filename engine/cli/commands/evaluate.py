"""The command `eval`."""

import os

import click

from engine.api.command_input import read_piped_script, read_values
from engine.api.scripts import run_script
from engine.cli.display.output import FAILED, complain, harmless, notice, print_json, print_result
from engine.cli.options import exit_on_problems, input_option, json_option, set_option, split_assignments
from engine.data.values import json_or_text
from engine.errors import StepError


@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("script")
@set_option("A global, or Source: JSON, or text.")
@input_option
@json_option
def evaluate(script: str, assignments: list[str], input_file: str | None, as_json: bool) -> int:
    """Run a Jitterbit Script on its own and print its value.

    SCRIPT is the text, or - to read it from stdin.
    """
    if script == input_file == "-":
        raise click.UsageError("stdin can give the script or the values, not both")
    if os.path.isfile(os.path.join(script, "project.yaml")):  # noqa: PTH113, PTH118  A script may be no valid path.
        raise click.UsageError(f"`eval` runs a script; for this project's evaluations, write: studiolo evals {script}")
    values = read_values(input_file) if input_file else {}
    values |= {name: json_or_text(text) for name, text in split_assignments(assignments).items()}
    text = read_piped_script() if script == "-" else script
    try:
        with exit_on_problems("."):
            result, variables = run_script(text, lambda line: notice(harmless(line)), values)
    except StepError as error:
        complain(error.message, str(error.position or ""))
        return FAILED
    if as_json:
        print_json({"result": result, "globals": variables})
    else:
        print_result(result)
    return 0
