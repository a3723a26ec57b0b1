"""Keeps what was read of each file of operations, so that an editor reads again only the files that have changed."""

from __future__ import annotations

import copy
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from engine.project.loading.context import Loading
from engine.project.model.definition import Definition
from engine.project.source.files import ProjectFiles


class _Part(NamedTuple):
    """One file, read as if it were all of its project. `texts` are those that it was read from, its scripts too."""

    definition: Definition
    texts: dict[Path, str]


class Parts:
    """Only for checking: a step read this way lacks the `retry` of its connection."""

    def __init__(self) -> None:
        self._parts: dict[tuple[str, str], _Part] = {}

    def add(self, file: str, whole: Definition, read: Callable[[str, Definition], None]) -> None:
        key = (whole.prefix, whole.files.name_of(file))
        part = self._parts.get(key)
        if part is None or not _is_current(part, whole):
            part = self._parts[key] = _read(file, whole, read)
        _absorb(part.definition, whole)


def _read(file: str, whole: Definition, read: Callable[[str, Definition], None]) -> _Part:
    files = copy.copy(whole.files)
    files.texts, files.others, files.programs, files.documents = {}, set(), set(), set()
    loading = Loading(files)
    loading.limits = whole.limits
    read(file, part := Definition(loading, whole.prefix))
    return _Part(part, {_path(name, files): text for name, text in files.texts.items()})


def _path(name: str, files: ProjectFiles) -> Path:
    return (files.outermost.folder / name.replace("\\", "/")).resolve()


def _is_current(part: _Part, whole: Definition) -> bool:
    files = part.definition.files
    # Without a text to compare, as for a missing script or a Python step's file, it may have changed.
    if files.others or files.programs or part.definition.limits != whole.limits:
        return False
    try:
        return all(whole.files.text_at(path) == text for path, text in part.texts.items())
    except ValueError:
        return False


def _absorb(part: Definition, whole: Definition) -> None:
    for node, position in part.nodes.items():
        whole.declare(node, position)
    whole.operations |= part.operations
    whole.steps += part.steps
    whole.is_complete &= part.is_complete
    whole.loading.problems += part.loading.problems
    whole.facts.take_in(part.facts)
    whole.files.texts |= part.files.texts
    whole.files.documents |= part.files.documents
