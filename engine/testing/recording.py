"""Turns a stored run into a test file.

The run is simulated once more, with stand-ins for its secrets and its journal for a world. The file describes that
second run, so it needs no secret's value and holds none, not even inside a signature.
"""

from __future__ import annotations

import os
import re
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from engine.api.recorded import RecordedRun, without_tokens
from engine.api.results import streamed, streamed_result
from engine.api.simulation import Setting, Trace, simulate
from engine.api.store import Store
from engine.data.stored import shown
from engine.data.values import Value, to_json
from engine.errors import ProjectError, UsageError
from engine.project.loader import load_definition
from engine.project.model.definition import Definition
from engine.project.model.stand_ins import stand_in
from engine.project.model.variables import Unset
from engine.project.source.files import ProjectFiles
from engine.testing.cases import read_cases, unset_value, with_values
from engine.testing.differences import differences
from engine.testing.recorder import Recorder
from engine.testing.runner import FOLDER, judge
from engine.testing.tags import UNSET, with_tags
from engine.testing.yaml_writer import write_yaml

_GLOBAL_CHARS = 200
_PASSWORD_IN_ADDRESS = re.compile(r"^([\w+.-]+://[^/:@]*:)[^/]+@")


class Recording(NamedTuple):
    """The new file, and what its owner should know about it."""

    path: Path
    notes: list[str]


class _Simulation(NamedTuple):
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
    files = ProjectFiles.find(path)
    # No run starts on today's files, so the checks that would refuse a new run are left out.
    today = load_definition(files, environ={}, stored=files)
    record = RecordedRun(store, run, today, stand_in)
    closest = closest_simulation(record, prompts)
    if strayed := closest.recorder.strayed:
        raise UsageError(
            f"the run {record.id} cannot become a test: with stand-ins for its secrets it goes another way, at"
            f' {strayed}. Write this test by hand, and give the secrets made-up values under "variables"'
        )
    content = content_of(closest, prompts)
    text = f"# Recorded from the run {record.id}.\n" + "".join(
        write_yaml({key: part}, open_levels=5 if key == "answers" else 2) for key, part in content.items()
    )
    file = _write(today.files.folder / FOLDER, name, record.start.operation, text)
    closest.recorder.attached.write(file.parent, text)
    return Recording(file, closest.notes + _fails_today(today, file, text))


def closest_simulation(record: RecordedRun, prompts: bool) -> _Simulation:
    """The store does not say whether an optional secret was empty, and a project may branch on that. Both are tried."""
    given = _variables_of(record)

    def simulation(variables: dict[str, Value]) -> _Simulation:
        setting = record.setting(with_values(record.definition, variables))
        recorder = Recorder(record, setting, prompts=prompts)
        trace = simulate(setting, recorder)
        return _Simulation(setting, variables, recorder, trace, _other_ending(record, setting, trace))

    optional = [
        name
        for name, variable in record.definition.variables.items()
        if variable.secret and variable.has_default and variable.default_value == ""
        if not isinstance(given.get(name), Unset)
    ]
    choices = dict.fromkeys([(), tuple(optional), *((name,) for name in optional)])
    tried = (simulation(given | dict.fromkeys(names, "")) for names in choices)
    return min(tried, key=lambda one: (bool(one.recorder.strayed), bool(one.notes), one.recorder.unreached))


def _variables_of(record: RecordedRun) -> dict[str, Value]:
    """The variables and declared globals that the test must give to start as the run did."""
    definition, start = record.definition, record.start
    declared = definition.globals | definition.values
    varying = {name: one for name, one in definition.values.items() if name in record.varying - start.secrets.keys()}
    variables = {
        name: _PASSWORD_IN_ADDRESS.sub(r"\1stand-in@", value) if isinstance(value, str) else value
        for name, value in (varying | start.values).items()
        if name in varying or (name in declared and repr(value) != repr(declared[name]))
    }
    for name, value in with_values(definition, {}).values.items():
        if value is not definition.values[name] and name not in start.values and name not in start.secrets:
            variables[name] = unset_value(definition, name)
    return variables | record.undeclared_secrets()


