"""Loads a stored run again: its project from the snapshot or from today's files, and its secrets from today."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from engine.data import Value, as_text
from engine.errors import ProjectError, StoreError, UsageError
from engine.project.definition import Definition
from engine.project.files import MAIN_FILE, ProjectFiles
from engine.project.loader import load_definition, read_definition
from engine.project.models import FORMAT
from engine.project.variables import Unset, read_environment
from engine.runtime.start import Start, find_operation, secrets_of
from engine.store.codec import decode, encode
from engine.store.database import Database
from engine.store.records import RunRecord
from engine.store.runs import Snapshot, read_start
from engine.store.secrets import Secrets


def snapshot_of(definition: Definition, secrets: Secrets) -> Snapshot:
    return Snapshot.of(encode(definition.files.texts, secrets))


def reload(
    database: Database, run: RunRecord, *, latest: bool, given: Mapping[str, Value]
) -> tuple[Definition, Start, Secrets, Snapshot | None]:
    """The last is the new snapshot, if the project's files are to be replaced. `given` are values for secrets."""
    stored, snapshot = read_start(database, run)
    masked = Start(**decode(stored))
    if masked.format > FORMAT:
        raise StoreError(f"the run {run.id} has the project format {masked.format}; upgrade Studiolo to continue it")
    values = _secret_values(masked, run, given)
    folder = Path(masked.folder)
    if latest:
        definition = load_definition(ProjectFiles.find(folder / masked.main))
        find_operation(definition, masked.operation)
    else:
        texts = decode(snapshot.files, Secrets(values))
        files = ProjectFiles(folder, masked.main, whole_folder=masked.main == MAIN_FILE, snapshot=texts)
        definition = load_definition(files)
    secrets = Secrets(secrets_of(definition, {}).values | values)
    start = Start(**decode(stored, secrets))
    return definition, start, secrets, snapshot_of(definition, secrets) if latest else None


def _secret_values(start: Start, run: RunRecord, given: Mapping[str, Value]) -> dict[str, str]:
    names = {name.lower(): name for name in start.secrets}
    for name in given:
        if name.lower() not in names:
            raise UsageError(f'"{name}" is not a secret of the run {run.id}; a run keeps its other values as they were')
    values = {names[name.lower()]: as_text(value) for name, value in given.items()}
    environment = read_environment(Path(start.folder))
    for name, source in start.secrets.items():
        if name not in values:
            value = environment.get(source["env"] or "", "").strip("\r\n") or _value_today(start, name)
            if value is None and source["env"] not in environment:
                where = f"set the environment variable {source['env']}, or " if source["env"] else ""
                raise UsageError(f'the run {run.id} needs the secret "{name}"; {where}give it with --set {name}=...')
            values[name] = value or ""
    return values


def _value_today(start: Start, name: str) -> str | None:
    """A secret from a file or a default is in no snapshot, so only today's project has it."""
    try:
        value = read_definition(ProjectFiles.find(Path(start.folder, start.main))).values.get(name)
    except (ProjectError, UsageError):
        return None
    return None if value is None or isinstance(value, Unset) else as_text(value)
