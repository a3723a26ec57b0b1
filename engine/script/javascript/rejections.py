"""Finds the rejected promises that a script has left unhandled. It runs in the helper process.

Only QuickJS itself knows of them, and its Python binding does not offer the tracker.
"""

import ctypes
from typing import Any

from native import POINTER, Value, function, global_object, pointers, release  # type: ignore[import-not-found]

_Tracker = ctypes.CFUNCTYPE(None, POINTER, Value, Value, ctypes.c_bool, POINTER)
_set_tracker = function("JS_SetHostPromiseRejectionTracker", None, POINTER, _Tracker, POINTER)
_keep = function("JS_DupValue", Value, POINTER, Value)
_reason_of = function("JS_PromiseResult", Value, POINTER, Value)
_get_member = function("JS_GetPropertyStr", Value, POINTER, Value, ctypes.c_char_p)
_call = function("JS_Call", Value, POINTER, Value, Value, ctypes.c_int, ctypes.POINTER(Value))


class Rejections:
    def __init__(self, context: Any) -> None:
        self._runtime, self._context = pointers(context)
        self._unhandled: dict[int, Value] = {}
        self._tracker = _Tracker(self._track)
        _set_tracker(self._runtime, self._tracker, None)

    def _track(self, context: int, promise: Value, reason: Value, is_handled: bool, opaque: int) -> None:
        if not is_handled:
            self._unhandled[promise.payload] = _keep(context, promise)
        elif kept := self._unhandled.pop(promise.payload, None):
            release(context, kept)

    def report_first(self) -> None:
        """Hands its reason to the prelude, as if the script had thrown it."""
        context = self._context
        if promise := next(iter(self._unhandled.values()), None):
            scope, reason = global_object(context), _reason_of(context, promise)
            fail = _get_member(context, scope, b"__fail")
            for value in (_call(context, fail, scope, 1, ctypes.byref(reason)), fail, reason, scope):
                release(context, value)

    def close(self) -> None:
        """QuickJS aborts if a context is freed while a value is still held."""
        _set_tracker(self._runtime, _Tracker(), None)
        while self._unhandled:
            release(self._context, self._unhandled.popitem()[1])
