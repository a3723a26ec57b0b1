"""Recognises a tool call that a model has written into its text, as it does when its server misses the call's format.

Such a call is never parsed for running. Text that quotes one within a sentence is an ordinary answer.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Sequence

from engine import Value
from operations.models.providers.base import Tool

# What opens a call in the chat templates of Qwen, Hermes, GLM, Llama, Mistral, DeepSeek, Kimi, Gemma, Phi and others.
_MARKER = (
    r"<[|\uff5c]?(?:\w{1,12}[:|\uff5c])?(?:start_)?(?:tool|function)[_\u2581-]?(?:calls?|use|code)"
    r"(?:[_\u2581](?:section|begin|start|list)){0,2}[|\uff5c]?>"
    r"|<\|python_(?:tag|start)\|>|\[TOOL_(?:CALLS?|REQUEST)\]|```tool_(?:calls?|code|use)|functools(?=\[\s*\{)"
)
# These have the tool's name right after them.
_NAMING = (
    r"<function=|<(?:[|\uff5c]?\w{1,12}[:|\uff5c])?(?:invoke|function|tool_call|tool) name=|to=(?=functions\.)"
    r"|\[Calling tool:? |Action: (?=\S{1,99}\s+Action Input:)"
)
_OPENING = re.compile(rf"(?P<marker>{_MARKER})|{_NAMING}", re.IGNORECASE)
_NAME = r"[\w.-]{1,128}"
_PAYLOAD = re.compile(
    rf"""\s*(?:```\w*\s*)?(?:(?:\[\s*)?\{{\s*["']|<[|\uff5c\w]"""
    rf"""|\[?(?:call:)?{_NAME}(?:[({{\[]|\s*<[|\uff5c]|\s*<arg_key>|\s+\{{))"""
)
_WORD = re.compile(_NAME)
_JSON_START = r"""(?:\[\s*)?\{\s*["']"""
_JSON = re.compile(_JSON_START)
_NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function", "function_name", "action", "recipient_name", "call")
_ARGUMENT_KEYS = (
    *("arguments", "parameters", "args", "kwargs", "params", "input"),
    *("action_input", "tool_input", "tool_args", "toolArgs"),
)
_CALL_TYPES = ("function", "function_call", "tool", "tool_call", "tool_use")
_WRAPPERS = ("tool_calls", "tool_call", "tool_uses", "tool_use", "function", "function_call", "functionCall", "calls")
_REPORT_KEYS = ("result", "output", "response", "status", "error")
_BROKEN_JSON = re.compile(
    rf"""["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["']({_NAME})["']\s*,\s*["'](?:{"|".join(_ARGUMENT_KEYS)})["']"""
)
# As in `[look_up(key="a")]`, `print(default_api.ping())`, `look_up {"key": "a"}` or `<look_up><key>a</key></look_up>`.
_CODE = re.compile(
    rf"""^[ \t]*(?:(?:\[|print\()?({_NAME})(?:\(\s*(?:\w+\s*[=:]|[{{"')])|\s?\{{\s*["}}])|<({_NAME})[\s/>])""", re.M
)
_CODE_END = re.compile(r"[)\]}>];?\s*(?:```)?\s*\Z")
_ONLY_TAGS = re.compile(r"\s*<(tool_call|function_call|tool_use)>.*</\1>\s*", re.DOTALL | re.IGNORECASE)
_LINE_END = re.compile(r"[ \t\r;]*(?:</\w+>)?(?:\n|```|<\||\Z)")
_PREFIX = re.compile(r"^(?:functions|tools?|default_api)\.")
_NEAR = 300
# How many pieces of invalid JSON are looked at, since each costs a pass over the text.
_MOST_BROKEN = 50
_decode = json.JSONDecoder(strict=False).raw_decode


def _key(name: str) -> str:
    return re.sub(r"\W", "_", _PREFIX.sub("", name)).lower()


