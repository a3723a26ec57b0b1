"""What an `agent` step looks like in a project."""

from __future__ import annotations

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from engine import (
    Condition,
    ConnectionReference,
    Duration,
    FieldType,
    InputName,
    Loading,
    OperationReference,
    Schema,
    ServiceOperationName,
    Settings,
    Template,
    tool_name,
)
from operations.models.providers.base import Tool
from operations.models.providers.repairs import PORTABLE_NAME

_MARKUP = re.compile(r"\{[{%]")

ModelConnectionName = Annotated[str, ConnectionReference("models")]


class _Entry(Settings):
    if_: Condition | None = Field(None, alias="if", description="The model is offered this only if this holds.")
    timeout: Duration | None = Field(None, description="Seconds for one call. The model is told of a time-out.")


def _portable(name: str) -> str:
    if not PORTABLE_NAME.fullmatch(name):
        raise ValueError('should be up to 64 letters, digits, "_" and "-", and start with a letter')
    return name


_ToolName = Annotated[str, AfterValidator(_portable)]


class OperationEntry(_Entry):
    shorthand = "operation"

    operation: Annotated[str, OperationReference("tool")] = Field(description="The operation, with its chain.")
    name: _ToolName | None = Field(None, description="What the model calls it. By default its name in snake_case.")
    with_: dict[InputName, Template[Any]] = Field(
        {}, alias="with", description="Fixed inputs, which the model can neither see nor set."
    )
    final: bool = Field(False, description="Its answer is the agent's, without another model call.")

    @property
    def tool_name(self) -> str:
        return str(self.name or tool_name(self.operation))


class McpEntry(_Entry):
    mcp: Annotated[str, ConnectionReference("mcp")] = Field(description="The connection to an MCP server.")
    allow: list[str] | None = Field(None, description="The server's tools that the model gets. By default all.")
    prefix: str = Field("", description="Put before each tool's name, to keep it apart from another's.")
    approval: bool = Field(False, description="A person approves each call, seeing its arguments.")


class ApiEntry(_Entry):
    api: Annotated[str, ConnectionReference("http")] = Field(description="A connection with `openapi`.")
    allow: list[ServiceOperationName] | None = Field(
        None, description="Its operations that the model gets, with `*` for any text."
    )
    approval: Literal["writes", "all", "none"] = Field("writes", description="The calls that a person approves.")
    with_: dict[InputName, Template[Any]] = Field(
        {}, alias="with", description="Fixed parameters, which the model can neither see nor set."
    )
    prefix: str = Field(
        "", pattern=r"^([A-Za-z][A-Za-z0-9_-]*)?$", description="Put before each tool's name, to keep it apart."
    )

    @cached_property
    def offers(self) -> list[Any]:
        """The step's check fills this in, for all runs."""
        return []


class SearchEntry(_Entry):
    search: Annotated[str, ConnectionReference("knowledge")] = Field(
        description="A connection of the type `knowledge`."
    )
    name: _ToolName | None = Field(None, description="What the model calls it. By default `search_` and that name.")
    limit: int = Field(5, ge=1, le=1000, description="The most passages for one query.")

    @property
    def tool_name(self) -> str:
        return str(self.name or tool_name(f"search {self.search}"))


_SHAPES: dict[str, type[_Entry]] = {
    "operation": OperationEntry,
    "mcp": McpEntry,
    "api": ApiEntry,
    "search": SearchEntry,
}


class ToolEntry(FieldType):
    """An operation, an MCP server, an API, documents to search, or a template that gives names of operations."""

    def __init__(self, written: OperationEntry | McpEntry | ApiEntry | SearchEntry | Template[Any] | None) -> None:
        self.written = written

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        if isinstance(raw, str) and _MARKUP.search(raw):
            return cls(Template.read(Any, raw, loading, "tools"))
        keys = raw if isinstance(raw, dict) else ()
        shape = next((_SHAPES[key] for key in ("mcp", "api", "search") if key in keys), OperationEntry)
        return cls(loading.validate(shape, raw, loading.where(raw), "a tool"))  # type: ignore[arg-type]

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [shape.model_json_schema() for shape in _SHAPES.values()]}


class Fallback(Settings):
    connection: ModelConnectionName | None = Field(None, description="The connection. By default the agent's own.")
    model: Template[str] | None = Field(None, description="The model. By default the agent's own.")
    options: Template[dict[str, Any]] = Field(Template({}), description="Its options. The agent's are not sent to it.")


class AgentSettings(Settings):
    connection: ModelConnectionName = Field(description="The connection to a model provider.")
    model: Template[str] = Field(description="The model's name. On Azure it is the deployment's.")
    system: Template[str] = Field(Template(""), description="The system prompt.")
    prompt: Template[str] = Field(description="The user's message.")
    attachments: Template[Any] | None = Field(None, description="Files that go with it: images, PDFs and text.")
    tools: list[ToolEntry] = Field(
        [],
        description="Names of operations, a template of such, `{operation}`, `{mcp}`, `{api}` or `{search}`.",
    )
    tool_choice: Template[str] = Field(
        Template(""), description="For the first round: `auto`, `none`, `required`, or the tool to call."
    )
    parallel_tool_calls: Template[bool] | None = Field(
        None, description="With `false`, only the first call of each turn is kept."
    )
    output: Schema | None = Field(None, description="A JSON Schema for the answer, which is then given as data.")
    session: Template[str] = Field(Template(""), description="The key of a stored conversation. Empty means none.")
    history: Template[NonNegativeInt] = Field(Template(20), description="How many of its exchanges the model sees.")
    stream: Template[bool] = Field(Template(False), description="Show the text as it arrives.")
    max_iterations: Template[NonNegativeInt] = Field(Template(10), description="The most rounds of tool calls.")
    max_total_tokens: Template[PositiveInt] | None = Field(
        None, description="The most tokens in and out, with those of agents that are its tools."
    )
    max_cost: Template[PositiveFloat] | None = Field(None, description="The same in dollars.")
    cache: Template[bool] = Field(
        Template(False), description="Ask Anthropic to cache the prompt. Others do so unasked."
    )
    max_repeats: Template[Annotated[int, Field(ge=2)]] = Field(
        Template(3), description="This many rounds in a row that only repeat earlier calls and results end the loop."
    )
    max_result_chars: Template[PositiveInt] = Field(Template(50_000), description="A longer tool result is cut.")
    max_corrections: Template[NonNegativeInt] = Field(
        Template(2), description="How often an answer that is empty or does not fit `output` is sent back."
    )
    on_limit: Template[Literal["fail", "answer"]] = Field(
        Template("fail"), description="At a limit, `fail`, or ask once more for an `answer` without tools."
    )
    fallback: Fallback | None = Field(None, description="The model that takes over when requests to this one fail.")
    options: Template[dict[str, Any]] = Field(
        Template({}), description="Added to each request as given, such as `temperature`."
    )

    @field_validator("tools", mode="before", json_schema_input_type=list[ToolEntry] | str)
    @classmethod
    def _template_is_enough(cls, raw: Any) -> Any:
        return [raw] if isinstance(raw, str) and _MARKUP.search(raw) else raw

    @cached_property
    def usage_read(self) -> set[str]:
        """Which of `cost` and `cached_tokens` the project reads of `$usage`. The step's check fills this in."""
        return set()

    @cached_property
    def declarations(self) -> dict[tuple[int, str], Tool]:
        """What the model is told of each operation, by its place in `tools`. Filled on first use, for all runs."""
        return {}
