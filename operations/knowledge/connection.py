"""The connection type `knowledge`."""

from __future__ import annotations

import glob
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field

from engine import ConnectionType, FieldType, Loading, Settings, StepContext

if TYPE_CHECKING:
    from operations.knowledge.index import Index


class Patterns(FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": ["string", "array"], "items": {"type": "string"}}

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        written = raw if isinstance(raw, list) else [raw]
        if not written or not all(
            isinstance(one, str) and one.isprintable() and one and "{{" not in one for one in written
        ):
            raise ValueError('should be patterns of file names, without {{ }}, such as ["docs/**/*.md", "*.pdf"]')
        texts = [str(one).replace("\\", "/") for one in written]
        for one, text in zip(written, texts, strict=True):
            if not any(glob.iglob(text, root_dir=loading.files.folder, recursive=True)):
                loading.warn(loading.where(one), f'no file matches "{one}"')
        return cls(texts)


class KnowledgeSettings(Settings):
    files: Patterns = Field(description="Its Markdown, text, HTML and PDF files. `**` stands for any folders.")
    description: str = Field("", description="What the documents are about. A model reads this.")


class Knowledge:
    def __init__(self, folder: Path, patterns: list[str]) -> None:
        self._folder, self._patterns = folder, patterns

    @cached_property
    def index(self) -> Index:
        from operations.knowledge.index import Index

        return Index(self._folder, self._patterns)


def open_knowledge(settings: KnowledgeSettings, step: StepContext) -> Knowledge:
    """Documents in the project, for a `search` step or tool."""
    return Knowledge(step.folder, settings.files.texts)


KNOWLEDGE = ConnectionType(KnowledgeSettings, open_knowledge, serves=("knowledge",))