class WrittenCalls:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.parameters = {_key(tool.name): set(tool.schema.get("properties", ())) for tool in tools}
        self._names = {tool.name for tool in tools}

    def are_in(self, text: str) -> bool:
        return (
            bool(_ONLY_TAGS.fullmatch(text))
            or self._has_marked(text)
            or self._has_json(text)
            or self._ends_in_code(text)
        )

    def is_call_by(self, members: set[str], data: Value) -> bool:
        """Whether the data is a call, and one of these members is part of what makes it one."""
        return not members.isdisjoint((*_NAME_KEYS, *_ARGUMENT_KEYS, *_WRAPPERS)) and self._is_call(data)

    def _is_tool(self, name: Value) -> bool:
        return isinstance(name, str) and _key(name) in self.parameters

    def _has_marked(self, text: str) -> bool:
        fences = counted = 0
        for found in _OPENING.finditer(text):
            start, end = found.span()
            fences, counted = fences + text.count("```", counted, start), start
            line = text[max(start - _NEAR, 0) : start].rpartition("\n")[2]
            after = text[end : end + _NEAR]
            if line.replace("```", "").count("`") % 2 and line.strip() != "`":
                continue
            names_tool = any(map(self._is_tool, _WORD.findall(after)))
            if found["marker"]:
                first = _WORD.match(after.lstrip())
                has_call = bool(_PAYLOAD.match(after) or (first and _is_alone(first) and self._is_tool(first[0])))
                has_call = has_call or bool(first and not line.strip() and self._is_tool(first[0]) and "</" in after)
                has_call = has_call or not (line.strip() or after.strip())
            else:
                has_call = names_tool or (not line.strip() and found[0].startswith("<function="))
            # A block of code with somebody else's tool is an example.
            if has_call and (names_tool or not fences % 2):
                return True
        return False

    def _has_json(self, text: str) -> bool:
        end = broken = 0
        while broken < _MOST_BROKEN and (found := _JSON.search(text, end)):
            start = found.start()
            opens_line = (
                not text[max(start - _NEAR, 0) : start].rpartition("\n")[2].removeprefix("```json").strip(" \t`")
            )
            try:
                data, end = _decode(text, start)
            except (ValueError, RecursionError):
                named = _BROKEN_JSON.search(text, start, start + _NEAR)
                if named and self._is_tool(named[1]) and (opens_line or _CODE_END.search(text[-_NEAR:])):
                    return True
                end, broken = found.end(), broken + 1
                continue
            if (opens_line or _LINE_END.match(text, end)) and self._is_call(data):
                return True
        return False

    def _is_call(self, data: Value, depth: int = 0) -> bool:
        if isinstance(data, list) and depth < 5:
            return any(self._is_call(item, depth + 1) for item in data)
        if not isinstance(data, dict) or depth >= 5:
            return False
        for key in _NAME_KEYS:
            if self._is_tool(name := data.get(key, "")):
                rest = data.keys() - ({key, "type", "id"} if data.get("type") in _CALL_TYPES else {key})
                # Without a member for arguments, it may be a record such as `{"id": 7, "name": "Refund"}`.
                if rest <= self.parameters[_key(name)] and _PREFIX.sub("", name) in self._names:
                    return True
                # A report of a call has its result, and a tool's declaration has a schema.
                given = [data[one] for one in _ARGUMENT_KEYS if one in data]
                if not given or not rest.isdisjoint(_REPORT_KEYS):
                    return False
                return not ("description" in data and _declares_parameters(given[0]))
        if len(data) == 1:
            ((name, given),) = data.items()
            if self._is_tool(name) and isinstance(given, dict) and given.keys() <= self.parameters[_key(name)]:
                return True
        return any(self._is_call(data[key], depth + 1) for key in _WRAPPERS if key in data)

    def _ends_in_code(self, text: str) -> bool:
        """Within a program, a line that calls a function of the same name is no call of the tool."""
        if not _CODE_END.search(text.rstrip()[-_NEAR:]):
            return False
        before, fence, _ = text.rstrip().removesuffix("```").rpartition("```")
        if fence and text.rstrip().endswith("```"):
            block = text[len(before) :].partition("\n")[2].lstrip()
            found = _CODE.match(block)
        else:
            block = text.rstrip().rpartition("\n\n")[2]
            found = next((one for one in _CODE.finditer(block) if self._is_tool(one[1] or one[2])), None)
        if not found or not self._is_tool(name := found[1] or found[2]):
            return False
        # An answer may be XML whose root happens to have a tool's name.
        return not found[2] or set(re.findall(r"<(\w+)", block[found.end() :])) <= self.parameters[_key(name)]


def _is_alone(word: re.Match[str]) -> bool:
    return word.string[word.end() :].lstrip(" ")[:1] in ("", "\n", "<")


def _declares_parameters(parameters: Value) -> bool:
    """Whether this describes a tool's parameters, and does not give values for them."""
    if not isinstance(parameters, dict):
        return True
    return "properties" in parameters or all(isinstance(one, dict) for one in parameters.values())


class Gate:
    """Lets a streamed reply through up to where a call may begin, and the rest once the reply has proved to be none."""

    # The most characters that a call's opening marker has, apart from a tool's name.
    _UNDECIDED = 40
    _SUSPECT = re.compile(rf"(?:```\w*\s*)?(?:{_MARKER}|{_NAMING}|{_JSON_START})|^Action: |<\|", re.I | re.M)
    _MAY_OPEN = re.compile(r"[<\[{`]")
    _LINE_START = re.compile(rf"(?:```\w*\s*)?^[ \t]*(?:\[|print\(|<)?({_NAME})(?:([ :(]?\Z)|[({{>/]| \{{)", re.M)

    def __init__(self, calls: WrittenCalls, is_call: Callable[[str], bool]) -> None:
        self._names = calls.parameters
        self._openings = (*calls.parameters, "action", "print", "functools", "functions_", "default_api_")
        self._is_call = is_call
        self._pieces: list[str] = []
        self._shown = 0
        # The last character shown, which tells whether a line begins, followed by the text that is held back.
        self._window = "\n"
        self._is_shut = False

    def feed(self, text: str) -> str:
        self._pieces.append(text)
        if self._is_shut or not text:
            return ""
        window = self._window + text
        stops = [len(window)]
        if suspect := self._SUSPECT.search(window, 1):
            stops.append(suspect.start())
            self._is_shut = True
        if opener := self._MAY_OPEN.search(window, max(len(window) - self._UNDECIDED, 1)):
            stops.append(len(window[: opener.start()].rstrip("`")) or 1)
        for line in self._LINE_START.finditer(window, 1):
            name = _key(line[1])
            if line[2] is not None:
                stops += [line.start()] * any(one.startswith(name) for one in self._openings)
            elif name in self._names:
                stops.append(line.start())
                self._is_shut = True
        stop = max(min(stops), 1)
        self._window, self._shown = window[stop - 1 :], self._shown + stop - 1
        return window[1:stop]

    def finish(self) -> str:
        text = "".join(self._pieces)
        return "" if self._shown == len(text) or self._is_call(text) else text[self._shown :]
