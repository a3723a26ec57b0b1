"""Turns a stored run into a test file.

The run is simulated once more, with stand-ins for its secrets and its journal for a world. The file describes that
second run, so it needs no secret's value and holds none, not even inside a signature.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from engine.api.last import find_last
from engine.api.store import Store
from engine.data.values import Value, from_json, to_json
from engine.errors import ProjectError, UsageError
from engine.project.credentials import credentials_of
from engine.project.loader import load_definition
from engine.project.model.variables import Unset
from engine.project.source.files import MAIN_FILE, ProjectFiles
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.homes import home_of
from engine.runtime.runs.start import Start
from engine.store.codec import decode, listed_tokens
from engine.store.secrets.secrets import MASK, Secrets
from engine.store.tables import runs
from engine.testing.cases import Setting, read_case, unset_value, with_values
from engine.testing.differences import differences
from engine.testing.recorder import Recorder
from engine.testing.runner import FOLDER, judge, load_for_tests
from engine.testing.shapes import DEFAULT_NOW
from engine.testing.simulation import Trace, simulate
from engine.testing.stand_ins import TokenStandIns, stand_in
from engine.testing.tags import UNSET, with_tags
from engine.testing.yaml_writer import write_yaml

if TYPE_CHECKING:
    from engine.project.model.definition import Definition
    from engine.store.database import Database
    from engine.store.records import EffectRecord, RunRecord

_GLOBAL_CHARS = 200
_PASSWORD_IN_ADDRESS = re.compile(r"^([\w+.-]+://[^/:@]*:)[^/]+@")


class Recording(NamedTuple):
    """The new file, and what its owner should know about it."""

    path: Path
    notes: list[str]


class _Take(NamedTuple):
    """One simulation of a stored run."""

    setting: Setting
    variables: dict[str, Value]
    recorder: Recorder
    trace: Trace
    notes: list[str]


def record_test(
    path: str | os.PathLike[str],
    run: str,
    store: str | os.PathLike[str] | Store | None = None,
    *,
    name: str | None = None,
    prompts: bool = False,
) -> Recording:
    """Write a test from a run: an id, a unique prefix, or "last" for the project's newest. No file is overwritten."""
    if not isinstance(store, Store):
        with Store(store) as opened:
            return record_test(path, run, opened, name=name, prompts=prompts)
    files, database = ProjectFiles.find(path), store._database
    # No run starts on today's files, so their mistakes stop nothing.
    today = load_definition(files, environment={}, stored=files)
    record = _find_run(database, run, today)
    setting, variables, recorder, trace, notes = _closest_take(database, record, today.files.folder, prompts)
    if recorder.strayed:
        raise UsageError(
            f"the run {record.id} cannot become a test: with stand-ins for its secrets it goes another way, at"
            f' {recorder.strayed}. Write this test by hand, and give the secrets made-up values under "variables"'
        )
    content = _content(setting, variables, recorder, trace, prompts)
    text = f"# Recorded from the run {record.id}.\n" + "".join(
        write_yaml({key: part}, open_levels=5 if key == "answers" else 2) for key, part in content.items()
    )
    file = _write(today.files.folder / FOLDER, name, setting.start.operation, text)
    return Recording(file, notes + _fails_today(today, file, text))


def _find_run(database: Database, name: str, today: Definition) -> RunRecord:
    record = find_last(database, home_of(today), to_change=False) if name == "last" else runs.find_run(database, name)
    if record.project != today.name:
        raise UsageError(f'the run {record.id} belongs to the project "{record.project}", not to "{today.name}"')
    if record.status == "running":
        raise UsageError(f"the run {record.id} is still running; try again when it waits or has ended")
    return record


