"""The command `inspect`."""

import re
from collections.abc import Iterator
from typing import Any

import click

from engine.api.command_input import read_piped_script
from engine.cli.display.output import FAILED, complain, dim, harmless, notice, print_json, print_result, say, table
from engine.cli.options import json_option, open_store, project_option, set_option, split_assignments, store_option
from engine.data.values import Value, to_json
from engine.errors import StepError

_SHOWN_CHARS = 200


@click.command()
@click.argument("run")
@click.argument("row", required=False)
@click.option("--eval", "script", metavar="SCRIPT", help="Print the value of a Jitterbit Script there. - reads stdin.")
@click.option("--watch", metavar="NAME", help="List each step that changed this variable, up to ROW if that is given.")
@click.option("--full", is_flag=True, help="Cut no value. --json never does.")
@set_option("A secret that the run computed with.")
@project_option
@store_option
@json_option
def inspect(
    run: str,
    row: str | None,
    script: str | None,
    watch: str | None,
    full: bool,
    assignments: tuple[str, ...],
    project: str | None,
    store: str | None,
    as_json: bool,
) -> int:
    """Show the variables of a run just before one of its steps. It sends nothing and changes nothing.

    RUN is an id, the start of one, or "last". ROW is a step's number in `studiolo logs RUN --full`. By default it is
    the step that failed or waits, or else the end.
    """
    script, secrets = read_piped_script() if script == "-" else script, split_assignments(assignments)
    # Any other text gets an error that offers the rows of the step with that name.
    number: Any = int(row) if row and re.fullmatch("[0-9]{1,18}", row) else row
    try:
        answer = open_store(store, project).inspect(run, number, script=script, watch=watch, secrets=secrets)
    except StepError as error:
        complain(error.message, str(error.position or ""))
        return FAILED
    if as_json:
        print_json(answer)
        return 0
    if script is not None:
        for message in answer["messages"]:
            notice(harmless(message))
        print_result(answer["result"])
    else:
        values = _Values(full)
        say("\n".join(_variable_lines(answer, values) if watch is None else _change_lines(answer, values)))
        if values.has_cut:
            notice(dim("\nLong values are cut. --full shows them whole, and --eval '$name' one of them."))
    for note in answer["notes"]:
        complain(note, severity="warning")
    return 0


class _Values:
    """Writes each value as one line of JSON."""

    def __init__(self, full: bool) -> None:
        self._full = full
        self.has_cut = False

    def show(self, value: Value) -> str:
        text = to_json(value)
        if len(text) > _SHOWN_CHARS and not self._full:
            self.has_cut, text = True, f"{text[:_SHOWN_CHARS]}… ({len(text):,} characters)"
        return harmless(text)

    def lines(self, values: dict[str, Value]) -> Iterator[str]:
        return table([[f"  {harmless(name)}", self.show(value)] for name, value in values.items()])


def _place(row: dict[str, Any]) -> str:
    return harmless(f"{row['file']}:{row['line']}")


def _variable_lines(answer: dict[str, Any], values: _Values) -> Iterator[str]:
    if answer["row"] is None:
        yield f"run {answer['run']}  at its end"
    else:
        step = harmless(f"{answer['operation']} › {answer['step']}")  # noqa: RUF001
        yield f"run {answer['run']}  before row {answer['row']}  {step}  {dim(_place(answer))}"
    yield ""
    named = {f"${name}": value for name, value in answer["globals"].items()}
    yield from values.lines(named | {"Source": answer["source"]})
    if answer.get("changed"):
        yield "\nThe step then changed:"
        yield from values.lines({f"${name}": value for name, value in answer["changed"].items()})


def _change_lines(answer: dict[str, Any], values: _Values) -> Iterator[str]:
    name = harmless(answer["name"])
    if "initial" in answer:
        yield f"${name} began as {values.show(answer['initial'])}"
    if not answer["changes"]:
        yield f"No step changed ${name}."
        return
    rows = [[dim(title) for title in ("ROW", "OPERATION", "STEP", "PLACE", "VALUE")]]
    for one in answer["changes"]:
        value = one["value"] if one.get("cut") else values.show(one["value"])
        rows.append([str(one["row"]), harmless(one["operation"]), harmless(one["step"]), _place(one), value])
    yield from table(rows)
