"""Reads YAML by the project's rules: few implicit types, no tags, no duplicate keys, bounded size.

It builds values from the parser's events without recursion, so depth and aliases are checked as they come.
"""

import re
from typing import Any, NamedTuple

import yaml

from engine.data.values import read_number
from engine.errors import Position, ProjectError, suggest
from engine.project.source.files import file_error
from engine.project.source.yaml_nodes import Document, Fraction, Text, YamlDict, YamlList

MAX_DEPTH = 64
MAX_ALIASED_VALUES = 100_000

_WORDS = {"": None, "~": None, "null": None} | {
    spelling: word == "true" for word in ("true", "false") for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,99})?\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[1-9][eE][-+][0-9]{1,2})")
_ODD_SPACE = "[\xa0\u2000-\u200b\u202f\u2060\ufeff]"
_QUOTE = "put the whole value in quotes"


class _Built(NamedTuple):
    """A finished value. Its `size` and `height` count against the limits wherever an alias repeats it."""

    value: Any
    size: int
    height: int


class _Open:
    """A mapping or list whose end has not come yet."""

    def __init__(self, node: YamlDict | YamlList, anchor: str | None) -> None:
        self.node = node
        self.anchor = anchor
        self.key: Text | None = None
        self.merged: list[YamlDict] = []
        self.size = 1
        self.height = 1


def implicit_value(text: str) -> Any:
    """What unquoted text stands for: a boolean, null, a number, or itself."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FRACTION.fullmatch(text):
        if not isinstance(exact := read_number(text), float):
            return exact
        number = Fraction(text)
        number.written = text
        return number
    return text


def read_yaml(file: str, text: str) -> Any:
    """The file's one document, or None if it is empty. Raises ProjectError."""
    document = Document(file, text)
    try:
        return _Reader(document).read()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(document, error) from None
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        advice = "save the file as UTF-8" if error.character == 0 else "delete it"
        message = f"the control character U+{error.character:04X} is not allowed in YAML; {advice}"
        raise file_error(document.locate(offset), message) from None


