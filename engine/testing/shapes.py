"""The shapes of a test file."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveInt,
    field_validator,
    model_validator,
)

from engine.errors import ErrorKind
from engine.project.loading.explain import show
from engine.project.loading.settings import Settings

DEFAULT_SEED = "test"
DEFAULT_RUN_ID = "000000000000"
DEFAULT_NOW = datetime(2026, 1, 1, 12, tzinfo=UTC)


def _moment(raw: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(raw)
    except (TypeError, ValueError):
        raise ValueError(f'should be a time such as "2026-03-01T09:30:00", not {show(raw)}') from None
    return moment.astimezone(UTC) if moment.tzinfo else moment


def _moments(raw: Any) -> datetime | list[datetime]:
    return [_moment(item) for item in raw] if isinstance(raw, list) and raw else _moment(raw)


Words = Annotated[str, Field(coerce_numbers_to_str=True)]
Names = Annotated[dict[str, Any], BeforeValidator(lambda raw: {} if raw is None else raw)]


class Failure(Settings):
    shorthand = "message"

    message: Any = Field(description="What went wrong.")
    status: int | None = Field(None, description="What `$error.status` holds.")
    retryable: bool = Field(True, description="Whether `retry` may try again.")
    retry_after: float | None = Field(None, description="Seconds to wait before that.")
    outcome_unknown: bool = Field(False, description="The write may have happened.")
    kind: ErrorKind | None = Field(None, description="What `$error.kind` holds, where the other keys do not tell.")


class AnswerKeys(Settings):
    """What any answer may say. Its other keys belong to the step's kind."""

    request: Any = Field(None, description="The request, which must be just so.")
    request_has: Any = Field(None, description="Parts that the request must have.")
    effect: str | None = Field(
        None, description="For what would otherwise run by itself, such as memory, timer or emit."
    )
    times: int = Field(1, ge=1, description="How many requests in a row get this answer.")
    answer: Any = Field(None, description="The answer, if it is a list or has one of these keys.")
    error: Failure | None = Field(None, description="The request fails.")
    timeout: bool = Field(False, description="The request outlasts the nearest time limit.")
    already_done: Literal[True, False, "unknown"] = Field(
        False, description="A person said that the write has happened. Its value is null, or with `unknown`, not known."
    )
    stop: Literal["waiting", "cancelled", "interrupted"] | None = Field(None, description="The run stops here.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        given = [key for key in ("error", "timeout", "already_done", "stop") if getattr(self, key)]
        given += self.model_fields_set & {"answer"}
        if len(given) > 1:
            raise ValueError(f'has both "{given[0]}" and "{given[1]}"; keep one, or put the whole data under "answer"')
        return self


class TimeLimit(Settings):
    shorthand = "after"

    after: int = Field(0, ge=0, description="Looks at the clock that pass first: one for each step, request and pass.")
    level: int | None = Field(None, ge=-1, description="Which limit, from 0 for the outermost. By default the nearest.")
    finished: int | None = Field(
        None, ge=0, description="JavaScript, patterns and long comparisons that finish first, after the last look."
    )
    draws: int = Field(0, ge=0, description="The random numbers that the stopped JavaScript had drawn.")
    error: str | None = Field(None, description="The next script or pattern fails with this, at a limit of its own.")
    stop: Literal["cancelled", "interrupted"] | None = Field(None, description="The run is stopped there instead.")


class ExpectedCall(Settings):
    shorthand = "operation"

    operation: Words = Field(description="The operation's name.")
    inputs: Names = Field({}, description="Inputs that it must have got. Others are not compared.")


class Expectations(Settings):
    status: Literal["success", "error", "waiting", "cancelled", "interrupted"] | None = Field(
        None, description="By default success, or what `error` or `waiting` implies."
    )
    result: Any = Field(None, description="The run's result.")
    contains: Any = Field(None, description="A part of the result: text, some keys of a mapping, or a list of such.")
    error: Any = Field(None, description="Text that the run's error contains.")
    globals: Names = Field({}, description="Globals at the end. Others are not compared.")
    calls: list[ExpectedCall] | None = Field(None, description="All operations after the first, in start order.")
    messages: list[Words] = Field([], description="Texts that messages of the log contain, in order.")
    waiting: list[Words] | None = Field(None, description="For each open question, text that it contains.")
    state: Names = Field({}, description="State at the end, by key. Null is for a key that is not set.")

    @field_validator("contains")
    @classmethod
    def _is_something(cls, raw: Any) -> Any:
        if any(part in (None, "", {}, []) for part in (raw if raw and isinstance(raw, list) else [raw])):
            raise ValueError("is empty, and so would hold for any result; name a part of the result")
        return raw


class Amendment(Settings):
    values: Names = Field({}, description="What `--set` has given.")
    points: dict[str, tuple[NonNegativeInt, str, PositiveInt]] = Field(
        description="By branch: the number of effects before the point, the step or round there, and its count."
    )
    branches: dict[str, NonNegativeInt] = Field({}, description="By loop or turn: the first branch after the point.")
    id: Words = Field("", description="For a fork, the run's id from there on.")
    origin: Words | None = Field(None, description="For a fork, the run's id at its start.")


class CaseFile(Settings):
    """A test, or one of its `turns` together with the keys that they share."""

    hints = {"turn": 'write "turns", with a list of them'}  # noqa: RUF012

    description: str | None = Field(None, description="What the test shows.")
    operation: Words | None = Field(None, description="The operation to run. By default the project's first.")
    step: Words | None = Field(None, description="Run only this step of it, on `inputs` and `globals`.")
    inputs: Names = Field({}, description="Its inputs.")
    variables: Names = Field({}, description="Values for project variables and declared globals.")
    globals: Names = Field({}, description="Further globals to start with, such as those of an API request.")
    state: Names = Field({}, description="The state to start with, by key.")
    now: Annotated[Any, PlainValidator(_moments)] = Field(
        DEFAULT_NOW, description="The time at the start, or a list with the time for each look at the clock."
    )
    seed: Words = Field(DEFAULT_SEED, description="Decides all random values.")
    run_id: Words = Field(DEFAULT_RUN_ID, pattern="^[0-9a-z]{1,32}$", description="The run's id.")
    amendments: list[Amendment] = Field([], description="What forks and `resume --set` have changed during the run.")
    prompts: bool = Field(False, description="Requests are compared with the wording of their prompts.")
    answers: Names = Field({}, description="By operation and step: one answer, or a list of them.")
    expect: Annotated[Expectations, BeforeValidator(lambda raw: raw or {})] = Field(
        default_factory=Expectations.model_construct, description="How the run must end."
    )
