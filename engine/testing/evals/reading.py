"""Reads an evaluation's file. Each case is read as a test without expectations."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from engine.api.simulation import OTHER_MODEL, typed_values
from engine.errors import Position, ProjectError, UsageError, suggest
from engine.project.loader import in_order
from engine.project.loading.context import Loading
from engine.project.model.definition import Definition
from engine.project.source.yaml_nodes import YamlDict, part_of, place_of
from engine.project.source.yaml_reader import read_yaml
from engine.testing.cases import Case, read_case, with_values
from engine.testing.evals.judging import with_judge
from engine.testing.evals.shapes import EvalFile, Expect
from engine.testing.turns import joined

FOLDER = "evals"
_MERGED = ("inputs", "variables", "globals", "state", "answers")
_START = ("operation", "now", *_MERGED)


class Trial(NamedTuple):
    """A case, ready to be tried. `judge` is the project with the operation that judges."""

    name: str
    case: Case
    expect: Expect
    raw: Any
    judge: Definition | None

    def place(self, *path: str | int) -> Position:
        return place_of(self.raw, path, Position(self.case.file))


class Evaluation(NamedTuple):
    file: str
    repeats: int
    pass_rate: float
    trials: list[Trial]


def read_evaluation(definition: Definition, file: str, text: str, texts: Mapping[str, str]) -> Evaluation:
    """`texts` are values as they are typed after `--set`. Raises ProjectError or UsageError."""
    raw, loading = read_yaml(file, text), Loading(definition.files)
    shape = loading.validate(EvalFile, raw, place_of(raw, (), Position(file)), "the evaluation")
    if shape is None or loading.problems:
        raise ProjectError(in_order(loading.problems))
    given, trials = _given(definition, shape.operation or next(iter(definition.operations)), texts, raw), list[Trial]()
    # The judge has the project's own values, so that it is the same for all variants.
    judge = with_judge(with_values(definition, {}, is_real=True), raw["judge"]) if shape.judge else None
    for one, written in zip(shape.cases, raw["cases"], strict=True):
        if any(trial.name == one.name for trial in trials):
            loading.error(loading.place(written, "name"), f'another case is called "{one.name}" too; rename one')
        if one.expect.judge and not judge:
            advice = 'add "judge: {connection: NAME, model: NAME}" at the top of the file'
            loading.error(loading.place(written["expect"], "judge"), f"no model is named to judge this; {advice}")
        own = joined(joined(_start_of(raw), _start_of(written), _MERGED), given, _MERGED)
        try:
            case = read_case(definition, file, own, is_real=True)
        except ProjectError as error:
            loading.problems += [problem for problem in error.problems if problem not in loading.problems]
            continue
        case = case if "now" in own else case._replace(now=datetime.now(UTC))
        trials.append(Trial(one.name, case, one.expect, written, judge))
    if loading.problems:
        raise ProjectError(in_order(loading.problems))
    return Evaluation(file, shape.repeats, shape.pass_rate, trials)


def _start_of(raw: Any) -> Any:
    return part_of(raw, raw, without=raw.keys() - _START)


def _given(definition: Definition, operation: str, texts: Mapping[str, str], raw: Any) -> YamlDict:
    """Where the values of the command line go in a test. An unknown operation is reported later."""
    given = YamlDict(raw.position)
    if operation not in definition.operations:
        return given
    inputs = definition.operations[operation].inputs
    places = {name.lower(): ("variables", name) for name in (*definition.variables, *definition.globals)}
    places = {"model": ("globals", OTHER_MODEL)} | places | {name.lower(): ("inputs", name) for name in inputs}
    for written, value in typed_values(definition, operation, texts).items():
        if written.lower() not in places:
            hint = suggest(written, ["model", *inputs, *definition.variables, *definition.globals])
            raise UsageError(f'"{written}" is no input of "{operation}", no variable and no declared global{hint}')
        group, name = places[written.lower()]
        part = given.setdefault(group, YamlDict(raw.position))
        part[name] = texts[written] if name == OTHER_MODEL else value
        given.places[group] = part.places[name] = raw.position
    return given
