"""Loads a stored run again: its project from the snapshot or from today's files, and its secrets from today."""

from __future__ import annotations

from collections.abc import Container, Mapping
from functools import cache
from pathlib import Path

from engine.data.values import Value, as_text, to_json
from engine.errors import Cause, ProjectError, StoreError, UsageError
from engine.project.credentials import credentials_of
from engine.project.loader import load_definition, read_definition
from engine.project.loading.context import CodeWrapper
from engine.project.model.definition import Definition
from engine.project.model.project_file import FORMAT
from engine.project.model.stand_ins import stand_in
from engine.project.model.step_names import find_step
from engine.project.model.variables import Unset, read_environ
from engine.runtime.journal.rewind import rewind, rewind_undos
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.snapshot import read_snapshot, snapshot_of
from engine.runtime.runs.start import Plan, SecretSource, Start, find_operation, sources_of
from engine.store.blobs.sources import source_in
from engine.store.codec import SecretChanged, decode
from engine.store.database import Database
from engine.store.records import EffectRecord, RunRecord
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.tables.runs import Snapshot, may_have_had_secret, read_outcome, read_start


def reload(
    database: Database,
    run: RunRecord,
    *,
    latest: bool = False,
    given: Mapping[str, Value] | None = None,
    on_worker: bool = False,
    sent: Snapshot | None = None,
    to_rehearse: bool = False,
) -> Plan:
    """`given` are values for secrets. `latest` takes today's files, which a worker gets as `sent` instead.

    `to_rehearse` takes stand-ins for the secrets that only the workers have. The journal holds just their names.
    """
    stored, snapshot = read_start(database, run)
    masked, files = _masked(stored, run), (sent or snapshot).files
    values = _given_secrets(masked, run, given or {})
    definition, stand_ins = _todays_project(masked, files) if latest else None, set[str]()
    for name, value in _look_for_secrets(masked, files, but=values).items():
        if value is not None:
            values[name] = value
        elif to_rehearse:
            values[name] = stand_in(name, masked.secrets[name]["env"], decode(files).values())
            stand_ins.add(name)
        elif definition is None or name in definition.variables:
            raise _missing_secret(run, name, masked.secrets[name], on_worker)
    if definition is None:
        # Sent files may refer to written credentials that the run did not start with.
        written = secrets_of(today, {}).values if sent and (today := _read_today(masked)) else {}
        texts = read_snapshot(files, Secrets(written | values), lambda: _read_today(masked))
        definition = load_definition(masked.files(texts))
    late = _late_stand_ins(database, run, masked, definition) if to_rehearse else {}
    values |= late
    is_new, typed = latest or bool(sent), {name: masked.typed(name, text) for name, text in values.items()}
    secrets = secrets_of(definition, typed, but=_plain_credentials(masked, definition, is_new=is_new), also=values)
    try:
        start = Start(**decode(stored, secrets, source=source_in(database, secrets, definition.limits)))
    except SecretChanged as changed:
        advice = f"give the old value with --set {changed.variable}=..., or start a new run"
        raise UsageError(f"the run {run.id} cannot continue: {changed}; {advice}") from None
    if is_new or run.status == "error":
        sources = {name: one for name, one in sources_of(definition, secrets, {}).items() if name not in late}
        start = start._replace(secrets=sources | start.secrets)
    secrets.stand_ins = stand_ins | late.keys()
    new_snapshot = snapshot_of(definition, secrets) if latest else sent
    return Plan(definition, start, secrets, new_snapshot)


def reload_to_look(database: Database, run: RunRecord, real: Mapping[str, str], wrapper: CodeWrapper) -> Plan:
    """For a read-only replay. It takes nothing from this machine, and has stand-ins for all but the `real` secrets."""
    stored, snapshot = read_start(database, run)
    masked, written = _masked(stored, run), decode(snapshot.files).values()
    by_origin: dict[str, str] = {}
    # Two variables that read one environment variable had one value, and the journal names only the first.
    values = {
        name: "" if one["was_empty"] else by_origin.setdefault(one["env"] or name, stand_in(name, one["env"], written))
        for name, one in masked.secrets.items()
    } | dict(real)
    in_files = Secrets(values)
    in_files.stand_ins = values.keys() - real.keys()
    texts = read_snapshot(snapshot.files, in_files, lambda: _read_today(masked))
    definition = load_definition(masked.files(texts), {}, wrapper=wrapper)
    values |= _late_stand_ins(database, run, masked, definition)
    for name in definition.variables.keys() & in_files.stand_ins:
        if isinstance(default := definition.variables[name].default_value, dict | list):
            values[name] = to_json(default).replace(MASK, values[name])
    typed = {name: masked.typed(name, text) for name, text in values.items()}
    secrets = secrets_of(definition, typed, but=_plain_credentials(masked, definition, is_new=False), also=values)
    secrets.stand_ins = {name for name in secrets.values if owner_of(name, masked) not in real}
    return Plan(
        definition, Start(**decode(stored, secrets, source=source_in(database, secrets, definition.limits))), secrets
    )


def _late_stand_ins(database: Database, run: RunRecord, start: Start, definition: Definition) -> dict[str, str]:
    return {
        name: stand_in(name, variable.env, definition.files.texts.values())
        for name, variable in definition.variables.items()
        if variable.secret and name not in start.secrets and isinstance(unset := definition.values[name], Unset)
        if name in start.late_secrets or may_have_had_secret(database, run, unset.problem)
    }


