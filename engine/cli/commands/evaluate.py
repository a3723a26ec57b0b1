"""The command `eval`."""

import click

from engine.api.command_input import read_piped_script
from engine.api.scripts import run_script
from engine.cli.display.output import FAILED, complain, harmless, notice, print_json, print_result
from engine.cli.options import exit_on_problems, json_option
from engine.errors import StepError


@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("script")
@json_option
def evaluate(script: str, as_json: bool) -> int:
    """Run a Jitterbit Script on its own and print its value.

    SCRIPT is the text, or - to read it from stdin.
    """
    text = read_piped_script() if script == "-" else script
    try:
        with exit_on_problems("."):
            result, variables = run_script(text, lambda line: notice(harmless(line)))
    except StepError as error:
        complain(error.message, str(error.position or ""))
        return FAILED
    if as_json:
        print_json({"result": result, "globals": variables})
    else:
        print_result(result)
    return 0
