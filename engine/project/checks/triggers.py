"""Checks of what starts an operation from outside: an API request, a chat, a schedule or an MCP client."""

from engine.errors import Position, suggest
from engine.project.loading.context import Loading
from engine.project.loading.facts import Node
from engine.project.model.api import REQUEST, Api, Route, is_credential_header
from engine.project.model.definition import Definition
from engine.project.model.names import tool_name
from engine.project.model.project_file import Operation
from engine.project.source.yaml_nodes import position_of
from engine.project.templates.template import Template

_HEADER_ADVICE = 'check a key with the trigger\'s "auth", and have other values sent as inputs or under another name'


def check_triggers(definition: Definition) -> None:
    loading = definition.loading
    _check_tools(definition)
    _check_chats(definition)
    _check_hidden_headers(loading)
    taken: dict[object, tuple[str, Route]] = {}
    for name, operation in definition.operations.items():
        if api := operation.api:
            _check_api(api, operation, loading)
            first, route = taken.setdefault((api.method, api.path.shape), (name, api.path))
            if first != name:
                clash = f'{api.method} {route.text} already starts "{first}" ({route.position})'
                loading.error(api.path.position, f"{clash}; change the path or the method")
        for input_name, declared in operation.inputs.items() if operation.schedule else ():
            if declared.required and input_name.lower() not in definition.global_places:
                position = position_of(input_name, definition.nodes[Node("operation", name)])
                loading.error(position, f'a schedule cannot give the input "{input_name}"; give it a "default"')


def _check_hidden_headers(loading: Loading) -> None:
    """A header such as X-Partition-Key is masked for its name alone, and its reader would take the mask for data."""
    for read in loading.facts.reads:
        header = read.name.lower().partition(f"{REQUEST}.headers.")[2].partition(".")[0]
        if header not in ("", "authorization") and is_credential_header(header):
            message = f'the header "{header}" is named like a credential, so a run sees only *** for it'
            loading.mistake(read.locate(), f"{message}; {_HEADER_ADVICE}")


def _check_tools(definition: Definition) -> None:
    taken: dict[str, str] = {}
    for name, operation in definition.operations.items():
        if not operation.mcp:
            continue
        at, tool = definition.nodes[Node("operation", name)], tool_name(name)
        if (first := taken.setdefault(tool, name)) != name:
            definition.loading.error(at, f'"{first}" and "{name}" would both be the tool "{tool}"; rename one of them')
        if not operation.description:
            definition.loading.warn(at, f'"{name}" is offered over MCP; give it a "description" for models to read')


def _check_chats(definition: Definition) -> None:
    loading, taken = definition.loading, dict[str, str]()
    for name, operation in definition.operations.items():
        if not (chat := operation.chat):
            continue
        at, model = definition.nodes[Node("operation", name)], chat.name or tool_name(name)
        if (first := taken.setdefault(model, name)) != name:
            loading.error(at, f'"{first}" and "{name}" would both be the model "{model}"; give one another "name"')
        into, known = chat.into or operation.text_input(), [*operation.inputs, *definition.globals]
        if into is None:
            loading.error(at, f'"{name}" has no text input for its chat; declare one, or name a global as "into"')
        elif into.lower() not in map(str.lower, known):
            loading.error(
                at, f'the chat\'s "into" is "{into}", which is no input or declared global' + suggest(into, known)
            )
        for key, declared in operation.inputs.items() if into else ():
            if declared.required and key.lower() != str(into).lower():
                loading.error(position_of(key, at), f'a chat cannot give the input "{key}"; give it a "default"')
        if chat.auth:
            _check_key(chat.auth.key, at, loading)


def _check_api(api: Api, operation: Operation, loading: Loading) -> None:
    at, inputs = api.path.position, {name.lower() for name in operation.inputs}
    for name in api.path.parameters:
        if name.lower() not in inputs:
            hint = suggest(name, operation.inputs) or '; declare it under "inputs"'
            loading.error(at, f'the path names "{name}", which is no input of this operation' + hint)
    if api.path.shape[:1] == ("api",):
        loading.warn(at, f'this is served as /api{api.path.text}, because "/api" is added to every path')
    if api.auth is None:
        return
    if api.method == "GET" and api.auth.bearer is None:
        loading.error(at, "a signature covers the body, and a GET has none; use POST, or a bearer token")
    _check_key(api.auth.key, at, loading)


def _check_key(key: Template[str], at: Position, loading: Loading) -> None:
    if key.is_constant:
        advice = 'declare a variable such as "key: {env: API_KEY, secret: true}", and write "{{ key }}" here'
        if str(key.written).strip():
            loading.warn(key.position or at, f"this key is written in the project; {advice}")
        else:
            loading.error(key.position or at, f"this key is empty; {advice}")
