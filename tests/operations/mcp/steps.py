"""A step kind that lists or calls MCP tools directly, so that these tests need no model."""

from importlib.metadata import EntryPoint
from typing import Any

from engine import Settings, StepKind, Template
from engine.project.loading.kinds import STEPS
from operations.mcp.tools import call_tool, list_tools


class Use(Settings):
    shorthand = "tool"
    tool: str | None = None
    arguments: Template[dict[str, Any]] = Template({})
    repeatable: bool = False


def use(settings, step):
    if settings.tool is None:
        return list_tools(step, "Files")
    return call_tool(step, "Files", settings.tool, step.render(settings.arguments), repeatable=settings.repeatable)


USE = StepKind(Use, use)
ENTRY = EntryPoint("test.mcp", "tests.operations.mcp.steps:USE", STEPS)
