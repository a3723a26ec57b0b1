"""The setting that names a Python function. `check` reads the function's file, and never runs it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Self

from engine import FieldType, Loading, Position, suggest

_REFERENCE = re.compile(r"((?:.*/)?[^./]+\.py):([^\W\d]\w*)")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Function(FieldType):
    json_schema: ClassVar[dict[str, Any]] = {"type": "string", "pattern": r"\.py:"}

    def __init__(self, file: str, name: str, parameters: ast.arguments | None = None) -> None:
        self.file = file
        self.name = name
        self._parameters = parameters

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"

    @classmethod
    def read(cls, raw: Any, loading: Loading) -> Self:
        match = _REFERENCE.fullmatch(raw.replace("\\", "/")) if isinstance(raw, str) else None
        if match is None:
            raise ValueError('should be a file and a function in it, such as "tools.py:lookup"')
        file, name = match.groups()
        loading.files.programs.add(file)
        if not loading.performs_effects:
            # Looking into a run calls no function, and the file may have changed or gone since.
            return cls(file, name)
        try:
            # Not through the project's files, which would put the code into the run's snapshot.
            module = ast.parse(_source(loading.files.folder / file, file), file)
        except SyntaxError as error:
            loading.error(Position(file, error.lineno or 1, max(error.offset or 1, 1)), f"Python: {error.msg}")
            return cls(file, name)
        bindings = list(_bindings(module))
        found = [node for bound, node in bindings if bound in (name, "*", "__getattr__")]
        if not found:
            known = [bound for bound, node in bindings if isinstance(node, _Definition)]
            raise ValueError(f'names "{name}", which {file} does not define' + suggest(name, known))
        # A decorator or a second binding may change what it takes.
        only = found[0] if len(found) == 1 else None
        is_plain = isinstance(only, _Definition) and only.name == name and not only.decorator_list
        return cls(file, name, only.args if isinstance(only, _Definition) and is_plain else None)

    def argument_faults(self, given: list[str]) -> Iterator[tuple[str, str | None]]:
        """Each with the name that it is about, if that was given."""
        if (parameters := self._parameters) is None:
            return
        positional = [*parameters.posonlyargs, *parameters.args]
        required = positional[: len(positional) - len(parameters.defaults)]
        keywords = zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True)
        required += [one for one, default in keywords if not default]
        names = [parameter.arg for parameter in (*parameters.args, *parameters.kwonlyargs)]
        unknown = [] if parameters.kwarg else [name for name in given if name not in names]
        for name in unknown:
            yield f'{self} takes no argument named "{name}"' + suggest(str(name), names), name
        for parameter in required:
            if parameter.arg not in given and not unknown:
                yield f'{self} needs the argument "{parameter.arg}"; add "with: {{{parameter.arg}: ...}}"', None


def _source(path: Path, file: str) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        beside = [other.name for other in path.parent.glob("*.py")]
        raise ValueError(f"names the file {file}, which does not exist" + suggest(path.name, beside)) from None
    except OSError as error:
        raise ValueError(f"names the file {file}, which cannot be read: {error.strerror}") from None


def _bindings(scope: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """The names that a module may bind, also under `if` and `try`."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, _Definition | ast.ClassDef):
            yield node.name, node
        elif isinstance(node, ast.alias):
            yield node.asname or node.name, node
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, node
        else:
            yield from _bindings(node)
