"""Makes the reference pages from the models and commands themselves."""

import inspect
import json

import click

from engine.cli import studiolo
from engine.project.loading.kinds import STEPS, load_kind
from engine.project.schema import project_schema

NOTE = "<!-- Generated: UPDATE_DOCS=1 uv run pytest tests/docs -->"
_TYPES = {"string": "text", "integer": "whole number", "array": "list", "object": "mapping"}
_EXIT_CODES = """\
`PROJECT` is a folder or a file. `RUN` is an id, a unique prefix or `last`. Results go to stdout, as text or as JSON,
and progress and problems to stderr. `NO_COLOR` turns colours off.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | The run or a test failed, or the run was cancelled |
| 2 | Bad usage, bad inputs or an invalid project. Nothing ran |
| 3 | The run is waiting: for an answer, a time, an event or its turn |
| 130 | Interrupted |"""


def pages():
    schema = project_schema()
    return {
        "docs/reference/project.md": _page("Project files", _project(schema)),
        "docs/reference/steps.md": _page("Steps", _steps(schema)),
        "docs/reference/connections.md": _page("Connections", _connections(schema)),
        "docs/reference/commands.md": _page("Commands", [_EXIT_CODES, *_commands(studiolo, "studiolo")]),
        "projects/project.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n",
    }


def _page(title, blocks):
    return "\n\n".join([f"# {title}", NOTE, *filter(None, blocks)]) + "\n"


def _project(schema):
    yield _table(schema, schema, nested=False)
    for title, name in (("Variables", "Variable"), ("Operations", "Operation"), ("Limits", "Limits")):
        yield f"## {title}"
        yield _table(schema["$defs"][name], schema)


def _steps(schema):
    step = schema["$defs"]["step"]
    kinds = [choice["required"][0] for choice in step["oneOf"]]
    yield " · ".join(f"[`{kind}`](#{kind})" for kind in kinds)
    yield "A step has one of these kinds as a key, and any of these options beside it:"
    yield _table({"properties": {key: part for key, part in step["properties"].items() if key not in kinds}}, schema)
    for kind in kinds:
        loaded = load_kind(STEPS, kind)
        yield f"## {kind}"
        yield step["properties"][kind]["description"] + ("" if loaded.brings_data else " `Source` stays as it is.")
        if shorthand := getattr(loaded.settings, "shorthand", None):
            yield f"A lone value is its `{shorthand}`."
        yield _table(step["properties"][kind], schema)


def _connections(schema):
    tables = {}
    for connection in schema["$defs"]["connection"]["anyOf"]:
        settings = {key: part for key, part in connection["properties"].items() if key != "type"}
        table = _table(
            connection | {"properties": settings}, schema, skip="auth" if connection["title"] != "http" else ""
        )
        first = tables.setdefault(table, connection["title"])
        yield f"## {connection['title']}"
        yield connection["description"]
        yield table if first == connection["title"] else f"It has the settings of [`{first}`](#{first})."


def _choices(part, schema):
    if "$ref" in part and not part["$ref"].endswith(("/step", "/connection")):
        return _choices(schema["$defs"][part["$ref"].rpartition("/")[2]], schema)
    if "anyOf" in part:
        return [choice for option in part["anyOf"] for choice in _choices(option, schema)]
    return [part]


def _rows(part, schema, prefix, nested, skip):
    for choice in _choices(part, schema):
        choice = next(iter(_choices(choice["items"], schema))) if isinstance(choice.get("items"), dict) else choice
        for key, field in choice.get("properties", {}).items():
            if "description" not in field or not isinstance(field["description"], str):
                continue
            default = "required" if key in choice.get("required", ()) else _default(field)
            yield f"| `{prefix}{key}` | {_type(field, schema)} | {default} | {_cell(field['description'])} |"
            if nested and key != skip:
                yield from _rows(field, schema, f"{prefix}{key}.", nested, skip)


def _table(part, schema, nested=True, skip=""):
    rows = list(dict.fromkeys(_rows(part, schema, "", nested, skip)))
    return "\n".join(["| Key | Value | Default | Meaning |", "|---|---|---|---|", *rows]) if rows else ""


def _cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def _default(field):
    default = field.get("default")
    return (
        ""
        if default is None or default == "" or isinstance(default, dict | list)
        else f"`{json.dumps(default)}`".replace('"', "")
    )


def _type(field, schema):
    words = []
    for choice in _choices(field, schema):
        kind = choice.get("type", "any")
        if "enum" in choice or "const" in choice:
            words += [f"`{value}`" for value in choice.get("enum", [choice.get("const")])]
        elif choice.get("items") == {"$ref": "#/$defs/step"}:
            words.append("steps")
        elif choice.get("pattern") != r"\{[{%]" and kind != "null":
            kind = kind[0] if isinstance(kind, list) else kind
            words.append(_TYPES.get(kind, kind))
    return ", ".join(dict.fromkeys(words))


def _commands(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        context = click.Context(command, info_name=f"{path} {name}")
        yield f"## {path.removeprefix('studiolo')} {name}".replace("  ", " ")
        # Only newer versions of click show that a group also runs without a command.
        usage = " ".join([path, name, *command.collect_usage_pieces(context)])
        yield f"`{usage.replace(' COMMAND ', ' [COMMAND] ')}`"
        yield inspect.cleandoc(command.help).replace("\b\n", "")
        records = [option.get_help_record(context) for option in command.params if isinstance(option, click.Option)]
        rows = [f"| `{_cell(flag)}` | {_cell(text)} |" for flag, text in filter(None, records)]
        yield "\n".join(["| Option | Meaning |", "|---|---|", *rows]) if rows else ""
        if isinstance(command, click.Group):
            yield from _commands(command, f"{path} {name}")
