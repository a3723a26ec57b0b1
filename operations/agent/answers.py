"""Decides whether a reply will do as the agent's answer."""

import re
from typing import NamedTuple

from engine import Schema, Value, from_json, to_json

_FENCED = re.compile(r"```[A-Za-z]*\s(.*)```", re.DOTALL)


class Answer(NamedTuple):
    """`fault` says why it will not do, if it will not."""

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


def correction(answer: Answer, output: Schema | None) -> str:
    """What the model is told about a faulty answer."""
    wanted = f" as JSON alone, valid for this JSON Schema: {to_json(output.schema)}" if output else "."
    return f"Your answer {answer.fault}. Give your final answer now{wanted}"