def owner_of(secret: str, start: Start) -> str:
    """The secret itself, or the variable that it is a member of."""
    owners = (name for name in start.secrets if secret.startswith(f"{name}."))
    return secret if secret in start.secrets else next(owners, secret)


def real_secrets(database: Database, run: RunRecord, given: Mapping[str, Value]) -> dict[str, str]:
    """The run's secrets that are given, or that this machine has."""
    stored, snapshot = read_start(database, run)
    masked = _masked(stored, run)
    values = _given_secrets(masked, run, given)
    found = _look_for_secrets(masked, snapshot.files, but=values)
    return {name: value for name, value in found.items() if value is not None} | values


def _missing_secret(run: RunRecord, name: str, source: SecretSource, on_worker: bool) -> UsageError:
    variable = source["env"]
    if on_worker:
        advice = f"set {variable} for every worker" if variable else 'declare it with "env", and start a new run'
        return UsageError(f'the worker has no value for the secret "{name}"; {advice}')
    return UsageError(f'the run {run.id} needs the secret "{name}"; {how_to_give(name, source)}')


def how_to_give(name: str, source: SecretSource) -> str:
    where = f"set the environment variable {source['env']}, or " if source["env"] and not source["was_given"] else ""
    return f"{where}give it with --set {name}=..."


def _plain_credentials(start: Start, definition: Definition, *, is_new: bool) -> set[str]:
    """The credentials that the run began with as plain values. They stay plain, and are masked as tokens."""
    if is_new:
        return start.values.keys() - start.secrets.keys()
    with_values = {name for name, one in definition.variables.items() if one.has_default or one.file}
    return {*start.values, *with_values, *credentials_of(definition).literals} - start.secrets.keys()


def masked_start(database: Database, run: RunRecord) -> Start:
    return _masked(read_start(database, run)[0], run)


def todays_snapshot(start: Start, replaced: Snapshot) -> Snapshot:
    definition = _todays_project(start, replaced.files)
    return snapshot_of(definition, secrets_of(definition, {}, also=secrets_at_hand(start).values))


def secrets_at_hand(start: Start) -> Secrets:
    """As many of the run's secrets as this machine has."""
    return Secrets({name: value for name, value in _look_for_secrets(start, None).items() if value is not None})


def cannot_travel(secret: str) -> UsageError:
    return UsageError(f'a value for the secret "{secret}" cannot be sent to the workers; set it in their environment')


def rewind_failure(database: Database, run: RunRecord, effects: list[EffectRecord], force: bool) -> list[EffectRecord]:
    """Take the effects back to the failed undos, or else to the failure that ended the run. Gives the changed ones."""
    outcome = read_outcome(database, run)
    if undos := outcome.get("failed_undos"):
        return rewind_undos(effects, {key: [Cause(*one) for one in undos[key]] for key in undos}, force=force)
    return rewind(effects, [Cause(*cause) for cause in outcome.get("causes") or ()], force=force)


def has_failed_undos(database: Database, run: RunRecord) -> bool:
    return bool(read_outcome(database, run).get("failed_undos"))


def _masked(stored: bytes, run: RunRecord) -> Start:
    start = Start(**decode(stored))
    if start.format > FORMAT:
        raise StoreError(f"the run {run.id} has the project format {start.format}; upgrade Studiolo to continue it")
    return start


def _todays_project(start: Start, replaced: bytes) -> Definition:
    stored = start.files(decode(replaced))
    definition = load_definition(start.todays_files(), stored=stored)
    find_operation(definition, start.operation)
    if start.step is not None:
        find_step(definition, start.operation, start.step)
    return definition


def _given_secrets(start: Start, run: RunRecord, given: Mapping[str, Value]) -> dict[str, str]:
    names = {name.lower(): name for name in start.secrets}
    for name in given:
        if name.lower() not in names:
            raise UsageError(f'"{name}" is not a secret of the run {run.id}; a run keeps its other values as they were')
    return {names[name.lower()]: as_text(value) for name, value in given.items()}


def _look_for_secrets(start: Start, files: bytes | None, but: Container[str] = ()) -> dict[str, str | None]:
    """The values that this machine has for the run's secrets, with None for each that it lacks."""
    environ, values = read_environ(start.files({})), dict[str, str | None]()
    today = cache(lambda: _read_today(start, files))
    for name, source in start.secrets.items():
        if name in but:
            continue
        if source["was_given"]:
            # The project's own value must not replace one that was given: it may be for another account.
            values[name] = "" if source["was_empty"] else None
        else:
            value: str | None = environ.get(source["env"] or "", "").strip("\r\n")
            # Nor may a default replace a value from the environment.
            if not value and not source.get("overrides_default") and (definition := today()):
                value = _value_in(definition, name)
            values[name] = value or ("" if source["was_empty"] else None)
    return values


def _read_today(start: Start, files: bytes | None = None) -> Definition | None:
    """A secret that the project itself gives is in no snapshot, so only today's project has it.

    Without that project, the snapshot still names a secret's file, and one of format 1 holds a short default.
    """
    try:
        if not files or Path(start.folder, start.main).exists():
            return read_definition(start.todays_files())
        return read_definition(start.files({name: text for name, text in decode(files).items() if text != MASK}))
    except (ProjectError, UsageError):
        return None


def _value_in(definition: Definition, name: str) -> str | None:
    literal = credentials_of(definition).literals.get(name)
    value = literal.text if literal else definition.values.get(name)
    return None if value is None or isinstance(value, Unset) or MASK in as_text(value) else as_text(value)
