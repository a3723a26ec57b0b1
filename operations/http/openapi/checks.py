"""What `check` finds in the values that a project writes for an operation of an API."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from engine import StepCheck, did_you_mean, is_number, nearest, to_value
from operations.http.openapi.calls import Endpoint, Supplied
from operations.http.openapi.schemas import Json

_MARKUP = re.compile(r"\{[{%#]")


def is_literal(written: Any) -> bool:
    if isinstance(written, dict):
        return all(map(is_literal, [*written, *written.values()]))
    if isinstance(written, list):
        return all(map(is_literal, written))
    return not (isinstance(written, str) and _MARKUP.search(written))


def check_call(endpoint: Endpoint, written: Any, supplied: Supplied, check: StepCheck, at: Any) -> None:
    """`written` is the step's `with`. What templates give is checked when the step runs."""
    if not isinstance(written, dict) or not is_literal(list(written)):
        return
    meant = set(written)
    for name in written:
        if name not in endpoint.names:
            check.error(endpoint.unknown(name), name)
            meant.add(nearest(name, endpoint.names))
    if missing := [name for name in endpoint.required(supplied) if name not in meant or written.get(name, "") is None]:
        names = ", ".join(f'"{name}"' for name in missing)
        check.error(f'"{endpoint.name}" needs {names}; add {"it" if len(missing) == 1 else "them"} under "with"', at)
    check_values(endpoint, written, check)


def check_values(endpoint: Endpoint, written: Mapping[str, Any], check: StepCheck) -> None:
    for name, value in written.items():
        if name in endpoint.names and value is not None:
            _check_value(endpoint, endpoint.schema["properties"][name], value, str(name), name, check)


def _check_value(endpoint: Endpoint, schema: Json, value: Any, path: str, at: Any, check: StepCheck) -> None:
    schema = endpoint.resolved(schema)
    members = schema.get("properties", {}) if isinstance(value, dict) and is_literal(list(value)) else {}
    if members:
        # Each member is checked at its own line, and only the names are checked here.
        for name, member in value.items():
            if name in members:
                _check_value(endpoint, members[name], member, f"{path}.{name}", name, check)
            elif "additionalProperties" not in schema and (meant := nearest(name, members.keys() - value.keys())):
                check.warn(f'{path} has no member "{name}" in the document' + did_you_mean(name, meant), name)
        names = {"required": schema.get("required", []), "properties": {name: {} for name in members}}
        schema = names | {"additionalProperties": schema.get("additionalProperties") is not False}
        value = dict.fromkeys(value)
    elif isinstance(value, list) and "items" in schema and not is_literal(value):
        for index, item in enumerate(value):
            _check_value(endpoint, schema["items"], item, f"{path}[{index}]", at, check)
    if is_literal(value):
        validator = endpoint.validator(schema)
        for fault in validator.faults(to_value(value), path):
            quotes = "; put it in quotes" if is_number(to_value(value)) and not validator.faults(str(value)) else ""
            check.error(f'"{endpoint.name}" does not take this value: {fault}{quotes}', at)
