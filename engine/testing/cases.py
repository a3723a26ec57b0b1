"""Reads a test file, and checks all that can be checked without running it."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from engine.api.simulation import KnownSecrets, Setting, known_secrets
from engine.data.values import Value, as_text
from engine.errors import InputError, Position, ProjectError, UsageError, suggest
from engine.project.loader import in_order
from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.model.definition import Definition
from engine.project.model.stand_ins import stand_ins
from engine.project.model.step_names import TIME_LIMIT, StepNames
from engine.project.model.variables import Unset
from engine.project.source.files import file_error
from engine.project.source.yaml_nodes import part_of, place_of, plain
from engine.project.source.yaml_reader import read_yaml
from engine.testing.attachments import TestFolder
from engine.testing.shapes import AnswerKeys, CaseFile, Expectations, TimeLimit
from engine.testing.tags import UNSET, without_tags
from engine.testing.turns import TURNS, split_turns
from engine.testing.whole_operations import OPERATION, answered_whole

_DATA_KEYS = {"request", "request_has", "answer"}


class Answer(NamedTuple):
    keys: AnswerKeys
    position: Position
    request_position: Position


class Case(NamedTuple):
    """One run of a test. A test has several if it has `turns`."""

    file: str
    setting: Setting
    # None for a turn that goes on at the time at which the last one ended.
    now: datetime | list[datetime] | None
    prompts: bool
    # By operation and step.
    answers: dict[tuple[str, str], list[Answer]]
    time_limits: dict[str, list[tuple[TimeLimit, Position]]]
    expect: Expectations
    raw: Any

    def place(self, *path: str | int) -> Position:
        return place_of(self.raw, path, Position(self.file))


def with_values(definition: Definition, given: Mapping[str, Value], *, is_real: bool = False) -> Definition:
    """The project with stand-ins and the given values for its variables and declared globals.

    If it `is_real`, only a variable that has no value gets a stand-in.
    """
    changed, values = copy.copy(definition), definition.values
    made_up = {
        name: one for name, one in stand_ins(definition).items() if not is_real or isinstance(values[name], Unset)
    }
    changed.values = values | made_up | dict(given)
    return changed


def read_case(definition: Definition, file: str, raw: Any, *, is_real: bool = False) -> Case:
    """Raises ProjectError. For `is_real`, see `with_values`."""
    return _Reader(definition, file, raw, is_real).read()


def read_cases(definition: Definition, file: str, text: str) -> list[Case]:
    """Raises ProjectError with the file's errors."""
    raw = read_yaml(file, text)
    if not isinstance(raw, dict) or TURNS not in raw:
        return [read_case(definition, file, raw)]
    cases, loading = [], Loading(definition.files)
    for turn in split_turns(raw, loading):
        try:
            case = read_case(definition, file, turn)
        except ProjectError as error:
            loading.problems += error.problems
        else:
            cases.append(case if "now" in turn else case._replace(now=None))
    if loading.problems:
        raise ProjectError(in_order(loading.problems))
    return [_as_turn(case, index) for index, case in enumerate(cases)]


def _as_turn(case: Case, index: int) -> Case:
    """Each turn has random values and a run id of its own."""
    if not index:
        return case
    setting = case.setting
    start = setting.start._replace(seed=f"{setting.start.seed}/{index}")
    return case._replace(setting=setting._replace(start=start, run_id=setting.run_id[: -len(str(index))] + str(index)))


