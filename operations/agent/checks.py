"""What `check` finds in an `agent` step."""

import re
from typing import Any

from engine import StepCheck, Template, suggest
from operations.agent.settings import AgentSettings, ApiEntry, McpEntry, OperationEntry, SearchEntry
from operations.agent.tools import clash
from operations.models.providers.base import CHOICE_KEYWORDS

_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")


def check_agent(settings: AgentSettings, check: StepCheck) -> None:
    entries = [tool.written for tool in settings.tools]
    named: dict[str, OperationEntry] = {}
    for entry in entries:
        if isinstance(entry, Template):
            _check_template(entry, check)
        elif isinstance(entry, McpEntry) and entry.allow == []:
            check.warn('"allow" is empty, so the model gets no tool of this server', entry.mcp)
        elif isinstance(entry, OperationEntry):
            _check_description(entry.operation, entry.operation, check)
            check.inputs(entry.operation, entry.with_)
            first = named.setdefault(entry.tool_name, entry)
            # Entries with conditions may exclude each other.
            if first is not entry and not (first.if_ and entry.if_):
                sources = (f'the operation "{one.operation}"' for one in (first, entry))
                check.error(clash(entry.tool_name, *sources), entry.operation)
    searches = [entry for entry in entries if isinstance(entry, SearchEntry) and not entry.if_]
    sources_by_name = {name: f'the operation "{entry.operation}"' for name, entry in named.items() if not entry.if_}
    for entry in searches:
        source = f'the search of "{entry.search}"'
        if entry.tool_name in sources_by_name:
            check.error(clash(entry.tool_name, sources_by_name[entry.tool_name], source), entry.search)
        sources_by_name[entry.tool_name] = source
    settings.usage_read.update(name for name in ("cost", "cached_tokens") if check.reads(f"usage.{name}"))
    if apis := [entry for entry in entries if isinstance(entry, ApiEntry)]:
        _check_apis(apis, sources_by_name, check)
    choice = settings.tool_choice
    if choice.is_constant and choice.written and all(isinstance(entry, OperationEntry) for entry in entries):
        known = [*CHOICE_KEYWORDS, *named]
        if choice.written not in (*known, *(entry.operation for entry in named.values())):
            check.error(unknown_choice(str(choice.written), known), choice)
    if settings.fallback and not (settings.fallback.connection or settings.fallback.model):
        check.error('"fallback" needs "connection", "model" or both')


def _check_apis(apis: list[ApiEntry], sources: dict[str, str], check: StepCheck) -> None:
    from operations.agent.api_tools import MOST_TOOLS, check_api

    for entry in apis:
        names = check_api(entry, check)
        if (count := len(sources) + len(names)) > MOST_TOOLS:
            problem = f'with "{entry.api}" the model would get {count:,} tools, and providers take {MOST_TOOLS} at most'
            check.error(f'{problem}; narrow "allow", as in "allow: [getOrder, list*]"', entry.api)
        elif same := next(filter(sources.__contains__, names), None):
            check.error(clash(same, sources[same], f'an operation of the API "{entry.api}"'), entry.api)
        elif not entry.if_:
            sources |= dict.fromkeys(names, f'an operation of the API "{entry.api}"')


def unknown_choice(choice: str, known: list[str]) -> str:
    return f'"tool_choice" is "{choice}", which is not one of this agent\'s tools' + suggest(choice, known)


def _check_template(template: Template[Any], check: StepCheck) -> None:
    for name in dict.fromkeys(single or double for single, double in _QUOTED.findall(template.written)):
        if check.operation(name):
            check.refer(name, "tool", template)
            _check_description(name, template, check)


def _check_description(name: str, at: Any, check: StepCheck) -> None:
    operation = check.operation(name)
    if operation and not (operation.description or "").strip():
        check.warn(f'the tool "{name}" has no "description", so the model has to guess what it does', at)
