"""The tools that a model is offered."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping

from engine import StepContext, StepError, Value, to_json
from operations.agent.loop_globals import FUNCTION_RESP
from operations.agent.settings import OperationEntry
from operations.models.providers.base import Tool
from operations.models.providers.messages import Call, Json


class OfferedTool(ABC):
    """A tool in one run of the step. `source` says where it comes from, for messages."""

    # True if the model is shown a looser schema, so that even valid arguments may need `mended`.
    is_loosened = False

    def __init__(self, declaration: Tool, source: str, timeout: float | None, *, final: bool = False) -> None:
        self.declaration = declaration
        self.source = source
        self.timeout = timeout
        self.final = final

    @abstractmethod
    def faults(self, arguments: Json) -> list[str]: ...

    @abstractmethod
    def mended(self, arguments: Json) -> Json:
        """See `Schema.mended`."""

    @abstractmethod
    def run(self, call: Call, arguments: Json, step: StepContext, handed_down: Mapping[str, object]) -> Value:
        """Raises StepError if it fails."""


class OperationTool(OfferedTool):
    def __init__(self, entry: OperationEntry, declaration: Tool, step: StepContext) -> None:
        self.operation_name = str(entry.operation)
        super().__init__(declaration, f'the operation "{self.operation_name}"', entry.timeout, final=entry.final)
        self._operation = step.project.operations[self.operation_name]
        self._fixed = {name.lower(): step.pass_on(template) for name, template in entry.with_.items()}
        if self._fixed:
            # The model cannot correct a fixed input, so a fault in one fails the step.
            faults = self._operation.check_inputs(self._fixed)[1]
            if own := [fault for fault in faults if self._fails_at_once(fault.input_name.lower())]:
                raise StepError(f"the fixed inputs of {self.source} are wrong: {'; '.join(own)}", retryable=False)

    def _fails_at_once(self, input_name: str) -> bool:
        # With a name such as `order.id`, only the calls fail. Stored runs have gone on to ask the model, and those of
        # 0.2.0 have today's RELEASE, so `older_release_went_on` could not spare them.
        return input_name in self._fixed and re.split(r"[.:\[]", input_name)[0] in self._fixed

    def faults(self, arguments: Json) -> list[str]:
        return list(self._operation.check_inputs(self._without_fixed(arguments) | self._fixed)[1])

    def mended(self, arguments: Json) -> Json:
        inputs = {name.lower(): declared for name, declared in self._operation.inputs.items()}
        return {
            name: inputs[name.lower()].mended(value) if name.lower() in inputs else value
            for name, value in arguments.items()
        }

    def run(self, call: Call, arguments: Json, step: StepContext, handed_down: Mapping[str, object]) -> Value:
        given = self._without_fixed(arguments)
        about_call = {
            "function_name": call["name"],
            "function_arguments": call["arguments"] if len(given) == len(arguments) else to_json(given),
            "tool_call_id": call["id"],
        }
        with step.globals.bound(about_call, unset=(FUNCTION_RESP,)):
            outcome = step.call(self.operation_name, given | self._fixed, from_globals=False, handed_down=handed_down)
            if outcome.error:
                raise outcome.error
            return step.globals.keep(FUNCTION_RESP) if step.globals.has(FUNCTION_RESP) else outcome.value

    def _without_fixed(self, arguments: Json) -> Json:
        if not self._fixed:
            return arguments
        return {name: value for name, value in arguments.items() if name.lower() not in self._fixed}


def clash(name: str, first: str, second: str) -> str:
    advice = 'remove one, or give an operation a "name" or an API or an MCP server a "prefix" under "tools"'
    return f'{first} and {second} would both be the tool "{name}"; {advice}'
