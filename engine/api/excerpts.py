"""Pieces of a project's YAML that are safe to show: without credentials, or comments, which may hold old ones."""

from __future__ import annotations

import json
import re
import textwrap
from typing import Any

import yaml

from engine.errors import Position
from engine.project.credentials import is_certain
from engine.project.model.definition import Definition
from engine.runtime.runs.credentials import secrets_of
from engine.runtime.runs.snapshot import Holes
from engine.store.secrets.secrets import MASK

# A name and the quoted text that it is given, as in a script or in JSON.
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)["'\]]*\s*[:=]\s*(["'])((?:\\.|(?!\2)[^\\\n])+)\2""")
# A password in an address, and a token after its scheme.
_TELLTALE = re.compile(r"(://[^\s/:@]*:)[^\s/{]+(?=@)|(\b(?i:bearer|basic) +)(?=[\w.~+/=-]*\d)[\w.~+/=-]{8,}")
_COMMENT = re.compile(r"[ \t]*#.*")


class Excerpts:
    def __init__(self, definition: Definition) -> None:
        self._texts = definition.files.texts
        self._secrets = secrets_of(definition, {})
        self._holes = Holes(definition, self._secrets.values)
        self._files: dict[str, tuple[str, list[Any], dict[tuple[int, int], int]]] = {}

    def at(self, position: Position, *, is_key: bool = False) -> str:
        """The value that starts at the position, or that of the key there. For an alias it is the anchor's value."""
        if position.file not in self._files:
            self._files[position.file] = self._parse(position.file)
        text, events, starts = self._files[position.file]
        first = starts[position.line, position.column]
        if is_key:
            # A mapping starts at the same place as its first key.
            first += 2 if isinstance(events[first], yaml.MappingStartEvent) else 1
        if isinstance(alias := events[first], yaml.AliasEvent):
            anchored = (index for index in range(first, -1, -1) if not isinstance(events[index], yaml.AliasEvent))
            first = next(index for index in anchored if getattr(events[index], "anchor", None) == alias.anchor)
        return self._write(text, events, first)

    def hide(self, text: str, key: str = "") -> str:
        """Also hides what only looks like a credential, as a project may pass one on in ways that no check sees."""
        if is_certain(key) and "{{" not in text:
            return MASK
        text = _TELLTALE.sub(lambda found: (found[1] or found[2]) + MASK, self._secrets.mask_text(text, key))
        return _ASSIGNMENT.sub(_without_credential, text)

    def _parse(self, file: str) -> tuple[str, list[Any], dict[tuple[int, int], int]]:
        """The text as a snapshot has it, its events, and their numbers by where they start in the real file."""
        starts: dict[tuple[int, int], int] = {}
        events: list[Any] = list(yaml.parse(self._texts[file], Loader=yaml.CSafeLoader))
        for index, event in enumerate(events):
            if isinstance(event, yaml.NodeEvent) and event.start_mark:
                starts.setdefault((event.start_mark.line + 1, event.start_mark.column + 1), index)
        text = self._holes.filled(file, lambda name: MASK)
        return text, events if text == self._texts[file] else list(yaml.parse(text, Loader=yaml.CSafeLoader)), starts

    def _write(self, text: str, events: list[Any], first: int) -> str:
        done, pieces = events[first].start_mark.index, list[str]()
        # For each open collection: whether it is a mapping, and the key whose value comes next.
        opened: list[list[Any]] = []
        for index in range(first, len(events)):
            event = events[index]
            start, end = event.start_mark.index, event.end_mark.index
            source = text[start:end]
            if isinstance(event, yaml.ScalarEvent):
                key = next((key for is_mapping, key in reversed(opened) if is_mapping), None)
                source = self._scalar(event, source, key or "")
            elif "#" in source:
                source = _COMMENT.sub("", source)
            gap = re.sub(r"\n\s*\n", "\n", _COMMENT.sub("", text[done:start]))
            pieces += [gap.lstrip("\n") if pieces and pieces[-1].endswith("\n") else gap, source]
            done = max(done, end)
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append([isinstance(event, yaml.MappingStartEvent), None])
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                opened.pop()
            if not opened:
                break
            is_key = opened[-1] == [True, None]
            opened[-1][1] = getattr(event, "value", "") if is_key else None
        return textwrap.dedent(" " * events[first].start_mark.column + "".join(pieces)).strip()

    def _scalar(self, event: Any, source: str, key: str) -> str:
        is_word = not event.style and event.value.lower() in ("", "true", "false", "null")
        if not is_word and (hidden := self.hide(event.value, key)) != event.value:
            return json.dumps(hidden, ensure_ascii=False) + "\n" * source.endswith("\n")
        if event.style in ("|", ">"):
            header, line_end, body = source.partition("\n")
            return _COMMENT.sub("", header) + line_end + body
        return source


def _without_credential(found: re.Match[str]) -> str:
    if not is_certain(found[1]) or "{{" in found[3] or found[3].endswith(" "):
        return found[0]
    return found.string[found.start() : found.start(3)] + MASK + found[2]
