"""Files that come to a run from its caller, and those that a reader takes out of one."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.data.stored import File, plain_name, replace_stored
from engine.data.values import Value
from engine.errors import StepError
from engine.project.model.definition import Definition
from engine.project.model.inputs import types_of
from engine.runtime.runs.credentials import secrets_of
from engine.store.blobs.sources import blobs_in, source_in

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from engine.store.blobs.writing import Blobs
    from engine.store.database import Database


class Intake:
    """Takes files into the store for a run that is about to start. It opens the store only if there is one."""

    def __init__(self, database: Callable[[], Database], definition: Definition, given: Mapping[str, object]) -> None:
        """`given` are the run's values, among which may be secrets."""
        self._database, self._definition, self._given = database, definition, given

    @cached_property
    def _blobs(self) -> Blobs:
        definition = self._definition
        names = {name.lower(): name for name in definition.variables}
        texts = {names[k.lower()]: v for k, v in self._given.items() if k.lower() in names and isinstance(v, str)}
        return blobs_in(self._database(), secrets_of(definition, texts), definition.limits)

    def file(self, name: str, chunks: Iterable[bytes], type: str | None) -> File:
        return self._blobs.file(name, chunks, type)

    def file_from(self, given: object) -> File:
        """Raises ValueError."""
        try:
            return self._blobs.file_from(given)
        except StepError as too_large:
            raise ValueError(too_large.message) from None

    def adopted(self, value: Value) -> Value:
        """Files and long lists from the results of other runs may be in another store."""
        return replace_stored(value, lambda stored: self._blobs.adopted(stored))


def with_paths(definition: Definition, operation: str, values: Mapping[str, Value]) -> dict[str, Value]:
    """For what was typed on this machine: text where an input takes a file is its path."""
    return replace_file_inputs(definition, operation, values, lambda one: Path(one) if isinstance(one, str) else one)


def replace_file_inputs(
    definition: Definition, operation: str, values: Mapping[str, Value], replace: Callable[[Value], Value]
) -> dict[str, Value]:
    """Applies `replace` to each part of the values that is declared as a file."""

    def walk(schema: Any, value: Value) -> Value:
        if not isinstance(schema, dict):
            return value
        kinds = types_of(schema)
        if "file" in kinds and not isinstance(value, list):
            return value if "string" in kinds and isinstance(value, str) else replace(value)
        if isinstance(value, dict) and "properties" in schema:
            return {key: walk(schema["properties"].get(key), member) for key, member in value.items()}
        if "array" in kinds and value is not None:
            return [walk(schema.get("items"), item) for item in (value if isinstance(value, list) else [value])]
        return value

    inputs = definition.operations[operation].inputs
    schemas = {name.lower(): declared.schema for name, declared in inputs.items() if declared.takes_files}
    return {name: walk(schemas.get(name.lower()), value) for name, value in values.items()}


def stored_file(database: Database, name: str, type: str, sha256: str, *, run: int | None, project: str) -> File | None:
    """A file of the run, with its secrets masked. Without a run: one of the project's, or one that waits for a run."""
    from engine.store.tables.blobs import find_file

    found = find_file(database, sha256, run, project)
    return File(plain_name(name), type, found[1], sha256, found[0], source_in(database)) if found else None
