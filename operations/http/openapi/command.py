"""The command `api`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from engine import UsageError
from operations.http.openapi.calls import Endpoint
from operations.http.openapi.catalog import Catalog
from operations.http.openapi.operations import BODY, Listed, address_of
from operations.http.openapi.schemas import Json
from operations.http.openapi.source import Broken

_NOTE_CHARS = 90
_MOST_NAME_CHARS = 45
_EMPTY: dict[str, Any] = {"integer": 0, "number": 0, "boolean": False, "array": [], "object": {}}


@click.command()
@click.argument("document")
@click.argument("name", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
def api(document: str, name: str | None, as_json: bool) -> None:
    """List the operations of an OpenAPI document, or show one as a step to paste.

    NAME is an operation's id, or its method and path.
    """
    try:
        catalog = (
            Catalog(Path(), document) if not Path(document).is_absolute() else Catalog(Path(document).parent, document)
        )
        listed: list[Any] = [_with_schema(catalog, name)] if name else catalog.with_problems()
    except Broken as error:
        raise UsageError(f"{error.position}: {error}") from None
    except ValueError as error:
        raise UsageError(str(error)) from None
    if as_json:
        click.echo(json.dumps({"operations": listed}))
    elif name and "problem" in listed[0]:
        raise UsageError(f'the operation "{name}" cannot be used: {listed[0]["problem"]}')
    else:
        for line in _step(Endpoint(catalog.operation(name))) if name else _table(listed):
            # A document's text must not act on the terminal.
            click.echo("".join(char if char.isprintable() else " " for char in line).rstrip())


def _with_schema(catalog: Catalog, written: str) -> Json:
    name = catalog.find(written)
    listed = next(one for one in catalog.listed if one["name"] == name)
    try:
        return {**listed, "schema": catalog.operation(name)["schema"]}
    except ValueError as error:
        return {**listed, "problem": str(error.__context__ or error)}


def _table(listed: list[Listed]) -> Iterator[str]:
    width = min(max((len(one["name"]) for one in listed), default=0), _MOST_NAME_CHARS)
    for one in listed:
        address = "" if one["name"] == address_of(one) else address_of(one)
        note = f"cannot be used: {one['problem']}" if "problem" in one else one["summary"]
        yield "  ".join(filter(None, [one["name"].ljust(width), address, note]))
    if not listed:
        yield "The document has no operations."


def _step(endpoint: Endpoint) -> Iterator[str]:
    """Optional values are comments, so that the step sends only what it has to."""
    yield f"# {address_of(endpoint.operation)}  {endpoint.operation['summary']}"
    yield from ("- http:", "    connection: NAME", f"    operation: {_written(endpoint.name)}")
    if endpoint.names:
        yield "    with:" if endpoint.schema["required"] else "    # with:"
        yield from _members(endpoint, endpoint.schema, "      ", is_top=True)


def _members(endpoint: Endpoint, schema: Json, indent: str, *, is_top: bool) -> Iterator[str]:
    for name, written in schema["properties"].items():
        member = endpoint.resolved(written) | written
        start = indent + ("" if name in schema.get("required", ()) else "# ")
        if is_top and name == BODY and member.get("properties"):
            yield f"{start}{BODY}:{'' if member.get('required') else ' {}' * ('#' not in start)}"
            yield from _members(endpoint, member, f"{start}  ", is_top=False)
            continue
        kinds = [kind for kind in _as_list(member.get("type")) if kind != "null"]
        choices = ", ".join(map(str, member.get("enum", ())))
        note = ": ".join(
            filter(None, [choices or " or ".join(kinds), member.get("description", "").partition("\n")[0]])
        )
        example = member.get("default", member["enum"][0] if choices else _EMPTY.get("".join(kinds[:1]), "…"))
        yield (
            f"{start}{_written(name)}: {json.dumps(example, ensure_ascii=False)}"
            + f"  # {note[:_NOTE_CHARS]}" * bool(note)
        )


def _as_list(kinds: Any) -> list[str]:
    return kinds if isinstance(kinds, list) else [kinds] if kinds else []


def _written(name: str) -> str:
    is_plain = name[:1].isalpha() and all(char.isalnum() or char in "_-./" for char in name)
    return name if is_plain else json.dumps(name, ensure_ascii=False)
