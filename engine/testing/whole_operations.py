"""Lets an answer stand in for a whole operation, by giving that operation one step, which asks for the answer."""

from __future__ import annotations

import copy
from collections.abc import Collection
from typing import Any, NoReturn

from engine import EffectKind, StepContext, StepKind
from engine.data.values import Value
from engine.errors import nearest, suggest
from engine.project.loading.facts import Node
from engine.project.loading.settings import Settings
from engine.project.model.definition import Definition
from engine.project.model.steps import Steps, stand_in_step

OPERATION = "operation"
_KEYS = ("result", "globals")


class _Call(EffectKind):
    """The request is the operation's inputs."""

    example: Value = {"result": "..."}  # noqa: RUF012

    def summary(self, request: Value) -> str:
        return "a call of the operation"

    def from_answer(self, request: Value, answer: Value) -> Value:
        if not isinstance(answer, dict):
            return {"result": answer}
        for key in answer.keys() - _KEYS:
            advice = suggest(key, _KEYS) if nearest(key, _KEYS) else '; put the data under "result"'
            raise ValueError(f'has the unknown key "{key}"{advice}')
        if not isinstance(answer.get("globals", {}), dict):
            raise ValueError('should have names with their values under "globals"')
        return answer


_CALL = _Call(OPERATION)


def _never() -> NoReturn:
    raise AssertionError("a test answers this effect")


def _run(settings: Any, step: StepContext) -> Value:
    inputs = {str(name): step.globals.keep(name) for name in step.project.operations[step.operation].inputs}
    answer = step.effect(_CALL, inputs, _never, repeatable=True) or {}
    for name, value in answer.get("globals", {}).items():
        step.assign(name, value)
    return answer.get("result")


def answered_whole(definition: Definition, names: Collection[str]) -> Definition:
    """The project without the steps, approval and `result` of these operations. Their inputs and chains stay."""
    if not names:
        return definition
    changed, kind = copy.copy(definition), StepKind(Settings, _run)
    changed.operations = dict(definition.operations)
    for name in names:
        step = stand_in_step(OPERATION, definition.nodes[Node("operation", name)])._replace(kind=kind)
        parts = {"steps": Steps([step], []), "approval": None, "result": None}
        changed.operations[name] = definition.operations[name].model_copy(update=parts)
    return changed
