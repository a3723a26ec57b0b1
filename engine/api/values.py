"""Sorts the values that a fork or a resume is given into secrets, which are never stored, and plain ones."""

from __future__ import annotations

from collections.abc import Mapping

from engine.data.values import Value
from engine.store.database import Database
from engine.store.records import RunRecord


class Typed(dict[str, Value]):
    """Values as a person has typed them. Each text is converted to the type that the run's project declares."""


class TypedHere(Typed):
    """Typed on this machine, so that text for a file is its path."""


def sort_values(
    database: Database, run: RunRecord, values: Mapping[str, object], *, latest: bool
) -> tuple[dict[str, Value], dict[str, Value]]:
    """The values for the run's secrets, and the others, checked. Raises UsageError."""
    from engine.api.files import Intake, with_paths
    from engine.project.loader import load_definition
    from engine.runtime.runs.amending import checked_values
    from engine.runtime.runs.reload import masked_start
    from engine.runtime.runs.start import find_operation, from_text
    from engine.store.codec import decode
    from engine.store.tables.runs import read_start

    start = masked_start(database, run)
    names = {name.lower() for name in start.secrets}
    secrets = {name: value for name, value in values.items() if name.lower() in names}
    plain = {name: value for name, value in values.items() if name not in secrets}
    if not plain:
        return secrets, {}
    stored = start.files(decode(read_start(database, run)[1].files))
    files = start.todays_files() if latest else stored
    definition = load_definition(files, stored=stored)
    operation = find_operation(definition, start.operation)
    if isinstance(values, Typed):
        plain |= from_text(definition, operation, {name: one for name, one in plain.items() if isinstance(one, str)})
    if isinstance(values, TypedHere):
        plain = with_paths(definition, operation, plain)
    intake = Intake(lambda: database, definition, values)
    return secrets, intake.adopted(checked_values(definition, operation, plain, intake.file_from))
