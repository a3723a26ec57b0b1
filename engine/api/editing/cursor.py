"""Where in a YAML file's structure a point is, also while the text around it is half typed."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from engine.api.editing.places import Point
from engine.project.source.yaml_reader import MAX_DEPTH

# It is put at the point, and no file has it.
_MARK = "\U0010fffd"
_STARTS_KEY = re.compile(r"\s*(- +)*[\w.-]*")


class Cursor(NamedTuple):
    """`path` leads through the `holders`: the mappings and lists around the point, as far as they could be read.

    In a key, `path` leads to its mapping. `before` and `after` are the parts of the key or the value.
    """

    path: list[str | int]
    holders: list[Any]
    is_key: bool
    before: str
    after: str
    # A key that has no colon yet may also be meant as a value.
    is_bare: bool = False


def find_cursor(text: str, point: Point) -> Cursor | None:
    lines = text.replace(_MARK, " ").split("\n")
    line = lines[point.line] if point.line < len(lines) else ""
    head, tail, above = line[: point.column], line[point.column :], lines[: point.line]
    marked, is_bare = head + _MARK + tail, bool(_STARTS_KEY.fullmatch(head + tail.rstrip()))
    endings = [f"{marked.rstrip()}: "] * is_bare + [marked]
    # Whole, for the keys beside it. Then without what follows, and then also without what may be broken above.
    for before, after in ((above, lines[point.line + 1 :]), (above, []), (_ancestors(above, marked), [])):
        for ending in endings if after else [*endings, f'{head}{_MARK}"', f"{head}{_MARK}'"]:
            if cursor := _read("\n".join([*before, ending, *after])):
                return cursor._replace(is_bare=is_bare, after=cursor.after.split("\n")[0].removesuffix(": "))
    return None


def _ancestors(above: list[str], line: str) -> list[str]:
    kept, depth = [], _depth(line)
    for other in reversed(above):
        if other.strip() and not other.lstrip().startswith("#") and _depth(other) < depth:
            depth = _depth(other)
            kept.append(other)
    return kept[::-1]


def _depth(line: str) -> float:
    """A list may stand level with its key."""
    return len(line) - len(line.lstrip()) + 0.5 * line.lstrip().startswith("- ")


def _events(text: str) -> Iterator[yaml.Event]:
    with suppress(yaml.YAMLError, UnicodeError):
        yield from yaml.parse(text, Loader=yaml.CSafeLoader)


def _read(text: str) -> Cursor | None:
    holders: list[Any] = []
    # For each holder, the key or the index of the value that is being read. None while a key is to come.
    places: list[Any] = []
    cursor = None
    for event in _events(text):
        if isinstance(event, yaml.CollectionEndEvent):
            del holders[-1], places[-1]
        elif not isinstance(event, yaml.NodeEvent):
            continue
        else:
            value: Any = getattr(event, "value", "")
            is_key = bool(holders) and places[-1] is None
            if _MARK in value and holders:
                before, _, after = value.partition(_MARK)
                cursor, value = (
                    Cursor(places[: -1 if is_key else None], holders[:], is_key, before, after),
                    before + after,
                )
            if isinstance(event, yaml.CollectionStartEvent):
                value = {} if isinstance(event, yaml.MappingStartEvent) else []
            if is_key and isinstance(value, str):
                places[-1] = value
                continue
            if holders and isinstance(holders[-1], list):
                holders[-1].append(value)
            elif holders:
                holders[-1][places[-1] or ""] = value
                places[-1] = places[-1] or ""
            if not isinstance(value, str):
                if len(holders) > MAX_DEPTH:
                    break
                holders.append(value)
                places.append(None if isinstance(value, dict) else 0)
                continue
        if holders:
            places[-1] = len(holders[-1]) if isinstance(holders[-1], list) else None
    return cursor
