"""A `knowledge` connection as a tool."""

from __future__ import annotations

from collections.abc import Mapping

from engine import Schema, StepContext, Value
from operations.agent.settings import SearchEntry
from operations.agent.tools import OfferedTool
from operations.knowledge.step import search
from operations.models.providers.base import Tool
from operations.models.providers.messages import Call, Json

_QUERY = {"type": "string", "description": "Words that the passage is likely to contain"}
_ARGUMENTS = Schema({"type": "object", "properties": {"query": _QUERY}, "required": ["query"]})


class SearchTool(OfferedTool):
    def __init__(self, entry: SearchEntry, step: StepContext) -> None:
        self._connection, self._limit = str(entry.search), entry.limit
        about = step.project.connection(self._connection).description
        description = f'Search the documents "{self._connection}" by keywords, for passages and their sources. {about}'
        declaration = Tool(entry.tool_name, description.strip(), _ARGUMENTS.schema)
        super().__init__(declaration, f'the search of "{self._connection}"', entry.timeout)

    def faults(self, arguments: Json) -> list[str]:
        return _ARGUMENTS.faults(arguments)

    def mended(self, arguments: Json) -> Json:
        return arguments

    def run(self, call: Call, arguments: Json, step: StepContext, handed_down: Mapping[str, object]) -> Value:
        passages = search(self._connection, arguments["query"], self._limit, step)
        found = [{name: part for name, part in passage.items() if name != "score"} for passage in passages]
        return found or "No passage has any of these words."
