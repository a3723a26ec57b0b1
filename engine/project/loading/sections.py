"""The entries of a mapping whose keys are names, such as `operations`. Each is read apart, to report on all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from engine.errors import Position
from engine.project.loading.context import Loading
from engine.project.loading.explain import show

Entries = Iterator[tuple[str, Any, Position]]


def section(mapping: Any, key: str, loading: Loading) -> Entries:
    return entries(mapping.get(key), f'"{key}"', loading.place(mapping, key), loading)


def entries(raw: Any, subject: str, position: Position, loading: Loading) -> Entries:
    if isinstance(raw, dict):
        yield from ((name, value, loading.where(name)) for name, value in raw.items())
    elif raw is not None:
        loading.error(position, f'{subject} should be a mapping of "name: ..." entries, not {show(raw)}')
