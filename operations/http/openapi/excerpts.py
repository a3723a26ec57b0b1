"""A connection's `openapi`. A run keeps the operations that its project uses, and so never needs the document again."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from engine import FieldType, Loading, ServiceOperation, suggest
from operations.http.addresses import is_whole_address

if TYPE_CHECKING:
    from operations.http.openapi.calls import Endpoint
    from operations.http.openapi.catalog import Catalog


class ApiDocument(FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": "string"}

    def __init__(self, name: str, loading: Loading) -> None:
        self.name, self._loading = name, loading
        self._operations: dict[str, Endpoint] = {}
        # None if the document is broken, which has been reported.
        self.server: str | None = None

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        from operations.http.openapi.source import Broken

        if not isinstance(raw, str) or not raw or "{{" in raw or "\0" in raw:
            raise ValueError("should be the name of a JSON or YAML file in the project")
        if is_whole_address(raw):
            raise ValueError("is never fetched; save the document in the project, and name that file")
        document, position = cls(str(raw).replace("\\", "/"), loading), loading.where(raw)
        try:
            document.server = document._kept("server", lambda catalog: catalog.server)
        except Broken as error:
            path = loading.files.folder / document.name
            if path.exists():
                loading.error(error.position._replace(file=loading.files.name_of(error.position.file)), str(error))
            else:
                beside = [one.name for one in path.parent.glob("*") if one.suffix in (".json", ".yaml", ".yml")]
                loading.error(position, f'the file "{raw}" does not exist' + suggest(path.name, beside))
        return document

    @cached_property
    def _catalog(self) -> Catalog:
        from operations.http.openapi.catalog import Catalog

        return Catalog(self._loading.files.folder, self.name)

    def _kept(self, part: str, read: Callable[[Catalog], Any]) -> Any:
        def excerpt() -> tuple[str, set[str]]:
            return json.dumps(read(self._catalog), separators=(",", ":")), self._catalog.files

        return json.loads(self._loading.excerpt(f"{self.name} {part}", excerpt))

    def operation(self, name: str) -> Endpoint:
        """Raises ValueError. Ask for it while the project is checked, so that its runs keep it."""
        if name not in self._operations:
            from operations.http.openapi.calls import Endpoint

            self._operations[name] = Endpoint(self._kept(f"operation {name}", lambda catalog: catalog.operation(name)))
        return self._operations[name]

    def listed(self) -> dict[str, ServiceOperation]:
        """For an editor. Raises ValueError."""
        from operations.http.openapi.operations import address_of

        def inputs(name: str) -> dict[str, Any]:
            return self.operation(name).schema

        return {
            one["name"]: ServiceOperation(address_of(one), one["summary"], self.name, partial(inputs, one["name"]))
            for one in (self._catalog.listed if self.server is not None else ())
        }

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """As `operation`, for the names that fit the patterns."""
        return list(self._kept(f"matching {json.dumps(list(patterns))}", lambda catalog: catalog.matching(patterns)))
