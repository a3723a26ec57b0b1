"""One project as the editor has it now."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from engine.api.editing.places import Span, span_in
from engine.collector import collector_paused
from engine.errors import Position, UsageError
from engine.project.findings import examine
from engine.project.parts import Parts
from engine.project.source.files import ProjectFiles, chosen_environment
from engine.project.source.yaml_nodes import Document


class Reading:
    """`earlier` is a reading of the same project, whose unchanged files need not be read again."""

    def __init__(self, main: Path, unsaved: Mapping[Path, str], earlier: Reading | None = None) -> None:
        self.main = main
        self.files = ProjectFiles(main.parent, main.name, chosen_environment(None))
        self.files.unsaved = dict(unsaved)
        self._parts: Parts = earlier._parts if earlier else Parts()
        self._paths: dict[str, Path] = {}
        self._documents: dict[str, Document] = {}
        with collector_paused():
            self.problems, _, self.definition = examine(self.files, self._parts)
        self.is_whole = bool(self.definition and self.definition.is_complete)

    def path_of(self, file: str) -> Path:
        if file not in self._paths:
            self._paths[file] = (self.files.folder / file.replace("\\", "/")).resolve()
        return self._paths[file]

    def name_of(self, path: Path) -> str | None:
        """What the project calls the file, if it is one of its own."""
        return next((name for name in (*self.files.texts, *self.files.others) if self.path_of(name) == path), None)

    def document(self, file: str) -> Document:
        if file not in self._documents:
            text = self.files.texts.get(file, "")
            # A .env file may have errors too, and nothing is to quote from it.
            if not (text or Path(file).name.startswith(".env")):
                with suppress(ValueError, UsageError):
                    text = self.files.text_at(self.path_of(file))
            self._documents[file] = Document(file, text)
        return self._documents[file]

    def span(self, file: str, start: int, end: int) -> Span:
        return span_in(self.document(file), self.path_of(file), start, end)

    def offset(self, position: Position) -> int:
        return self.document(position.file).offset(position)
