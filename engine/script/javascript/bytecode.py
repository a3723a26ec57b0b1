"""Compiles the prelude once, as that is most of what a fresh context costs. It runs in the helper process."""

import ctypes
from collections.abc import Callable
from typing import Any

import _quickjs
from native import POINTER, Value, function, global_object, pointers, release  # type: ignore[import-not-found]

_SIZE, _TEXT, _FLAGS = ctypes.c_size_t, ctypes.c_char_p, ctypes.c_int
_COMPILE_ONLY, _AS_BYTECODE = 1 << 5, 1
_compile = function("JS_Eval", Value, POINTER, _TEXT, _SIZE, _TEXT, _FLAGS)
_write = function("JS_WriteObject", POINTER, POINTER, ctypes.POINTER(_SIZE), Value, _FLAGS)
_free = function("js_free", None, POINTER, POINTER)
_read = function("JS_ReadObject", Value, POINTER, _TEXT, _SIZE, _FLAGS)
_run = function("JS_EvalFunction", Value, POINTER, Value)
_set_member = function("JS_SetPropertyStr", _FLAGS, POINTER, Value, _TEXT, Value)


def compiled(program: str) -> Callable[[Any], Any]:
    """A function that does what `context.eval(program)` does. Raises OSError."""
    own, text, size = _quickjs.Context(), program.encode(), _SIZE()
    compiler = pointers(own)[1]
    code = _compile(compiler, text, len(text), b"<input>", _COMPILE_ONLY)
    written = _write(compiler, ctypes.byref(size), code, _AS_BYTECODE)
    data = ctypes.string_at(written, size.value)
    _free(compiler, written)
    release(compiler, code)

    def evaluate(context: Any) -> Any:
        pointer = pointers(context)[1]
        scope = global_object(pointer)
        # Only through a global does the value reach the binding.
        _set_member(pointer, scope, b"__value", _run(pointer, _read(pointer, data, len(data), _AS_BYTECODE)))
        release(pointer, scope)
        return context.eval("{ const value = __value; delete globalThis.__value; value }")

    return evaluate
