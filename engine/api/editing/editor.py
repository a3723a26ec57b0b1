"""The open files of an editor, and the answers to its questions. All paths are resolved."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from engine.api.editing.completion import Completion, complete
from engine.api.editing.context import Context
from engine.api.editing.describing import about, about_function, plain
from engine.api.editing.diagnostics import Diagnostic, diagnostics_of
from engine.api.editing.outline import Part, outline
from engine.api.editing.places import Edit, Point, Span, span_in
from engine.api.editing.reading import Reading
from engine.api.editing.renaming import rename
from engine.api.editing.symbols import Occurrence, occurrences_in, project_of
from engine.errors import UsageError
from engine.project.loading.kinds import ServiceOperation
from engine.project.model.definition import Definition
from engine.project.source.files import MAIN_FILE, read_text
from engine.project.source.yaml_nodes import Document
from engine.script.functions import find_function

_YAML = (".yaml", ".yml")


class Editor:
    """`folders` are searched for the projects that include an open one."""

    def __init__(self, folders: list[Path] | None = None) -> None:
        self.folders = folders or []
        self._texts: dict[Path, str] = {}
        self._mains: dict[Path, Path | None] = {}
        self._readings: dict[Path, Reading] = {}
        self._current: set[Path] = set()
        self._last_good: dict[Path, Definition] = {}

    def set_text(self, path: Path, text: str | None) -> None:
        """With None, the file is closed, or has changed on the disk."""
        if text is None:
            self._texts.pop(path, None)
            self._mains.pop(path, None)
        else:
            self._texts[path] = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
            self._mains[path] = self._mains.get(path) or self._find_main(path)
        # Any other file that changes may be one that a project has missed so far.
        own = self._mains.get(path)
        self._current &= {main for main, one in self._readings.items() if main != own and not one.name_of(path)}

    def forget_disk(self) -> None:
        self._current.clear()

    def text(self, path: Path) -> str:
        with suppress(ValueError):
            return self._texts[path] if path in self._texts else read_text(path)
        return ""

    def diagnostics(self) -> dict[Path, list[Diagnostic]]:
        """Of all projects that have an open file. Each open file of theirs has an entry."""
        mains = set(filter(None, self._mains.values()))
        for main in self._readings.keys() - mains:
            del self._readings[main]
            self._last_good.pop(main, None)
        found: dict[Path, dict[Diagnostic, None]] = {path: {} for path, main in self._mains.items() if main}
        for main in sorted(mains):
            for one in diagnostics_of(self._reading(main)):
                found.setdefault(one.span.path, {})[one] = None
        return {path: list(own) for path, own in found.items()}

    def complete(self, path: Path, point: Point) -> Completion:
        context = self._context(path, point)
        return complete(context) if context else Completion([])

    def hover(self, path: Path, point: Point) -> str | None:
        """As Markdown."""
        if (found := self.occurrence(path, point)) and (project := project_of(self._of(path)[0], found.symbol)):
            _, kind, name = found.symbol
            written = self.text(path).split("\n")[point.line][found.span.start.column : found.span.end.column]
            return f"**{plain(written)}**\n\n{about(project, kind, name)}".strip()
        if (context := self._context(path, point)) is None:
            return None
        if context.language == "script":
            word = re.split(r"\W", context.head)[-1] + re.split(r"\W", context.tail)[0]
            function = re.match(r"\w*\s*\(", context.tail) and find_function(word)
            return f"```\n{function.signature}\n```\n\n{about_function(function)}" if function else None
        if called := _service_operation(context):
            return f"**{plain(called[1].address)}**\n\n{plain(called[1].summary)}".strip()
        if (cursor := context.cursor) and cursor.is_key:
            description = context.shape.keys.get(cursor.before + cursor.after)
            return (description and (plain(description) if "with" in cursor.path else description)) or None
        return None

    def occurrence(self, path: Path, point: Point) -> Occurrence | None:
        found = (one for reading in self._of(path) for one in occurrences_in(reading) if one.span.holds(path, point))
        return next(found, None)

    def definition(self, path: Path, point: Point) -> list[Span]:
        """For a global that is not declared, the first place that names it."""
        if found := self.occurrence(path, point):
            same = [one for one in occurrences_in(self._of(path)[0]) if one.symbol == found.symbol]
            declared = [one.span for one in same if one.is_declaration]
            return declared or [one.span for one in same[:1] if found.symbol.kind == "variable"]
        context = self._context(path, point)
        if context and context.project and (called := _service_operation(context)):
            return [self._in_document((context.project.files.folder / called[1].file).resolve(), *called)]
        value = context.cursor.before + context.cursor.after if context and context.cursor else ""
        # A file that the project reads, or one that it includes.
        files = (self._of(path)[0].path_of(name) for name in (value, f"{value}/{MAIN_FILE}") if value)
        return [
            Span(file, Point(0, 0), Point(0, 0)) for file in files if self._of(path)[0].name_of(file) and file.is_file()
        ]

    def references(self, path: Path, point: Point, *, with_declaration: bool = True) -> list[Span]:
        if found := self.occurrence(path, point):
            readings = self._with_includers(path, found.symbol.project)
            same = (one for reading in readings for one in occurrences_in(reading) if one.symbol == found.symbol)
            return sorted({one.span for one in same if with_declaration or not one.is_declaration})
        context = self._context(path, point)
        called = context and _service_operation(context)
        return self._calls_of(self._of(path)[0], *called) if called else []

    def rename(self, path: Path, point: Point, name: str) -> list[Edit]:
        """Raises UsageError."""
        self.forget_disk()
        if (found := self.occurrence(path, point)) is None:
            raise UsageError("only an operation, a script, a connection or a variable can be renamed")
        return rename(self._with_includers(path, found.symbol.project), found.symbol, name)

    def outline(self, path: Path) -> list[Part]:
        return [part for reading in self._of(path) for part in outline(reading, reading.name_of(path) or "")]

    def _find_main(self, path: Path) -> Path | None:
        """A YAML file that has `operations` is a project of its own, unless it is a part of one."""
        folder = next((one for one in path.parents if os.path.isfile(one / MAIN_FILE)), None)  # noqa: PTH113
        is_part = folder and path.relative_to(folder).parts[0] in ("operations", "tests", "evals")
        has_operations = path.suffix.lower() in _YAML and re.search(r"(?m)^operations\s*:", self._texts[path])
        return path if path.name == MAIN_FILE or (has_operations and not is_part) else folder and folder / MAIN_FILE

    def _reading(self, main: Path) -> Reading:
        if main not in self._current or main not in self._readings:
            reading = self._readings[main] = Reading(main, self._texts, self._readings.get(main))
            self._current.add(main)
            if reading.definition and reading.is_whole:
                self._last_good[main] = reading.definition
        return self._readings[main]

    def _of(self, path: Path) -> list[Reading]:
        """The file's project, if it has one."""
        main = self._mains.get(path) or next((main for main, one in self._readings.items() if one.name_of(path)), None)
        return [self._reading(main)] if main else []

    def _with_includers(self, path: Path, project: Path) -> list[Reading]:
        mains = {project, *filter(None, self._mains.values())}
        for folder, inner, files in (entry for top in self.folders for entry in os.walk(top)):
            inner[:] = [name for name in inner if not name.startswith(".") and name != "node_modules"]
            if MAIN_FILE in files and re.search(r"(?m)^include\s*:", self.text(main := Path(folder, MAIN_FILE))):
                mains.add(main.resolve())
        own = self._of(path)
        others = (self._reading(main) for main in sorted(mains) if main != own[0].main)
        return own + [reading for reading in others if reading.name_of(project)]

    def _context(self, path: Path, point: Point) -> Context | None:
        for reading in self._of(path):
            inside = path.relative_to(reading.main.parent).parts if path.is_relative_to(reading.main.parent) else ()
            if path == reading.main:
                role = "project"
            elif path.suffix.lower() in _YAML:
                role = "operations" if inside[:1] == ("operations",) else ""
            else:
                role = {".jb": "script", ".js": "javascript"}.get(path.suffix.lower(), "")
            return Context(self.text(path), point, role, self._known(reading, path, point)) if role else None
        return None

    def _known(self, reading: Reading, path: Path, point: Point) -> Definition | None:
        """The last good reading. If there has been none, the line that is being typed is the likely cause."""
        if reading.main not in self._last_good:
            lines = self.text(path).split("\n")
            others = "\n".join(line for number, line in enumerate(lines) if number != point.line)
            return Reading(reading.main, self._texts | {path: others}, reading).definition or reading.definition
        return self._last_good[reading.main]

    def _in_document(self, path: Path, name: str, called: ServiceOperation) -> Span:
        """Where its name stands as a value, or else its path as a key."""
        with suppress(ValueError):
            text = read_text(path, 1 << 30)
            route = re.escape(called.address.partition(" ")[2])
            for pattern in (rf"""[Ii]d["']?:\s*["']?({re.escape(name)})["']?\s*[,}}\n]""", rf"""({route})["']?\s*:"""):
                if found := re.search(pattern, text):
                    return span_in(Document("", text), path, *found.span(1))
        return Span(path, Point(0, 0), Point(0, 0))

    def _calls_of(self, reading: Reading, name: str, called: ServiceOperation) -> list[Span]:
        spans = []
        for file in sorted(reading.files.documents):
            for found in re.finditer(f"{re.escape(name)}|{re.escape(called.address)}", reading.document(file).text):
                span = reading.span(file, *found.span())
                other = (context := self._context(span.path, span.start)) and _service_operation(context)
                spans += [span] if other and (other[0], other[1].file) == (name, called.file) else []
        return spans


def _service_operation(context: Context) -> tuple[str, ServiceOperation] | None:
    if (cursor := context.cursor) is None or cursor.is_key or "service operation" not in context.shape.holds:
        return None
    written = cursor.before + cursor.after
    return next(
        ((name, one) for name, one in context.service_operations.items() if written in (name, one.address)), None
    )