def _closest_take(database: Database, record: RunRecord, folder: Path, prompts: bool) -> _Take:
    """The store does not say whether an optional secret was empty, and a project may branch on that."""
    effects = runs.read_effects(database, record)
    setting, variables, read = _setting_of(database, record, folder, effects)

    def take(emptied: dict[str, Value]) -> _Take:
        definition = with_values(setting.definition, variables | emptied)
        changed = setting._replace(definition=definition, secrets=secrets_of(definition, {}))
        recorder = Recorder(changed, effects, record.status, partial(read, changed.secrets), prompts=prompts)
        trace = simulate(changed, recorder)
        return _Take(changed, variables | emptied, recorder, trace, _other_ending(database, record, changed, trace))

    declared = setting.definition.variables
    optional = [
        name
        for name, variable in declared.items()
        if variable.secret and name in setting.secrets.values and variable.default_value == "" and variable.has_default
    ]
    choices = dict.fromkeys([(), tuple(optional), *((name,) for name in optional)])
    takes = (take(dict.fromkeys(names, "")) for names in choices)
    return min(takes, key=lambda one: (bool(one.recorder.strayed), bool(one.notes), one.recorder.unreached))


def _setting_of(
    database: Database, record: RunRecord, folder: Path, effects: list[EffectRecord]
) -> tuple[Setting, dict[str, Value], Callable[[Secrets, bytes], Value]]:
    """How the run began, on the files that it had. Then the variables that its test must give, and how to read its
    journal with stand-ins."""
    stored, snapshot = runs.read_start(database, record)
    masked, texts = Start(**decode(stored)), decode(snapshot.files).values()
    secrets = Secrets({name: stand_in(name, source["env"], texts) for name, source in masked.secrets.items()})
    texts = decode(snapshot.files, secrets, ignore_seals=True)
    files = ProjectFiles(folder, masked.main, whole_folder=masked.main == MAIN_FILE, snapshot=texts)
    definition, start = load_for_tests(files), Start(**decode(stored, secrets, ignore_seals=True))
    definition.name = record.project
    tokens = TokenStandIns(_tokens_of(definition, start, effects, secrets).tokens)
    start = start._replace(inputs=tokens.replace(start.inputs), values=tokens.replace(start.values))

    def read(known: Secrets, outcome: bytes) -> Value:
        return tokens.replace(decode(outcome, Secrets(secrets.values | known.values), ignore_seals=True))

    declared = definition.globals | definition.values
    variables = {
        name: _PASSWORD_IN_ADDRESS.sub(r"\1stand-in@", value) if isinstance(value, str) else value
        for name, value in start.values.items()
        if name in declared and repr(value) != repr(declared[name])
    }
    for name, value in with_values(definition, {}).values.items():
        if value is not definition.values[name] and name not in start.values and name not in start.secrets:
            variables[name] = unset_value(definition, name)
    for name, variable in definition.variables.items():
        # Without this, the test would have the real default of a variable that only its use makes a secret.
        if (source := start.secrets.get(name)) and not variable.secret:
            text = "" if source["was_empty"] else secrets.values[name]
            has_members = isinstance(variable.default_value, dict | list)
            variables[name] = from_json(to_json(variable.default_value).replace(MASK, text)) if has_members else text
    definition = with_values(definition, variables)
    undeclared = {name: value for name, value in start.values.items() if name not in declared}
    start = start._replace(values=undeclared, not_in_environment=[])
    return Setting(definition, start, secrets_of(definition, {}), record.id, DEFAULT_NOW, {}), variables, read


def _tokens_of(definition: Definition, start: Start, effects: list[EffectRecord], stand_ins: Secrets) -> Secrets:
    """A journal of format 1 does not list its tokens, so they are looked for as a run would."""
    plain = {*credentials_of(definition).variables, *credentials_of(definition).addresses} - start.secrets.keys()
    found = secrets_of(definition, {}, but=plain, also=stand_ins.values)
    start.variables(definition, found)
    for effect in effects:
        for token in listed_tokens(bytes(effect.outcome or b"")):
            found.learn(token)
        found.receive(decode(effect.outcome or b"{}"))
    return found


