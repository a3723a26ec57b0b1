"""Field types for names. Using one is how a step kind declares a reference, so checks and the graph name no kind."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic_core import core_schema

from engine.project.loading.context import Loading
from engine.project.loading.explain import show
from engine.project.loading.facts import Mention, Node, NodeKind, Use

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler

_GLOBAL_NAME = re.compile(r"[^\s${}]+")


class _NameMarker:
    """Goes in `Annotated[str, ...]`. The name keeps its position."""

    def declare(self, name: str, loading: Loading) -> None:
        raise NotImplementedError

    def _read(self, raw: Any, info: core_schema.ValidationInfo[Any]) -> str:
        if isinstance(raw, bool) or not isinstance(raw, str | int) or raw == "":
            raise ValueError(f"should be a name, not {show(raw)}")
        name = raw if isinstance(raw, str) else str(raw)
        self.declare(name, info.context)
        return name

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(self._read)

    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": "string"}


class _Refers(_NameMarker):
    kind: ClassVar[NodeKind]
    edge = "call"
    types: tuple[str, ...] = ()

    def declare(self, name: str, loading: Loading) -> None:
        position = loading.where(name)
        loading.facts.refer(Node(self.kind, str(name)), lambda: position, self.edge, self.types)


class OperationReference(_Refers):
    """The name of an operation, drawn in the graph as an edge of this kind."""

    kind = "operation"

    def __init__(self, edge: str = "call") -> None:
        self.edge = edge


class ConnectionReference(_Refers):
    """The name of a connection whose type serves this purpose, such as "http"."""

    kind = "connection"

    def __init__(self, *purposes: str) -> None:
        self.types = purposes


class _SetsGlobal(_NameMarker):
    def declare(self, name: str, loading: Loading) -> None:
        if name == "Source":
            loading.facts.globals_named_source.append(loading.where(name))
        if _GLOBAL_NAME.fullmatch(name):
            loading.facts.writes.append(name)
            loading.facts.uses.append(Use("will set", name))
            if "." in name:
                position = loading.where(name)
                loading.facts.dotted_writes.append(Mention(name, lambda: position))
        else:
            plain_name = re.sub(r"\s+", "_", name.strip("${} ")) or "name"
            loading.error(loading.where(name), f'"{name}" is not a name for a global; write "{plain_name}"')


class _Plain(_NameMarker):
    def declare(self, name: str, loading: Loading) -> None:
        """What it names is for the step kind's `check` to say."""


def tool_name(name: str) -> str:
    """An operation's name in snake_case, within what every model provider accepts."""
    import unicodedata

    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", spaced.casefold()) if not unicodedata.combining(char)
    )
    words = "_".join(re.findall(r"[a-z0-9]+", letters))
    return (words if words[:1].isalpha() else f"tool_{words}".rstrip("_"))[:64]


InputName = Annotated[str, _Plain()]
OperationName = Annotated[str, OperationReference()]
GlobalName = Annotated[str, _SetsGlobal()]
