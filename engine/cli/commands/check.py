"""The commands that look at project files without running them: `check`, `graph` and `schema`."""

from datetime import UTC, datetime
from itertools import islice

import click

from engine.api.checking import editor_schema, examine_project
from engine.cli.display.output import USAGE, count, harmless, print_json, print_problems, say
from engine.cli.options import json_option, load_project, project_or_here

_TIMES_SHOWN = 3


@click.command()
@project_or_here
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def check(path: str, strict: bool, as_json: bool) -> int:
    """Report all errors and warnings of a project and the next times of its schedules, and run nothing."""
    problems, schedules, _ = examine_project(path)
    errors = sum(problem.severity == "error" for problem in problems)
    coming = {name: list(islice(one.due_times(datetime.now(UTC)), _TIMES_SHOWN)) for name, one in schedules.items()}
    if as_json:
        described = [{"severity": severity, **at._asdict(), "message": message} for severity, at, message in problems]
        times = [{"operation": name, "next": due} for name, due in coming.items()]
        print_json({"problems": described} | ({"schedules": times} if times else {}))
    else:
        print_problems(problems, path)
        for name, due in coming.items():
            listed = ", ".join(f"{time:%a %Y-%m-%d %H:%M}" for time in due)
            say(f'"{harmless(name)}" is next due {listed} ({schedules[name].timezone}).')
        say(f"{count(errors, 'error')}, {count(len(problems) - errors, 'warning')}." if problems else "No problems.")
    return USAGE if errors or (strict and problems) else 0


@click.command()
@project_or_here
@click.option("--format", "language", type=click.Choice(["mermaid", "dot"]), default="mermaid", help="How to draw it.")
@json_option
def graph(path: str, language: str, as_json: bool) -> None:
    """Draw which operations and scripts lead to which."""
    from engine.cli.display.drawing import draw_dot, draw_mermaid

    described = load_project(path).graph()
    if as_json:
        print_json(described)
    else:
        print(draw_dot(described) if language == "dot" else draw_mermaid(described))


@click.command()
@click.option("--operations", is_flag=True, help="The schema of the files in operations/ instead.")
def schema(operations: bool) -> None:
    """Print the JSON Schema of project files, for completion in editors."""
    print_json(editor_schema(operations_only=operations))
