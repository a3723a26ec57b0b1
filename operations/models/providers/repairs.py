"""The few changes that make a model's calls safe to send back. They depend on nothing but the conversation."""

import re
from collections.abc import Collection
from typing import Any

from engine import from_json, to_json
from operations.models.providers.base import SentCall
from operations.models.providers.errors import excerpt
from operations.models.providers.messages import Call

STAND_IN_NAME = "invalid_tool_name"

PORTABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


def repaired_call(sent: SentCall, taken_ids: set[str], tool_names: Collection[str]) -> Call:
    """A call that any request may hold. Its id is added to `taken_ids`."""
    arguments, invalid = _repaired_arguments(sent.arguments)
    name = legal_name(sent.name, tool_names)
    if name != sent.name:
        problem = f'there is no tool named "{excerpt(sent.name, 100)}"' if sent.name else "the call names no tool"
        invalid = f"{problem}; the tools are: {', '.join(tool_names) or '(none)'}"
    call: Call = {"id": claim_id(sent.id, taken_ids), "name": name, "arguments": arguments}
    if invalid:
        call["invalid"] = invalid
    return call


def legal_name(name: Any, tool_names: Collection[str]) -> str:
    return name if isinstance(name, str) and (name in tool_names or PORTABLE_NAME.fullmatch(name)) else STAND_IN_NAME


def is_portable_id(call_id: str) -> bool:
    """Mistral is the strictest: exactly nine letters or digits."""
    return len(call_id) == 9 and call_id.isascii() and call_id.isalnum()


def claim_id(wanted: Any, taken_ids: set[str]) -> str:
    """Take the wanted id if it is usable and free, or else a new portable one."""
    call_id = wanted if isinstance(wanted, str) and wanted.strip() else ""
    number = len(taken_ids)
    while not call_id or call_id in taken_ids:
        number += 1
        call_id = f"c{number:08d}"
    taken_ids.add(call_id)
    return call_id


def arguments_object(sent: Any, call: Call) -> Any:
    """The arguments for a provider that holds them as an object."""
    return sent if isinstance(sent, dict) else from_json(call["arguments"])


def _repaired_arguments(sent: Any) -> tuple[str, str]:
    """The arguments as text, and why they are invalid if they are."""
    if isinstance(sent, dict):
        return to_json(sent), ""
    if sent is None or (isinstance(sent, str) and not sent.strip()):
        return "{}", ""
    if isinstance(sent, str):
        try:
            if isinstance(from_json(sent), dict):
                return sent.removeprefix("\ufeff"), ""
        except ValueError as error:
            return "{}", f"the arguments are not valid JSON ({error}): {excerpt(sent, 300)}"
    return "{}", f"the arguments must be a JSON object, but were: {excerpt(sent, 300)}"