def content_of(simulation: _Simulation, prompts: bool) -> dict[str, Any]:
    setting, variables, recorder, trace, _ = simulation
    start, run = setting.start, trace.run

    def tagged(values: dict[str, Value]) -> dict[str, Any]:
        return {
            name: UNSET if isinstance(value, Unset) else with_tags(value, setting.secrets, recorder.attached)
            for name, value in values.items()
        }

    expect: dict[str, Value] = {"status": run.status}
    if run.error:
        expect["error"] = run.error["message"]
    elif run.status == "success":
        expect["result"] = streamed_result(run)
    if changed := _changed_globals(setting, trace, texts_too=not recorder.hides_prompts):
        expect["globals"] = changed
    expect["calls"] = [name for name, _ in trace.calls[1:]]
    content = {
        "operation": start.operation,
        "step": start.step,
        "inputs": tagged(start.inputs),
        # A secret's own value cannot refer to itself.
        "variables": {
            name: value if name in setting.secrets.values else tagged({name: value})[name]
            for name, value in variables.items()
        },
        "globals": tagged(start.values),
        "seed": start.seed,
        "run_id": setting.run_id,
        "amendments": [
            {key: part for key, part in {**one, "values": tagged(one["values"]), "reworded": 0}.items() if part}
            for one in start.amendments
        ],
        "now": [moment.isoformat() for moment in recorder.times],
        "prompts": prompts,
        "answers": recorder.answers(),
        "expect": tagged(expect),
    }
    return {key: part for key, part in content.items() if part}


def _changed_globals(setting: Setting, trace: Trace, *, texts_too: bool) -> dict[str, Value]:
    """The small globals that the project itself has set. Without `texts_too`, none that could hold a prompt."""
    definition, start = setting.definition, setting.start
    before = start.variables(definition, setting.secrets)
    left_out = {name.lower() for step in definition.steps for name in step.kind.sets}
    left_out |= {name.lower() for name in (*start.inputs, *setting.secrets.values)}
    return {
        name: value
        for name, value in streamed(trace.run)["globals"].items()
        if name.lower() not in left_out
        and not name.lower().startswith("jitterbit.")
        and (texts_too or not isinstance(value, str | list | dict))
        and shown(value) is value
        and to_json(shown(setting.secrets.mask(before.keep(name)))) != to_json(value)
        and len(to_json(value)) <= _GLOBAL_CHARS
    }


def stem_of(name: str | None, operation: str) -> str:
    if name is not None and (not name or name[0] == "." or Path(name).name != name):
        raise UsageError(f'a test cannot be called "{name}"; give a plain name, such as refund-is-approved')
    return name.removesuffix(".yaml") if name else re.sub(r"\W+", "-", operation.lower()).strip("-")[:60] or "test"


def _write(folder: Path, name: str | None, operation: str, text: str) -> Path:
    stem = stem_of(name, operation)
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


def _other_ending(record: RecordedRun, setting: Setting, trace: Trace) -> list[str]:
    then, run = record.ending(), trace.run

    def ending(status: str, result: Value, error: Value) -> Value:
        return without_tokens({"status": status, "result": result, "error": error and error["message"]})

    stored = ending(record.status, then.get("result"), then.get("error"))
    lines = differences(stored, ending(run.status, run.result, run.error), "run", setting.secrets)
    cause = "with stand-ins for its secrets the run ends differently, and the test expects the new ending (+):"
    return ["\n  ".join([cause, *lines])] if lines else []


def _fails_today(today: Definition, file: Path, text: str) -> list[str]:
    try:
        reasons = [str(failure) for failure in judge(read_cases(today, f"{FOLDER}/{file.name}", text)).failures]
    except ProjectError as error:
        reasons = [str(error)]
    cause = "the test describes the project as it was for that run, and fails with today's files:"
    return ["\n".join([cause, *reasons])] if reasons else []