def _content(
    setting: Setting, variables: dict[str, Value], recorder: Recorder, trace: Trace, prompts: bool
) -> dict[str, Any]:
    start, run = setting.start, trace.run

    def tagged(values: dict[str, Value]) -> dict[str, Any]:
        return {
            name: UNSET if isinstance(value, Unset) else with_tags(value, setting.secrets)
            for name, value in values.items()
        }

    expect: dict[str, Value] = {"status": run.status}
    if run.error:
        expect["error"] = run.error["message"]
    elif run.status == "success":
        expect["result"] = run.result
    if changed := _changed_globals(setting, trace, texts_too=not recorder.hides_prompts):
        expect["globals"] = changed
    expect["calls"] = [name for name, _ in trace.calls[1:]]
    content = {
        "operation": start.operation,
        "inputs": tagged(start.inputs),
        # A secret's own value cannot refer to itself.
        "variables": {
            name: value if name in setting.secrets.values else tagged({name: value})[name]
            for name, value in variables.items()
        },
        "globals": tagged(start.values),
        "seed": start.seed,
        "run_id": setting.run_id,
        "now": [moment.isoformat() for moment in recorder.times],
        "prompts": prompts,
        "answers": recorder.answers(),
        "expect": tagged(expect),
    }
    return {key: part for key, part in content.items() if part}


def _changed_globals(setting: Setting, trace: Trace, *, texts_too: bool) -> dict[str, Value]:
    """The small ones that the project itself has set. In a run with prompts, any text may be part of one."""
    definition, start = setting.definition, setting.start
    before = start.variables(definition, setting.secrets)
    left_out = {name.lower() for step in definition.steps for name in step.kind.sets}
    left_out |= {name.lower() for name in (*start.inputs, *setting.secrets.values)}
    return {
        name: value
        for name, value in trace.run.globals.items()
        if name.lower() not in left_out
        and not name.lower().startswith("jitterbit.")
        and (texts_too or not isinstance(value, str | list | dict))
        and to_json(setting.secrets.mask(before.keep(name))) != to_json(value)
        and len(to_json(value)) <= _GLOBAL_CHARS
    }


def _write(folder: Path, name: str | None, operation: str, text: str) -> Path:
    if name is not None and (not name or name[0] == "." or Path(name).name != name):
        raise UsageError(f'a test cannot be called "{name}"; give a plain name, such as refund-is-approved')
    stem = name.removesuffix(".yaml") if name else re.sub(r"\W+", "-", operation.lower()).strip("-")[:60] or "test"
    for number in count(1):
        path = folder / (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml")
        try:
            folder.mkdir(exist_ok=True)
            with path.open("x", encoding="utf-8", newline="\n") as file:
                file.write(text)
            break
        except OSError as error:
            if not os.path.lexists(path) or not isinstance(error, FileExistsError):
                raise UsageError(f"cannot write {path}: {error.strerror}") from None
            if name:
                raise UsageError(f"{path} exists already; give another name, or delete it first") from None
    return path


def _other_ending(database: Database, record: RunRecord, setting: Setting, trace: Trace) -> list[str]:
    stored = runs.read_outcome(database, record) if record.status in ("success", "error") else None
    then, run = decode(stored) if stored else {}, trace.run
    endings = [
        {"status": status, "result": result, "error": error and error["message"]}
        for status, result, error in (
            (record.status, then.get("result"), then.get("error")),
            (run.status, run.result, run.error),
        )
    ]
    lines = differences(_without_tokens(endings[0]), _without_tokens(endings[1]), "run", setting.secrets)
    cause = "with stand-ins for its secrets the run ends differently, and the test expects the new ending (+):"
    return ["\n  ".join([cause, *lines])] if lines else []


def _without_tokens(value: Value) -> Value:
    """A store of format 1 has the tokens that today's result masks, and a replay may show a stand-in for one."""
    secrets = Secrets({})
    secrets.receive(value)
    for token in re.findall(r"stand-in-[0-9]+-token", to_json(value)):
        secrets.learn(token)
    return secrets.mask(value)


def _fails_today(today: Definition, file: Path, text: str) -> list[str]:
    try:
        reasons = [str(failure) for failure in judge(read_case(today, f"{FOLDER}/{file.name}", text)).failures]
    except ProjectError as error:
        reasons = [str(error)]
    cause = "the test describes the project as it was for that run, and fails with today's files:"
    return ["\n".join([cause, *reasons])] if reasons else []
