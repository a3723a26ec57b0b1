"""Adds a stored run to an evaluation as a case."""

from __future__ import annotations

import os
import re
import textwrap
from pathlib import Path

from engine.api.recorded import RecordedRun
from engine.api.store import Store
from engine.errors import ProjectError, UsageError
from engine.project.loader import load_definition
from engine.project.model.stand_ins import stand_in
from engine.project.source.files import ProjectFiles, read_text
from engine.project.source.yaml_nodes import plain
from engine.project.source.yaml_reader import read_yaml
from engine.testing.evals.reading import FOLDER
from engine.testing.evals.tries import calls_in
from engine.testing.recording import closest_simulation, content_of, stem_of
from engine.testing.updating import rewrite
from engine.testing.yaml_writer import write_yaml


def record_case(path: str | os.PathLike[str], run: str, store: Store, name: str | None) -> Path:
    """The case has the run's inputs, the tools that it called and what they got. Gives the file."""
    files = ProjectFiles.find(path)
    today = load_definition(files, environ={}, stored=files)
    record = RecordedRun(store, run, today, stand_in)
    simulation, operation = closest_simulation(record, prompts=False), record.start.operation
    if strayed := simulation.recorder.strayed:
        raise UsageError(f"the run {record.id} cannot become a case: with stand-ins it goes another way, at {strayed}")
    content = content_of(simulation, prompts=False)
    # What came from the environment comes from there again.
    variables = {
        key: value
        for key, value in content.get("variables", {}).items()
        if not (declared := today.variables.get(key)) or not declared.env or key in record.start.given
    }
    case = {
        "name": f"run {record.id}",
        "inputs": content.get("inputs"),
        "variables": variables,
        "globals": content.get("globals"),
        "answers": simulation.recorder.answers(for_evaluation=True),
        "expect": {"tools": [tool for tool, _ in calls_in(simulation.trace)]},
    }
    file = today.files.folder / FOLDER / f"{stem_of(name, operation)}.yaml"
    added = write_yaml([{key: part for key, part in case.items() if part}], open_levels=3)
    _append(file, operation, added, next(iter(today.operations)), today.limits.file_bytes)
    simulation.recorder.attached.write(file.parent, added)
    return file


def _append(file: Path, operation: str, case: str, first_operation: str, most_bytes: int) -> None:
    """The file's own text stays as it is."""
    try:
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            file.write_text(write_yaml({"operation": operation}) + "cases:\n" + textwrap.indent(case, "  "), "utf-8")
            return
        old = read_text(file, most_bytes)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot use {file}: {getattr(error, 'strerror', error)}") from None
    name = f"{FOLDER}/{file.name}"
    before = plain(read_yaml(name, old))
    if not isinstance(before, dict) or before.get("operation", first_operation) != operation:
        raise UsageError(f'{file} is not about "{operation}"; give the NAME of another evaluation, or of a new one')
    (added,), cases = plain(read_yaml(name, case)), before.get("cases") or []
    if any(isinstance(one, dict) and one.get("name") == added["name"] for one in cases):
        raise UsageError(f'{file} already has the case "{added["name"]}"')
    margin = re.search(r"^cases:.*\n(?:\s*#.*\n|\s*\n)*( *)-", old, re.MULTILINE)
    new = f"{old.rstrip()}\n{textwrap.indent(case, margin[1] if margin else '  ')}"
    try:
        is_right = plain(read_yaml(name, new)) == before | {"cases": [*cases, added]}
    except ProjectError:
        is_right = False
    if not is_right:
        raise UsageError(f'cannot add to {file}; put "cases" last, with each case on a line that starts with "- "')
    rewrite(file, old, new)
