"""The command `eval`."""

from pathlib import Path

import click

from engine.cli.display.output import (
    FAILED,
    USAGE,
    complain,
    harmless,
    notice,
    print_json,
    print_problems,
    print_result,
)
from engine.cli.options import json_option
from engine.errors import StepError, UsageError
from engine.project.source.files import read_text
from engine.script import compile_script
from engine.script.standalone import StandaloneHost, locate_in


@click.command("eval", context_settings={"ignore_unknown_options": True})
@click.argument("script")
@json_option
def evaluate(script: str, as_json: bool) -> int:
    """Run a Jitterbit Script on its own and print its value.

    SCRIPT is the text, or - to read it from stdin.
    """
    try:
        text = read_text(Path("/dev/stdin")) if script == "-" else script
    except ValueError as error:
        raise UsageError(f"the script {error}") from None
    compiled = compile_script(text, lambda offset: locate_in(text, offset), value_used=True)
    if errors := [problem for problem in compiled.problems if problem.severity == "error"]:
        print_problems(errors, ".")
        return USAGE
    host = StandaloneHost(lambda line: notice(harmless(line)))
    try:
        result = compiled.run(host)
    except StepError as error:
        complain(error.message, str(error.position or ""))
        return FAILED
    if as_json:
        print_json({"result": result, "globals": {name: host.globals.get(name) for name in host.globals.names()}})
    else:
        print_result(result)
    return 0
