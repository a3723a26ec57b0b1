"""Loads a server's project, and again when its files have changed."""

from __future__ import annotations

from collections.abc import Mapping

from engine.api.backend import Location
from engine.api.project import Project
from engine.api.serving.changes import Changes
from engine.api.store import Store
from engine.collector import collector_paused
from engine.errors import UsageError, suggest
from engine.project.loader import load_definition
from engine.project.source.files import ProjectFiles, chosen_environment
from engine.runtime.runs.start import from_text


class Loader:
    """`texts` are values for variables and declared globals, as after `--set`."""

    def __init__(self, path: Location, store: Store, texts: Mapping[str, str]) -> None:
        self.files = ProjectFiles.find(path, chosen_environment(None))
        self._store, self._texts = store, texts
        self._changes: Changes | None = None
        self._stamps: object = None

    def load(self) -> Project:
        """Raises ProjectError or UsageError."""
        self.files = ProjectFiles(self.files.folder, self.files.main, self.files.environment)
        try:
            with collector_paused():
                definition = load_definition(self.files)
        finally:
            self._changes = Changes(self.files)
        spellings = {name.lower(): name for name in (*definition.globals, *definition.variables)}
        for name, value in from_text(definition, None, self._texts).items():
            if name.lower() not in spellings:
                hint = suggest(name, spellings.values()) or "; an input comes with each request"
                raise UsageError(f'"{name}" is no variable and no declared global{hint}')
            definition.given[spellings[name.lower()]] = value
        return Project(definition, self._store)

    def has_news(self) -> bool:
        """Whether the files differ from the last load's, and are as at the call before: a half-saved one is not."""
        if self._changes is None or not (stamps := self._changes.stamps()):
            return False
        before, self._stamps = self._stamps, stamps
        return before == stamps
