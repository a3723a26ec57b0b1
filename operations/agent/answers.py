"""Decides whether a reply is acceptable as the agent's answer."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from engine import Schema, Value, from_json, to_json
from operations.models.providers.base import Tool

if TYPE_CHECKING:
    from operations.agent.written_calls import Gate, WrittenCalls

_FENCED = re.compile(r"```[A-Za-z]*\s(.*)```", re.DOTALL)


class Answer(NamedTuple):
    """`fault` is empty if the answer is acceptable, and otherwise completes "The answer ..."."""

    text: str
    value: Value = None
    fault: str = ""


def read_answer(text: str, output: Schema | None) -> Answer:
    if not text.strip():
        return Answer(text, fault="is empty")
    if output is None:
        return Answer(text, text)
    fenced = _FENCED.fullmatch(text.strip())
    try:
        value = from_json(fenced[1] if fenced else text)
    except ValueError as error:
        if output.schema.get("type") != "string" and "enum" not in output.schema:
            return Answer(text, fault=f"is not valid JSON ({error})")
        value = text.strip()
    return fitted(text, value, output)


def fitted(text: str, value: Value, output: Schema) -> Answer:
    faults = output.faults(value)
    return Answer(text, value, f"does not fit the schema ({'; '.join(faults)})" if faults else "")


class CallsInText:
    """Tells an answer from a tool call that was written as text. `written_calls` is imported only when needed."""

    def __init__(self, tools: Sequence[Tool], output: Schema | None) -> None:
        self._tools = tools
        self._output = output

    @cached_property
    def _written(self) -> "WrittenCalls":
        from operations.agent.written_calls import WrittenCalls

        return WrittenCalls(self._tools)

    def is_call(self, text: str) -> bool:
        if not self._tools or not any(sign in text for sign in ("{", "<", "(", "[", "Action Input:")):
            return False
        if self._output and not (answer := read_answer(text, self._output)).fault:
            if not isinstance(answer.value, str):
                unasked = _unasked_members(answer.value, self._output)
                return bool(unasked) and self._written.is_call_by(unasked, answer.value)
            text = answer.value
        return self._written.are_in(text)

    def gate(self) -> "Gate":
        """A filter for one streamed reply, which holds back a call that is written as text."""
        from operations.agent.written_calls import Gate

        return Gate(self._written, self.is_call)


def _unasked_members(data: Value, output: Schema) -> set[str]:
    """The top-level members that the schema never names. They reveal a call that a loose schema has accepted."""
    schema_text = to_json(output.schema)
    names = {name for item in (data if isinstance(data, list) else [data]) if isinstance(item, dict) for name in item}
    return {name for name in names if to_json(name) not in schema_text}


def reminder(tool_choice: str | None) -> str:
    """What the model is told about a call that it has written as text."""
    advice = "Make a real tool call, through the tool-calling interface, or give your final answer."
    if tool_choice == "none":
        advice = "No tool can be called now, so give your final answer with what you have."
    return f"You wrote a tool call as text, so it did not run. {advice}"


def correction(answer: Answer, output: Schema | None) -> str:
    """What the model is told about a faulty answer."""
    wanted = f" as JSON alone, valid for this JSON Schema: {to_json(output.schema)}" if output else "."
    return f"Your answer {answer.fault}. Give your final answer now{wanted}"
