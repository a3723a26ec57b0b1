"""Finds a project's tests and runs them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from engine.api.simulation import simulate
from engine.errors import Position, Problem, ProjectError, UsageError, suggest
from engine.project.loader import load_definition
from engine.project.model.definition import Definition
from engine.project.source.files import ProjectFiles, read_text
from engine.testing.answer_sheet import AnswerSheet, Finding
from engine.testing.cases import Case, read_case
from engine.testing.expectations import unmet

FOLDER = "tests"


class Verdict(NamedTuple):
    """How one test went. `file` is relative to the project, and each failure has position, message and details."""

    name: str
    file: str
    failures: list[Finding]
    seconds: float

    @property
    def passed(self) -> bool:
        return not self.failures


def run_tests(
    path: str | os.PathLike[str], names: Iterable[str] = (), *, report: Callable[[Verdict], None] | None = None
) -> list[Verdict]:
    """Run a project's tests, or those with these names. `report` gets each verdict as soon as it is there.

    A failed test is returned, not raised. An invalid project or a malformed test raises ProjectError.
    """
    definition = load_definition(ProjectFiles.find(path), environment={})
    verdicts = []
    for case in _read_cases(definition, _find_files(definition.files.folder, list(names))):
        verdicts.append(judge(case))
        if report:
            report(verdicts[-1])
    return verdicts


def judge(case: Case) -> Verdict:
    started, sheet = perf_counter(), AnswerSheet(case)
    trace = simulate(case.setting, sheet)
    if isinstance(sheet.stopped_by, ProjectError):
        raise sheet.stopped_by
    failures = [sheet.stopped_by] if sheet.stopped_by else unmet(case, trace, sheet)
    return Verdict(Path(case.file).stem, case.file, failures, perf_counter() - started)


def _find_files(folder: Path, names: list[str]) -> list[Path]:
    files = sorted(file for file in folder.glob(f"{FOLDER}/[!.]*") if file.suffix in (".yaml", ".yml"))
    if not files:
        advice = "write one there, or make one from a run with `studiolo test PROJECT --from RUN`"
        raise UsageError(f"{folder / FOLDER} holds no test (*.yaml); {advice}")
    chosen = set()
    for name in names:
        wanted = Path(name).name
        matches = [file for file in files if wanted in (file.stem, file.name) or fnmatchcase(file.stem, wanted)]
        if not matches:
            raise UsageError(f'the project has no test "{name}"{suggest(wanted, [file.stem for file in files])}')
        chosen.update(matches)
    return sorted(chosen) or files


def _read_cases(definition: Definition, files: list[Path]) -> list[Case]:
    cases, problems = [], []
    for path in files:
        file = f"{FOLDER}/{path.name}"
        try:
            text = read_text(path, definition.limits.file_bytes)
        except ValueError as error:
            problems.append(Problem("error", Position(file), f"the file {error}"))
            continue
        try:
            cases.append(read_case(definition, file, text))
        except ProjectError as error:
            problems += error.problems
    if problems:
        raise ProjectError(problems)
    return cases
