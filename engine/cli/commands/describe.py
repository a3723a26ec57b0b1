"""The command `describe`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from engine.cli.display.output import dim, harmless, path_from_here, print_json, say, shortened
from engine.cli.options import json_option, load_project, project_or_here
from engine.data.values import as_text, to_json

_LISTS = ("called_by", "calls", "tools", "connections", "reads", "sets")
_LABEL_WIDTH = max(map(len, _LISTS))
_DEFAULT_CHARS = 40


@click.command()
@project_or_here
@click.argument("operation", required=False)
@json_option
def describe(path: str, operation: str | None, as_json: bool) -> None:
    """Show each operation's inputs, triggers, callers and tools, and the globals that it reads and sets."""
    project = load_project(path)
    described = project.describe(operation)
    if as_json:
        print_json(described)
    else:
        say("\n\n".join("\n".join(_lines(one, project.folder)) for one in described["operations"]))


def _lines(operation: dict[str, Any], folder: Path) -> Iterator[str]:
    place = f"{path_from_here(folder, operation['file'])}:{operation['line']}"
    yield f"{click.style(harmless(operation['name']), bold=True)}  {dim(harmless(place))}"
    if operation["description"]:
        yield f"  {harmless(' '.join(operation['description'].split()))}"
    rows = {
        "inputs": [_input(name, schema) for name, schema in operation["inputs"].items()],
        "triggers": [trigger["text"] for trigger in operation["triggers"]],
    } | {key: [", ".join(operation[key])] for key in _LISTS if operation[key]}
    for label, texts in rows.items():
        for index, text in enumerate(texts):
            yield f"  {dim(('' if index else label.replace('_', ' ')).ljust(_LABEL_WIDTH))}  {harmless(text)}"


def _input(name: str, schema: dict[str, Any]) -> str:
    kinds = schema.get("type", "any")
    notes = [kinds if isinstance(kinds, str) else " or ".join(kinds)]
    if "default" in schema:
        notes.append(f"default {shortened(to_json(schema['default']), _DEFAULT_CHARS)}")
    elif not schema["required"]:
        notes.append("optional")
    meaning = " ".join(as_text(schema.get("description")).split())
    return f"{name} ({', '.join(notes)}){': ' if meaning else ''}{meaning}"