class _Reader:
    # Set by `_read_variables`, which comes before any value is read.
    _secrets: KnownSecrets

    def __init__(self, definition: Definition, file: str, raw: Any, is_real: bool) -> None:
        self._definition, self._is_real = definition, is_real
        self._file = file
        self._raw = raw
        self._folder = TestFolder((definition.files.folder / file).parent, definition.limits)
        self._loading = Loading(definition.files)

    def read(self) -> Case:
        if not isinstance(self._raw, dict):
            keys = '"operation", "inputs", "answers" and "expect"'
            raise file_error(self._place(), f"a test is a mapping with keys such as {keys}, not {show(self._raw)}")
        shape = self._loading.validate(CaseFile, self._raw, self._place(), "the test")
        if shape is None:
            raise ProjectError(in_order(self._loading.problems))
        definition = self._read_variables(shape)
        definition = answered_whole(definition, self._whole_operations(shape))
        answers, time_limits = self._read_answers(definition, shape)
        expect, setting = self._read_expectations(shape.expect), self._plan(definition, shape)
        state = self._value(shape.state, "state")
        amendments = [
            one.model_dump(exclude_none=True, exclude={"values"})
            | {"values": self._value(one.values, "amendments", at)}
            for at, one in enumerate(shape.amendments)
        ]
        if self._loading.problems or setting is None:
            raise ProjectError(in_order(self._loading.problems))
        setting = setting._replace(state=state, start=setting.start._replace(amendments=amendments))  # type: ignore[arg-type]
        return Case(self._file, setting, shape.now, shape.prompts, answers, time_limits, expect, self._raw)

    def _place(self, *path: str | int) -> Position:
        return place_of(self._raw, path, Position(self._file))

    def _value(self, node: Any, *path: str | int) -> Value:
        return self._untagged(node, self._place(*path), if_wrong={})

    def _untagged(self, node: Any, position: Position, if_wrong: Value = None) -> Value:
        try:
            return without_tags(node, self._secrets, position, self._folder)
        except ProjectError as error:
            self._loading.problems += error.problems
            return if_wrong

    def _is_known(self, name: str, known: Collection[str], subject: str, *path: str | int) -> bool:
        if name not in known:
            self._loading.error(self._place(*path), f'{subject} "{name}"{suggest(name, known)}')
        return name in known

    def _is_operation(self, name: str, *path: str | int) -> bool:
        return self._is_known(name, self._definition.operations, "the project has no operation", *path)

    def _read_variables(self, shape: CaseFile) -> Definition:
        definition = self._definition
        spellings = {name.lower(): name for name in (*definition.globals, *definition.variables)}
        given = {}
        for spelling, node in shape.variables.items():
            name = spellings.get(spelling.lower(), spelling)
            if self._is_known(name, spellings.values(), "the project has no variable", "variables", spelling):
                given[name] = node
        unset = {name: unset_value(definition, name) for name, node in given.items() if node == UNSET}
        # Other values may refer to the secrets, so those come first.
        secret = {name for name, variable in definition.variables.items() if variable.secret}
        first = {name: as_text(plain(node)) for name, node in given.items() if name in secret} | unset
        written = {name: plain(node) for name, node in given.items()}
        self._secrets = known_secrets(with_values(definition, written | first, is_real=self._is_real))
        values = {name: self._value(node, "variables", name) for name, node in given.items() if name not in first}
        return with_values(definition, values | first, is_real=self._is_real)

    def _plan(self, definition: Definition, shape: CaseFile) -> Setting | None:
        if shape.operation is not None and not self._is_operation(shape.operation, "operation"):
            return None
        operation = next(iter(definition.operations)) if shape.operation is None else shape.operation
        spellings = {name.lower(): name for name in definition.operations[operation].inputs}
        for name in shape.inputs.keys() - spellings.values():
            if name.lower() not in spellings:
                elsewhere = '; it goes under "variables"' if name.lower() in definition.global_places else ""
                hint = elsewhere or suggest(name, spellings.values())
                self._loading.error(self._place("inputs", name), f'"{operation}" has no input "{name}"{hint}')
                return None
        inputs, extra = self._value(shape.inputs, "inputs"), self._value(shape.globals, "globals")
        try:
            seed, run_id, step = shape.seed, shape.run_id, shape.step
            return Setting.planned(definition, operation, inputs, globals=extra, seed=seed, run_id=run_id, step=step)
        except UsageError as error:
            self._loading.error(self._place("inputs" if isinstance(error, InputError) else "step"), str(error))
            return None

    def _whole_operations(self, shape: CaseFile) -> list[str]:
        """Those that an answer stands in for. A step that is called "operation" comes first."""
        names, found = StepNames(self._definition), []
        for name, steps in shape.answers.items():
            is_named = name in self._definition.operations and isinstance(steps, dict) and OPERATION in steps
            if is_named and OPERATION not in names.known(name):
                found.append(str(name))
                for step in steps.keys() - {OPERATION}:
                    message = f'"{OPERATION}" stands in for all of "{name}", so "{step}" is never asked; remove one'
                    self._loading.error(self._loading.where(step), message)
        if self._loading.problems and found:
            raise ProjectError(in_order(self._loading.problems))
        return found

    def _read_answers(
        self, definition: Definition, shape: CaseFile
    ) -> tuple[dict[tuple[str, str], list[Answer]], dict[str, list[tuple[TimeLimit, Position]]]]:
        names, answers, time_limits = StepNames(definition), {}, {}
        for operation, steps in shape.answers.items():
            if not self._is_operation(operation, "answers", operation):
                continue
            known = names.known(operation)
            if not isinstance(steps, dict):
                example = f'"{known[0] if known else "http"}: ..."'
                message = f'"{operation}" should have its steps as keys, such as {example}, not {show(steps)}'
                self._loading.error(self._place("answers", operation), message)
                continue
            for step, given in steps.items():
                path = ("answers", operation, step)
                listed = enumerate(given if isinstance(given, list) else [given])
                items = [(node, self._place(*path, index)) for index, node in listed]
                if step == TIME_LIMIT and step not in known:
                    limits = [(self._loading.validate(TimeLimit, node, at, f'"{step}"'), at) for node, at in items]
                    time_limits[str(operation)] = [(limit, at) for limit, at in limits if limit]
                elif step in known or self._is_known(step, _simplest(known), f'"{operation}" has no step', *path):
                    read = (self._read_answer(node, at) for node, at in items)
                    answers[str(operation), str(step)] = [answer for answer in read if answer]
        return answers, time_limits

    def _read_answer(self, node: Any, position: Position) -> Answer | None:
        entries = node if isinstance(node, dict) else {"answer": node}
        own = [key for key in entries if key not in AnswerKeys.model_fields]
        common = part_of(node, entries, without=own)
        if own and "answer" in common:
            self._loading.error(position, f'"{own[0]}" stands beside "answer"; move it inside, or remove it')
        elif own:
            common["answer"] = part_of(node, entries, without=common)
        keys = self._loading.validate(AnswerKeys, common, position, "this answer")
        if keys is None:
            return None
        values = {key: self._untagged(common[key], position) for key in common.keys() & _DATA_KEYS}
        if keys.error:
            message = as_text(self._untagged(keys.error.message, position))
            values["error"] = keys.error.model_copy(update={"message": message})
        return Answer(keys.model_copy(update=values), position, place_of(node, ["request"], position))

    def _read_expectations(self, expect: Expectations) -> Expectations:
        given = expect.model_fields_set & {"result", "contains", "error", "globals", "state"}
        values = {key: self._value(getattr(expect, key), "expect", key) for key in given}
        if expect.calls is not None:
            values["calls"] = [
                call.model_copy(update={"inputs": self._value(call.inputs, "expect", "calls", index)})
                for index, call in enumerate(expect.calls)
                if self._is_operation(call.operation, "expect", "calls", index)
            ]
        return expect.model_copy(update=values)


def _simplest(names: list[str]) -> list[str]:
    """Without `name#1` where there is no `name#2`, for suggestions."""
    return [name for name in names if not name.endswith("#1") or f"{name[:-1]}2" in names]


def unset_value(definition: Definition, name: str) -> Unset:
    value = definition.values.get(name)
    return (
        value if isinstance(value, Unset) else Unset(f'the variable "{name}" has no value', 'give it under "variables"')
    )