class _Reader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._open: list[_Open] = []
        self._anchors: dict[str, _Built] = {}
        self._aliased = 0
        self._root: Any = None

    def read(self) -> Any:
        for event in yaml.parse(self._document.text, Loader=yaml.CSafeLoader):
            position = _position(self._document, event.start_mark)
            if getattr(event, "tag", None):
                raise file_error(position, f'YAML reads a leading "!" as a tag, and tags are not allowed; {_QUOTE}')
            if isinstance(event, yaml.ScalarEvent):
                self._add(self._scalar(event, position), position, event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._check_depth(1, position)
                kind = YamlDict if isinstance(event, yaml.MappingStartEvent) else YamlList
                self._open.append(_Open(kind(position), event.anchor))
            elif isinstance(event, yaml.CollectionEndEvent):
                self._close()
            elif isinstance(event, yaml.AliasEvent):
                self._add(self._alias(str(event.anchor), position), position, None)
        return self._root

    def _check_depth(self, height: int, position: Position) -> None:
        if len(self._open) + height > MAX_DEPTH:
            raise file_error(position, f"this nests deeper than the limit of {MAX_DEPTH} levels")

    def _scalar(self, event: yaml.ScalarEvent, position: Position) -> _Built:
        parent = self._open[-1] if self._open else None
        is_key = parent is not None and isinstance(parent.node, YamlDict) and parent.key is None
        if not event.style and not event.value.isascii():
            key = parent and parent.key
            _check_spaces(event.value, position, is_key, follows_key=bool(key and key.position.line == position.line))
        value = event.value if event.style or is_key else implicit_value(event.value)
        if isinstance(value, str):
            value = Text(value)
            value.position, value.document, value.style = position, self._document, event.style or ""
        return _Built(value, 1 + len(event.value) // 100, 0)

    def _alias(self, anchor: str, position: Position) -> _Built:
        if anchor not in self._anchors:
            advice = suggest(anchor, self._anchors) or f'; if the "*" is text, {_QUOTE}'
            raise file_error(position, f'no finished anchor "{anchor}" comes before this alias' + advice)
        built = self._anchors[anchor]
        self._aliased += built.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise file_error(position, f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values")
        self._check_depth(built.height, position)
        return built

    def _close(self) -> None:
        closed = self._open.pop()
        if isinstance(closed.node, YamlDict):
            for source in closed.merged:
                for key, value in source.items():
                    closed.node.setdefault(key, value)
                    closed.node.places.setdefault(key, source.places[key])
        self._add(_Built(closed.node, closed.size, closed.height), closed.node.position, closed.anchor)

    def _add(self, built: _Built, position: Position, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = built
        value = built.value
        if not self._open:
            if self._root is not None and value is not None:
                raise file_error(position, 'a second YAML document starts here; remove the "---" above it')
            self._root = self._root if value is None else value
            return
        parent = self._open[-1]
        parent.size += built.size
        parent.height = max(parent.height, built.height + 1)
        if isinstance(parent.node, YamlList):
            parent.node.append(value)
            parent.node.places.append(position)
        elif parent.key is None:
            parent.key = _checked_key(parent.node, value, position)
        else:
            key, parent.key = parent.key, None
            if key == "<<" and not key.style:
                parent.merged += _mappings_to_merge(value, position)
            else:
                parent.node[key] = value
                # A block or an empty value starts on a later line, so messages point at its key.
                parent.node.places[key] = position if position.line == key.position.line else key.position


def _position(document: Document, mark: Any) -> Position:
    return Position(document.file, mark.line + 1, mark.column + 1)


def _check_spaces(text: str, position: Position, is_key: bool, *, follows_key: bool) -> None:
    """Pasted text may have spaces that YAML takes for letters."""
    # In a value, look only where indentation or the space after "-" or ":" belongs.
    before = ".*?" if is_key else "-?" if follows_key else "(?:-|[a-z_]+:)?"
    if found := re.match(before + _ODD_SPACE, text):
        what = f"U+{ord(found[0][-1]):04X} is a non-breaking or invisible space, which YAML reads as part of the text"
        advice = "replace it with a plain space, or if it is meant, put the text in quotes"
        raise file_error(position._replace(column=position.column + found.end() - 1), f"{what}; {advice}")


def _checked_key(mapping: YamlDict, key: Any, position: Position) -> Text:
    if not isinstance(key, Text):
        raise file_error(position, f'YAML reads a value that starts with "{{" or "[" as data, not as text; {_QUOTE}')
    if key in mapping:
        first = mapping.places[key].line
        raise file_error(position, f'the key "{key}" is already on line {first}; rename or remove one of the two')
    return key


def _mappings_to_merge(value: Any, position: Position) -> list[YamlDict]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, YamlDict) for source in sources):
        raise file_error(position, '"<<" takes a mapping or a list of mappings, such as "<<: *defaults"')
    return sources


def _syntax_error(document: Document, error: yaml.MarkedYAMLError) -> ProjectError:
    problem, context = error.problem or "", error.context or ""
    unfinished = "quoted scalar" in context or "simple key" in context or "flow" in context
    is_escape = "escape" in problem or "hexdecimal" in problem
    problem = "incomplete escape" if "hexdecimal" in problem else problem
    mark = error.context_mark if unfinished and not is_escape else error.problem_mark
    position = _position(document, mark)
    lines = document.text.split("\n")
    line = lines[min(position.line, len(lines)) - 1]
    indentation = line[: len(line) - len(line.lstrip())]
    if "\t" in indentation:
        advice = "indent with spaces, not tabs"
    elif "nesting depth" in problem:
        advice = f"the limit is {MAX_DEPTH} levels"
    elif line.startswith("```"):
        advice = "remove this line, which is Markdown"
    elif "\xa0" in "".join(lines[max(position.line - 2, 0) : position.line]):
        advice = "replace the non-breaking spaces on this line, or the one before, with plain ones"
    elif is_escape:
        advice = "a backslash inside double quotes starts an escape, so use single quotes"
    elif "quoted scalar" in context:
        advice = "close the quote that opens here"
    elif "simple key" in context:
        advice = 'write "key: value" with a space after the colon, or indent this line further'
    elif "flow" in context:
        advice = 'close the bracket that opens here, and quote values inside it that hold "{", "[", "," or ": "'
    elif "mapping values" in problem:
        advice = f'check the indentation, or if ": " is part of a value, {_QUOTE}'
    elif position.column > len(indentation) + 1:
        advice = f"{_QUOTE}, or write it as a block after |"
    else:
        advice = "line this up with the lines that it belongs to"
    return file_error(position, f"invalid YAML: {problem}; {advice}")
