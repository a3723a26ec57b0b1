"""YAML values that know where they were written."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any

from engine.data.values import Value
from engine.errors import Position


class Document:
    """A file's text, for turning offsets into positions."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))

    def locate(self, offset: int) -> Position:
        line = bisect_right(self._line_starts, min(offset, len(self.text)))
        return Position(self.file, line, offset - self._line_starts[line - 1] + 1)

    def offset(self, position: Position) -> int:
        return self._line_starts[min(position.line, len(self._line_starts)) - 1] + position.column - 1


_ESCAPE_LENGTHS = {"x": 4, "u": 6, "U": 10}
_COMMENT = re.compile(r"[ \t]+#.*")


class Text(str):
    """Text from a YAML file. `style` is its quote or block sign, or empty for plain text."""

    position: Position
    document: Document
    style: str

    def locate(self, offset: int) -> Position:
        """Where the character at `offset` stands in the file."""
        places = self._places
        return self.document.locate(places[min(offset, len(places) - 1)]) if places else self.position

    def comment_after(self) -> str:
        """The comment that follows plain text on its line, with the space before it; else empty."""
        if self.style or not self:
            return ""
        source, start = self.document.text, self.document.offset(self.position)
        end = start + len(self) if source.startswith(self, start) else self._places[-1] + 1
        found = _COMMENT.match(source, end)
        return found[0] if found else ""

    @cached_property
    def _places(self) -> list[int]:
        """The offset in the file of each character."""
        # Folding and indentation change only white space, so text and file agree on all other characters.
        source, at = self.document.text, self.document.offset(self.position)
        if source.startswith("&", at):
            at += len(source[at : at + 1100].split(None, 1)[0])
            at += len(source[at : at + 1100]) - len(source[at : at + 1100].lstrip())
        if self.style in ("|", ">"):
            at = source.find("\n", at) + 1
        elif self.style:
            at += 1
        places: list[int] = []
        for character in self:
            while not character.isspace() and at < len(source):
                if source[at].isspace():
                    at += 1
                elif self.style == '"' and source.startswith("\\\n", at):
                    at += 2
                else:
                    break
            if self.style == '"' and source.startswith("\\", at):
                places.append(at)
                at += _ESCAPE_LENGTHS.get(source[at + 1 : at + 2], 2)
            elif character.isspace():
                places.append(at)
                at += source.startswith(character, at) and character != "\n"
            else:
                places.append(at)
                at += 2 if self.style == character == "'" else 1
        return places


class Fraction(float):
    """A number with a decimal point. Where text is wanted, `1.10` stays as it was written."""

    written: str


class YamlDict(dict[str, Any]):
    """Its keys are Text, and `places` has the position of each value."""

    def __init__(self, position: Position) -> None:
        self.position = position
        self.places: dict[str, Position] = {}


class YamlList(list[Any]):
    def __init__(self, position: Position) -> None:
        self.position = position
        self.places: list[Position] = []


def place_of(node: Any, path: Iterable[str | int], default: Position) -> Position:
    """The position of the deepest part of `path` that the file has."""
    position = default
    for part in path:
        if isinstance(node, YamlDict) and part in node:
            position, node = node.places[str(part)], node[str(part)]
        elif isinstance(node, YamlList) and isinstance(part, int) and part < len(node):
            position, node = node.places[part], node[part]
        else:
            break
    return position


def part_of(node: Any, entries: dict[str, Any], without: Collection[str]) -> dict[str, Any]:
    """`entries` apart from the keys `without`, with the positions that they have in the mapping `node`."""
    part = {key: value for key, value in entries.items() if key not in without}
    if not isinstance(node, YamlDict):
        return part
    placed = YamlDict(node.position)
    placed.update(part)
    placed.places = {key: node.places.get(key, node.position) for key in part}
    return placed


def position_of(node: Any, default: Position) -> Position:
    return getattr(node, "position", None) or default


def plain(node: Any) -> Value:
    """The same value without positions."""
    if isinstance(node, dict):
        return {str(key): plain(item) for key, item in node.items()}
    if isinstance(node, list):
        return [plain(item) for item in node]
    if isinstance(node, str):
        return str(node)
    # Only a number such as 2.10, which would read differently, has to remember how it was written.
    return float(node) if isinstance(node, Fraction) and node.written == repr(node) else node
