"""The shapes of an evaluation's file."""

from __future__ import annotations

from typing import Annotated, Any

import regex
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat

from engine.project.loading.settings import Settings
from engine.testing.shapes import Names, Words

_AS_LIST = BeforeValidator(lambda raw: raw if isinstance(raw, list) else [raw])


def _written(raw: Any) -> Any:
    """A number such as 2.10 is looked for as it is written."""
    return getattr(raw, "written", raw)


def _is_pattern(text: str) -> str:
    try:
        regex.compile(text)
    except regex.error as error:
        raise ValueError(f"is no regular expression: {error}") from None
    return text


Text = Annotated[Words, Field(min_length=1), BeforeValidator(_written)]


class ToolCall(Settings):
    shorthand = "name"

    name: Text = Field(description="The tool, as the model or the project names it.")
    with_: Names = Field({}, alias="with", description="Arguments that it must have got. Others are not compared.")


class Expect(Settings):
    hints = dict.fromkeys(("result", "calls"), 'an evaluation has "contains", "matches", "tools" and "judge"')

    tools: Annotated[list[ToolCall], _AS_LIST] = Field([], description="Called in this order. Others may come between.")
    not_tools: Annotated[list[ToolCall], _AS_LIST] = Field([], description="Never called.")
    contains: Annotated[list[Text], _AS_LIST] = Field([], description="Texts in the answer, in any case.")
    not_contains: Annotated[list[Text], _AS_LIST] = Field([], description="Texts that it does not have.")
    matches: Annotated[list[Annotated[Text, AfterValidator(_is_pattern)]], _AS_LIST] = Field(
        [], description="Regular expressions that are found in it."
    )
    max_cost: NonNegativeFloat | None = Field(None, description="Dollars for one try.")
    judge: Text | None = Field(None, description="What the file's `judge` must find true of the answer.")


class _Start(Settings):
    inputs: Names = Field({}, description="The operation's inputs.")
    variables: Names = Field({}, description="Values for project variables and declared globals.")
    globals: Names = Field({}, description="Further globals to start with.")
    state: Names = Field({}, description="The state to start with, by key.")
    now: Any = Field(None, description="The time at the start. By default the real one.")
    answers: Names = Field({}, description="As in a test. The last that fits is given again, and none has to be used.")


class EvalCase(_Start):
    name: Text = Field(description="What the case is about.")
    expect: Expect = Field(default_factory=Expect.model_construct, description="Besides that the run succeeds.")


class Judge(Settings):
    connection: Any = Field(description="A model connection of the project.")
    model: Any = Field(description="The model.")
    options: Any = Field(None, description="As for an agent.")


class EvalFile(_Start):
    description: str | None = Field(None, description="What it measures.")
    operation: Words | None = Field(None, description="The operation to run. By default the project's first.")
    repeats: int = Field(1, ge=1, le=1000, description="The tries for each case.")
    pass_rate: float = Field(1, ge=0, le=1, description="The share of all its tries that must pass.")
    judge: Judge | None = Field(None, description="The model for `judge` in a case.")
    cases: list[EvalCase] = Field(min_length=1, description="Each adds to the file's inputs, variables and answers.")
