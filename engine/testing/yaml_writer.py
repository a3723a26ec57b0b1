"""Writes YAML that is easy to read, and that both our reader and standard ones read back as it was."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import yaml

from engine.data.values import to_json
from engine.project.source.yaml_reader import implicit_value

_ONE_LINE_CHARS = 72
_NEVER_FOLD = 2**30
_STANDARD = yaml.resolver.Resolver()


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Lists are indented under their key, as in project files."""
        super().increase_indent(flow, False)

    def choose_scalar_style(self) -> str:
        is_block = self.event.style == "|" and not self.simple_key_context  # type: ignore[union-attr]
        return "|" if is_block else super().choose_scalar_style()


def write_yaml(data: Any, *, open_levels: int = 1, is_code: bool = False) -> str:
    """`data` has only what JSON has. Below the first `open_levels`, what is short goes on one line.

    An editor may change tabs, and spaces at the end of a line. So text with those is quoted, unless it `is_code`.
    """
    start = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(explicit=False)]
    end = [yaml.DocumentEndEvent(explicit=False), yaml.StreamEndEvent()]
    text: str = yaml.emit(
        [*start, *_events(data, open_levels, is_code), *end], Dumper=_Dumper, allow_unicode=True, width=_NEVER_FOLD
    )
    return text[:-4] if text.endswith("\n...\n") else text


def _events(data: Any, open_levels: int, is_code: bool) -> Iterator[yaml.Event]:
    if not isinstance(data, list | dict):
        yield _scalar(data, is_code)
        return
    one_line = open_levels <= 0 and _room_after(data, _ONE_LINE_CHARS) >= 0
    if isinstance(data, list):
        yield yaml.SequenceStartEvent(None, None, True, flow_style=one_line)
        for item in data:
            yield from _events(item, open_levels - 1, is_code)
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.MappingStartEvent(None, None, True, flow_style=one_line)
        for key, item in data.items():
            yield _scalar(key, False)
            yield from _events(item, open_levels - 1, is_code)
        yield yaml.MappingEndEvent()


def _room_after(data: Any, room: int) -> int:
    if not isinstance(data, list | dict):
        return -1 if "\n" in str(data) else room - len(str(data)) - 2
    for part in data.items() if isinstance(data, dict) else data:
        if room < 0:
            break
        room = _room_after(list(part), room + 2) if isinstance(data, dict) else _room_after(part, room)
    return room - 2


def _scalar(value: Any, is_code: bool) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, True), to_json(value))
    style, standard_tag = None, _STANDARD.resolve(yaml.ScalarNode, value, (True, False))
    shown = value.replace("\t", " ") if is_code and "\n" in value else value
    if not shown.replace("\n", "").isprintable() or shown.startswith(("\n", " ")):
        style = '"'
    elif "\n" in value:
        style = "|" if is_code or not (" \n" in value or value.endswith(" ")) else '"'
    elif not isinstance(implicit_value(value), str) or not standard_tag.endswith(":str"):
        style = '"'
    return yaml.ScalarEvent(None, None, (style is None, True), value, style=style)
