"""The command `test`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from engine.cli.display.output import (
    FAILED,
    complain,
    count,
    dim,
    duration,
    folder_of,
    harmless,
    path_from_here,
    print_json,
    print_outcome,
    say,
)
from engine.cli.options import exit_on_problems, json_option, project_or_here, store_option
from engine.errors import writing
from engine.testing import Verdict, record_test, run_tests

_MARKS = {"- ": "red", "+ ": "green"}


@click.command()
@project_or_here
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--from", "run", metavar="RUN", help="Write a test from this run instead. A NAME names its file.")
@click.option("--prompts", is_flag=True, help="With --from: let the test compare the wording of prompts too.")
@click.option("--update", is_flag=True, help="Rewrite wrong expectations with the actual values, and show the changes.")
@click.option("--junit", metavar="FILE", type=click.Path(path_type=Path), help="Also write the results as JUnit XML.")
@store_option
@json_option
def test(
    path: str,
    names: tuple[str, ...],
    run: str | None,
    prompts: bool,
    update: bool,
    junit: Path | None,
    store: str | None,
    as_json: bool,
) -> int:
    """Run the tests in a project's tests/ folder, with no network, secret or side effect."""
    if run is not None and (junit or len(names) > 1):
        raise click.UsageError("--from writes one test and runs none, so it takes at most one NAME and no --junit")
    if run is not None and update:
        raise click.UsageError("--from writes a new test and --update changes those that exist; choose one")
    if run is None and prompts:
        raise click.UsageError('--prompts goes with --from; in a test file, write "prompts: true"')
    folder = folder_of(path)
    with exit_on_problems(path):
        if run is not None:
            file, notes = record_test(path, run, store, name=names[0] if names else None, prompts=prompts)
            for note in notes:
                complain(note, severity="warning")
            shown = path_from_here(file.parent, file.name)
            print_outcome(as_json, {"file": shown, "notes": notes}, shown)
            return 0
        verdicts = run_tests(path, names, report=None if as_json else partial(_show_verdict, folder), update=update)
    failed = sum(not verdict.passed for verdict in verdicts)
    total = count(len(verdicts), "test")
    if as_json:
        print_json({"passed": len(verdicts) - failed, "failed": failed, "tests": list(map(_describe, verdicts))})
    else:
        updated = sum(bool(verdict.changes) for verdict in verdicts)
        ending = f" {updated:,} {'was' if updated == 1 else 'were'} updated." if updated else ""
        say((f"{failed:,} of {total} failed." if failed else f"{total} passed.") + ending)
        if update and failed:
            say("--update changes no status, answer or partial expectation, so those tests are as they were.")
    if junit:
        write_junit(junit, folder.resolve().name, verdicts)
    return FAILED if failed else 0


def _show_verdict(folder: Path, verdict: Verdict) -> None:
    word = click.style("pass", fg="green") if verdict.passed else click.style("FAIL", fg="red", bold=True)
    word = click.style("updated", fg="yellow") if verdict.changes else word
    say(f"{word}  {harmless(verdict.name)}  {dim(duration(verdict.seconds * 1000))}")
    for line in verdict.changes:
        say("  " + click.style(harmless(line), fg=_MARKS.get(line[:2])))
    for position, message, details in verdict.failures:
        say(harmless(f"  {position._replace(file=path_from_here(folder, position.file))}: {message}"))
        for line in details:
            # Only a dash near the margin marks a difference. A deeper one starts an item of suggested YAML.
            say("    " + click.style(harmless(line), fg=_MARKS.get(line.removeprefix("  ")[:2])))
    if verdict.failures or verdict.changes:
        say()


def _describe(verdict: Verdict) -> dict[str, Any]:
    failures = [{**at._asdict(), "message": message, "details": details} for at, message, details in verdict.failures]
    named: dict[str, Any] = {"name": verdict.name, "file": verdict.file, "passed": verdict.passed}
    named |= {"changes": verdict.changes} if verdict.changes else {}
    return named | {"duration_ms": round(verdict.seconds * 1000, 1), "failures": failures}


def write_junit(file: Path, project: str, verdicts: list[Verdict]) -> None:
    from engine.testing.junit import junit_report

    with writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(junit_report(project, verdicts), "utf-8")
