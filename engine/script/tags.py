"""References to other parts of a project, such as `<TAG>operation:Name</TAG>`."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from engine.data.values import Value, quoted
from engine.errors import ScriptError
from engine.script.values import to_text

Kind = Literal["operation", "script", "connection"]


class Reference(NamedTuple):
    kind: Kind
    name: str
    offset: int


_TAG = re.compile(r"<TAG>([^<>]*+(?:(?!</?TAG>)[<>][^<>]*+)*+)</TAG>", re.IGNORECASE)
_START = re.compile(r"\s*<TAG>(\w+):([^<]*)", re.IGNORECASE)
_PREFIXES: dict[str, Kind] = {
    "operation": "operation",
    "script": "script",
    "endpoint": "connection",
    "activity": "connection",
    "email": "operation",
}
_DESKTOP_FOLDERS: dict[str, Kind] = {
    "operations": "operation",
    "email messages": "operation",
    "scripts": "script",
    "sources": "connection",
    "targets": "connection",
}
_WORDS = {"operation": "an operation", "script": "a script", "connection": "a connection"}


@lru_cache(maxsize=1024)
def read_tag(text: str) -> tuple[Kind, str] | None:
    """The kind and name that the text refers to, if it is a reference."""
    match = _TAG.fullmatch(text.strip())
    if match is None:
        return None
    prefix, _, name = match[1].partition(":")
    kind = _PREFIXES.get(prefix.strip().lower())
    if kind == "connection":
        # The connector comes first. An activity's own type and name, which follow its connection, mean nothing here.
        name = name.split("/", 1)[-1]
        name = name.partition("/")[0] if prefix.strip().lower() == "activity" else name
    elif kind is None:
        folder, _, path = match[1].partition("/")
        kind, name = _DESKTOP_FOLDERS.get(folder.lower()), path.rpartition("/")[2]
    return (kind, name.strip()) if kind and name.strip() else None


def read_start(text: str) -> tuple[Kind, str] | None:
    """The kind, and how the name starts, if the text is the start of a reference."""
    match = _START.fullmatch(text)
    kind = match and _PREFIXES.get(match[1].lower())
    return (kind, match[2].strip()) if match and kind else None


def parse_reference(value: Value, kind: Kind) -> str:
    """The name in a reference of the given kind. Raises ScriptError for any other text."""
    found = read_tag(text := to_text(value))
    if found and found[0] == kind:
        return found[1]
    prefix = "endpoint:" if kind == "connection" else f"{kind}:"
    name = text if re.fullmatch(r"[\w -]{1,100}", text) else "Name"
    fault = f"refers to {_WORDS[found[0]]}, not" if found else "is not a reference"
    raise ScriptError(f'{quoted(text)} {fault} to {_WORDS[kind]}; write "<TAG>{prefix}{name}</TAG>"')
