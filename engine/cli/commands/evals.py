"""The command `evals`."""

import os
import sys
from collections.abc import Iterator
from itertools import groupby, product
from pathlib import Path

import click

from engine.cli.commands.test import write_junit
from engine.cli.display.output import (
    FAILED,
    INTERRUPTED,
    count,
    dim,
    dollars,
    duration,
    folder_of,
    harmless,
    path_from_here,
    print_json,
    print_outcome,
    say,
    table,
)
from engine.cli.options import (
    exit_on_problems,
    json_option,
    open_store,
    project_or_here,
    set_option,
    split_assignments,
    store_option,
)
from engine.data.values import Json
from engine.errors import Position
from engine.testing import Verdict
from engine.testing.answer_sheet import Finding
from engine.testing.evals.recording import record_case
from engine.testing.evals.runner import DEFAULT_WORKERS, run_evals


@click.command()
@project_or_here
@click.argument("names", nargs=-1, metavar="[NAME]...")
@set_option()
@click.option(
    "--compare",
    multiple=True,
    metavar="NAME=A,B",
    help="Try each of these values. `model` is that of every agent, unless the project declares that name.",
)
@click.option("--workers", type=click.IntRange(1, 200), default=DEFAULT_WORKERS, metavar="N", help="Tries at once (4).")
@click.option("--from", "run", metavar="RUN", help="Add this run as a case instead, to the evaluation NAME.")
@click.option("--junit", metavar="FILE", type=click.Path(path_type=Path), help="Also write the results as JUnit XML.")
@store_option
@json_option
def evals(
    path: str,
    names: tuple[str, ...],
    assignments: list[str],
    compare: list[str],
    workers: int,
    run: str | None,
    junit: Path | None,
    store: str | None,
    as_json: bool,
) -> int:
    """Run the cases in a project's evals/ folder on its real models and documents, with no other effect."""
    if run is not None and (junit or compare or assignments or len(names) > 1):
        raise click.UsageError("--from adds one case and runs none, so it takes only a NAME")
    choices = {
        name: list(dict.fromkeys(text.split(","))) for name, text in split_assignments(compare, "--compare").items()
    }
    variants = [dict(zip(choices, texts, strict=True)) for texts in product(*choices.values())]
    folder, values = folder_of(path), split_assignments(assignments)
    with exit_on_problems(path):
        if run is not None:
            file = record_case(path, run, open_store(store), names[0] if names else None)
            shown = path_from_here(file.parent, file.name)
            print_outcome(as_json, {"file": shown}, shown)
            return 0
        try:
            report = run_evals(path, names, values=values, variants=variants, workers=workers, progress=_progress)
        except KeyboardInterrupt:
            # Tries keep nothing, so those that wait for a model need not end in good order.
            os._exit(INTERRUPTED)
    if as_json:
        print_json(report)
    for line in () if as_json else _lines(report, folder):
        say(line)
    if junit:
        write_junit(junit, folder.resolve().name, _verdicts(report))
    return 0 if report["ok"] else FAILED


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        click.echo("\r\x1b[K" + (dim(f"{done:,} of {total:,} tries") if done < total else ""), nl=False, err=True)


def _lines(report: Json, folder: Path) -> Iterator[str]:
    for file in dict.fromkeys(one["file"] for one in report["files"]):
        cases = [case for case in report["cases"] if case["file"] == file]
        order = list(dict.fromkeys(case["name"] for case in cases))
        cases.sort(key=lambda case: order.index(case["name"]))
        head = [harmless(path_from_here(folder, file)), *["variant"] * ("variant" in cases[0])]
        yield from table([list(map(dim, [*head, "passed", "tokens", "cost", "time"])), *map(_cells, cases)])
        for case in cases:
            yield from _failures(case, folder)
        yield ""
        for summary in (one for one in report["files"] if one["file"] == file):
            yield _summary(summary, [case for case in cases if case.get("variant") == summary.get("variant")])
        yield ""
    if judged := [case["judge"] for case in report["cases"] if "judge" in case]:
        yield dim(
            f"The judge's verdicts are model-labelled. It used {_tokens(judged):,} more tokens ({_cost(judged)})."
        )


def _tokens(parts: list[Json]) -> int:
    return sum(one["input_tokens"] + one["output_tokens"] for one in parts)


def _cost(parts: list[Json]) -> str:
    costs = [one["cost"] for one in parts]
    return dollars(None if None in costs else sum(costs))


def _cells(case: Json) -> list[str]:
    colour = "green" if case["passed"] == case["tries"] else "yellow" if case["passed"] else "red"
    names = [harmless(case[key]) for key in ("name", "variant") if key in case]
    passed = click.style(f"{case['passed']}/{case['tries']}", fg=colour)
    return [*names, passed, f"{_tokens([case]):,}", _cost([case]), duration(case["duration_ms"])]


def _label(case: Json) -> str:
    return str(case["name"] + (f" [{case['variant']}]" if "variant" in case else ""))


def _failures(case: Json, folder: Path) -> Iterator[str]:
    """Each reason once, with the details of its first try."""

    def reason(failure: Json) -> tuple[int, int, str]:
        return failure["line"], failure["column"], failure["message"]

    if case["failures"]:
        yield from ("", click.style(harmless(_label(case)), bold=True))
    for _, group in groupby(sorted(case["failures"], key=reason), reason):
        first, *others = group
        position = Position(path_from_here(folder, first["file"]), first["line"], first["column"])
        yield harmless(f"  {position}: {first['message']}") + dim(f"  ({len(others) + 1} tries)" * bool(others))
        yield from (f"    {harmless(line)}" for line in first["details"])


def _summary(summary: Json, cases: list[Json]) -> str:
    word = click.style("pass", fg="green") if summary["ok"] else click.style("FAIL", fg="red", bold=True)
    passed, tries = (sum(case[key] for case in cases) for key in ("passed", "tries"))
    share = f"{passed:,} of {tries:,} passed ({summary['pass_rate']:.0%}, and {summary['needed']:.0%} must)"
    parts = [
        word,
        harmless(summary.get("variant", "")),
        share,
        dim(f"{count(_tokens(cases), 'token')}, {_cost(cases)}"),
    ]
    return "  ".join(filter(None, parts))


def _verdicts(report: Json) -> list[Verdict]:
    def finding(failure: Json) -> Finding:
        position = Position(failure["file"], failure["line"], failure["column"])
        return Finding(position, f"try {failure['try']}: {failure['message']}", failure["details"])

    return [
        Verdict(_label(case), case["file"], list(map(finding, case["failures"])), case["duration_ms"] / 1000)
        for case in report["cases"]
    ]
