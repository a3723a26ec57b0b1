"""Imports a project's Python files.

Each folder becomes a package with a private name, and its modules get an `__import__` that looks there first. So
they import their neighbours by plain names, yet two projects never mix and `sys.path` stays as it is.
"""

from __future__ import annotations

import builtins
import itertools
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

PREFIX = "_studiolo_project_"

_numbers = itertools.count(1)
_lock = threading.Lock()
_packages: dict[Path, Package] = {}


def _version(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: Path, package: Package) -> None:
        super().__init__(name, str(path))
        self._package = package

    def get_code(self, fullname: str) -> CodeType:
        """Cached bytecode would miss an edit within the same second, and litter the project."""
        self._package.versions[Path(self.path)] = _version(Path(self.path))
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._package.builtins
        super().exec_module(module)


class Package:
    """The modules of a folder as they are now."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.name = f"{PREFIX}{next(_numbers)}"
        self.versions: dict[Path, object] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}

    @property
    def is_current(self) -> bool:
        return all(_version(path) == version for path, version in self.versions.copy().items())

    def load(self, path: Path) -> ModuleType:
        return import_module(self._name_of(path.with_suffix("")))

    def _name_of(self, path: Path) -> str:
        return ".".join((self.name, *path.relative_to(self.folder).parts))

    def spec_for(self, name: str) -> ModuleSpec | None:
        parts = name.split(".")[1:]
        place = self.folder.joinpath(*parts)
        for file in (place / "__init__.py", place.with_name(f"{place.name}.py")) if parts else ():
            if file.is_file():
                return spec_from_file_location(name, file, loader=_Loader(name, file, self))
        if not place.is_dir():
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [str(place)]
        return spec

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        first = name.partition(".")[0]
        # Compiled code, such as strptime, imports for its own sake through the caller's `__import__`, with a list.
        home = None if level or isinstance(fromlist, list) else self._home_of(first, (globals or {}).get("__file__"))
        if home is None:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{home}.{name}", globals, locals, fromlist)
        return module if fromlist else import_module(f"{home}.{first}")

    def _home_of(self, name: str, importer: str | None) -> str | None:
        """The package that has a module of this name: the importer's folder, or else the project's."""
        beside = Path(importer).parent if importer else self.folder
        for folder in (self.folder,) if (beside / "__init__.py").exists() else (beside, self.folder):
            is_module = (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()
            if is_module or ((folder / name).is_dir() and find_spec(name) is None):
                return self._name_of(folder)
        return None


class _Finder:
    """The one finder on `sys.meta_path`. It keeps replaced packages too, whose running functions may still import."""

    def __init__(self) -> None:
        self.packages: dict[str, Package] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package = self.packages.get(name.partition(".")[0])
        return package.spec_for(name) if package else None


_finder = _Finder()


def package_for(project: Path, path: Path) -> Package:
    """The package to load the file from. It is a new one if any file that the last has loaded has changed."""
    is_inside = path.is_relative_to(project) and not any("." in part for part in path.parent.relative_to(project).parts)
    folder = project if is_inside else path.parent
    with _lock:
        if folder not in _packages or not _packages[folder].is_current:
            _packages[folder] = package = Package(folder)
            _finder.packages[package.name] = package
            if _finder not in sys.meta_path:
                sys.meta_path.insert(0, _finder)
        return _packages[folder]
