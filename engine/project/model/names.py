"""Field types for names. Using one is how a step kind declares a reference, so checks and the graph name no kind."""

from __future__ import annotations

import re
from itertools import filterfalse
from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.facts import Node, Use, named
from engine.project.loading.settings import HOLDS

_GLOBAL_NAME = re.compile(r"[^\s${}]+")


class _Name:
    """Goes in `Annotated[str, ...]`. The name keeps its position."""

    _holds = "input"

    def _declare(self, name: str, loading: Loading) -> None:
        """Note the facts that follow from the name."""

    def _read(self, raw: Any, info: core_schema.ValidationInfo[Any]) -> str:
        if isinstance(raw, bool) or not isinstance(raw, str | int) or raw == "":
            raise ValueError(f"should be a name, not {show(raw)}")
        name = raw if isinstance(raw, str) else str(raw)
        self._declare(name, info.context)
        return name

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self._read)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "string", HOLDS: self._holds}


class OperationReference(_Name):
    """The name of an operation, drawn in the graph as an edge of this kind."""

    _holds = "operation"

    def __init__(self, edge: str = "call") -> None:
        self._edge = edge

    def _declare(self, name: str, loading: Loading) -> None:
        position = loading.where(name)
        loading.facts.refer(Node("operation", str(name)), lambda: position, self._edge)


class ConnectionReference(_Name):
    """The name of a connection whose type serves this purpose, such as "http"."""

    _holds = "connection"

    def __init__(self, *purposes: str) -> None:
        self._purposes = purposes

    def _declare(self, name: str, loading: Loading) -> None:
        position = loading.where(name)
        loading.facts.refer(Node("connection", str(name)), lambda: position, purposes=self._purposes)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return super().__get_pydantic_json_schema__(schema, handler) | {"x-purposes": list(self._purposes)}


class _OfService(_Name):
    _holds = "service operation"


class _SetsGlobal(_Name):
    _holds = "global"

    def _declare(self, name: str, loading: Loading) -> None:
        facts, position = loading.facts, loading.where(name)
        if name == "Source":
            facts.globals_named_source.append(position)
        if _GLOBAL_NAME.fullmatch(name):
            facts.writes.append(name)
            facts.uses.append(Use("will set", name))
            facts.namings.append(named(name, position))
            if "." in name:
                facts.dotted_writes.append(facts.namings[-1])
        else:
            plain_name = re.sub(r"\s+", "_", name.strip("${} ")) or "name"
            loading.error(position, f'"{name}" is not a name for a global; write "{plain_name}"')


def tool_name(name: str) -> str:
    """An operation's name in snake_case, within what every model provider accepts."""
    import unicodedata

    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    letters = "".join(filterfalse(unicodedata.combining, unicodedata.normalize("NFKD", spaced.casefold())))
    words = "_".join(re.findall(r"[a-z0-9]+", letters))
    return (words if words[:1].isalpha() else f"tool_{words}".rstrip("_"))[:64]


InputName = Annotated[str, _Name()]
ServiceOperationName = Annotated[str, _OfService()]
OperationName = Annotated[str, OperationReference()]
GlobalName = Annotated[str, _SetsGlobal()]
