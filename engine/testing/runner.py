"""Finds a project's tests and runs them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, TypeVar

from engine.api.simulation import Trace, simulations
from engine.errors import Position, Problem, ProjectError, UsageError, suggest
from engine.project.loader import load_definition
from engine.project.model.definition import Definition
from engine.project.source.files import ProjectFiles, chosen_environment, read_text
from engine.testing.answer_sheet import AnswerSheet, Finding
from engine.testing.cases import Case, read_cases
from engine.testing.expectations import unmet
from engine.testing.shapes import DEFAULT_NOW

T = TypeVar("T")

FOLDER = "tests"


class Verdict(NamedTuple):
    """How one test went. `file` is relative to the project, and each failure has position, message and details.

    `changes` are the lines of a diff, if the file was updated.
    """

    name: str
    file: str
    failures: list[Finding]
    seconds: float
    changes: Sequence[str] = ()

    @property
    def passed(self) -> bool:
        return not self.failures


def run_tests(
    path: str | os.PathLike[str],
    names: Iterable[str] = (),
    *,
    report: Callable[[Verdict], None] | None = None,
    update: bool = False,
    environment: str | None = None,
) -> list[Verdict]:
    """Run a project's tests, or those with these names. `report` gets each verdict as soon as it is there.

    A failed test is returned, not raised. An invalid project or a malformed test raises ProjectError.
    With `update`, a test that fails only by its expected values gets the actual ones written into its file.
    """
    definition = load_definition(ProjectFiles.find(path, chosen_environment(environment)), environ={})
    verdicts = []
    files = find_files(definition.files.folder / FOLDER, list(names), "test", "test")
    for text, cases in read_each(definition, files, read_cases):
        verdict = judge(cases)
        verdicts.append(_updated(definition, text, cases) or verdict if update and verdict.failures else verdict)
        if report:
            report(verdicts[-1])
    return verdicts


def judge(cases: list[Case]) -> Verdict:
    """The first turn that fails ends the test, because the later ones build on it."""
    started, failures = perf_counter(), list[Finding]()
    for number, (case, trace, sheet) in enumerate(_played(cases), 1):
        if isinstance(sheet.stopped_by, ProjectError):
            raise sheet.stopped_by
        if found := [sheet.stopped_by] if sheet.stopped_by else unmet(case, trace, sheet):
            turn = f"in turn {number}, " * (len(cases) > 1)
            failures = [one._replace(message=turn + one.message) for one in found]
            break
    return Verdict(Path(cases[0].file).stem, cases[0].file, failures, perf_counter() - started)


def _played(cases: list[Case], *, notes_changes: bool = False) -> Iterator[tuple[Case, Trace, AnswerSheet]]:
    now, simulate = DEFAULT_NOW, simulations(cases[0].setting)
    for case in cases:
        sheet = AnswerSheet(case, case.now or now, notes_changes=notes_changes)
        yield case, simulate(case.setting, sheet), sheet
        now = sheet.now


def _updated(definition: Definition, text: str, cases: list[Case]) -> Verdict | None:
    """The file is changed only if the test then passes."""
    from engine.testing.updating import new_values, rewrite, with_values_at

    file, values = cases[0].file, dict[Position, object]()
    for played in _played(cases, notes_changes=True):
        values |= new_values(*played)
    new_text = with_values_at(text, values)
    try:
        verdict = judge(read_cases(definition, file, new_text))
    except ProjectError:
        return None
    return verdict._replace(changes=rewrite(definition.files.folder / file, text, new_text)) if verdict.passed else None


def find_files(folder: Path, names: list[str], noun: str, command: str) -> list[Path]:
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix in (".yaml", ".yml"))
    if not files:
        advice = f"write one there, or make one from a run with `studiolo {command} PROJECT --from RUN`"
        raise UsageError(f"{folder} holds no {noun} (*.yaml); {advice}")
    chosen = set()
    for name in names:
        wanted = Path(name).name
        matches = [file for file in files if wanted in (file.stem, file.name) or fnmatchcase(file.stem, wanted)]
        if not matches:
            raise UsageError(f'the project has no {noun} "{name}"{suggest(wanted, [file.stem for file in files])}')
        chosen.update(matches)
    return sorted(chosen) or files


def read_each(
    definition: Definition, files: list[Path], read: Callable[[Definition, str, str], T]
) -> list[tuple[str, T]]:
    """Each file's text, and what `read` makes of its name and text. Raises ProjectError with the errors of all."""
    contents, problems = [], []
    for path in files:
        file = f"{path.parent.name}/{path.name}"
        try:
            text = read_text(path, definition.limits.file_bytes)
        except ValueError as error:
            problems.append(Problem("error", Position(file), f"the file {error}"))
            continue
        try:
            contents.append((text, read(definition, file, text)))
        except ProjectError as error:
            problems += error.problems
    if problems:
        raise ProjectError(problems)
    return contents
