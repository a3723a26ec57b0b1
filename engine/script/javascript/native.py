"""QuickJS's C interface, for what its Python binding does not offer. It runs in the helper process."""

import ctypes
from typing import Any

import _quickjs

POINTER = ctypes.c_void_p
_library = ctypes.CDLL(_quickjs.__file__)


class Value(ctypes.Structure):
    """A JSValue, as 64-bit builds lay it out."""

    _fields_ = (("payload", POINTER), ("tag", ctypes.c_int64))


def function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *parameters)((name, _library))


release = function("JS_FreeValue", None, POINTER, Value)
global_object = function("JS_GetGlobalObject", Value, POINTER)
_runtime_of = function("JS_GetRuntime", POINTER, POINTER)


def pointers(context: Any) -> tuple[Any, Any]:
    """To the runtime and the context. Raises OSError."""
    # The binding's object starts with these two. pyproject.toml pins the version.
    runtime, own = (POINTER * 2).from_address(id(context) + object.__basicsize__)
    if ctypes.sizeof(POINTER) != 8 or _runtime_of(own) != runtime:
        raise OSError("unknown build of QuickJS")
    return runtime, own
