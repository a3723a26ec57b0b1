"""Studiolo's public API, for programs that embed it and for packages that add step kinds.

__init__.pyi lists the names. Each is imported on first use, so that a command pays only for what it needs.
"""

from importlib import import_module
from pathlib import Path

from engine.collector import collector_paused

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8").splitlines()
# Each import there reads "from MODULE import NAME as NAME".
_MODULES = {words[3]: words[1] for words in map(str.split, _STUB) if words[:1] == ["from"]}

__all__ = sorted(_MODULES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    with collector_paused():
        value = globals()[name] = getattr(import_module(_MODULES[name]), name)
    return value
