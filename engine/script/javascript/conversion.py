"""Converts values to JSON for JavaScript and back, and restores the types that JSON lacks."""

import json
import math

from engine.data.failure_text import FailureText, made_from
from engine.data.stored import File, Stored, whole
from engine.data.values import Value, as_text, is_decimal, to_json

_LARGEST_SAFE_INTEGER = 2**53 - 1

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _stand_in(value: Value) -> Value:
    """What a script sees in place of a value that is not a list or a dictionary."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if not is_decimal(value):
        return as_text(value)
    if not value.is_finite():
        return None
    if value.as_tuple().exponent == 0 and abs(value) > _LARGEST_SAFE_INTEGER:
        return int(value)
    return float(value) if type(value)(repr(float(value))) == value else value


class Converter:
    """Remembers the decimals, dates and bytes that one script was shown, to restore those that it returns unchanged.

    Likewise the latest `FailureText`, which may also come back inside a longer text.
    """

    def __init__(self) -> None:
        # The key includes the member's name, so that rows may be sorted or filtered and an unrelated 1.5 stays a float.
        self._originals: dict[tuple[str | None, Value], Value] = {}
        self._failure_text: FailureText | None = None

    def show(self, value: Value, member: str | None = None) -> str:
        plain = self._plain(value, member)
        try:
            return _encode(plain)
        except TypeError:
            # It holds a decimal that a float would round. Half a surrogate pair has to travel as an escape.
            return to_json(plain).encode(errors="backslashreplace").decode()

    def _plain(self, value: Value, member: str | None) -> Value:
        if value is None or isinstance(value, str | int):
            if type(value) is FailureText and value:
                self._failure_text = max(self._failure_text or value, value, key=lambda one: one.failure)
            return value
        if isinstance(value, dict):
            return {key: self._plain(item, key) for key, item in value.items()}
        if isinstance(value, File):
            self._originals[value.sha256, value.name] = value
            return value.members
        if isinstance(value := whole(value), list | tuple):
            return [self._plain(item, member) for item in value]
        shown = _stand_in(value)
        if shown is not None and not isinstance(value, float):
            self._originals.setdefault((member, shown), value)
        return shown

    def restore(self, value: Value, before: Value = None, member: str | None = None) -> Value:
        """A value from the script. `before` is what was in its place, if the script saw that."""
        if before is None and not self._originals and not self._failure_text:
            return value
        if isinstance(value, dict):
            file = (
                self._originals.get((str(value.get("sha256")), str(value.get("name")))) if "sha256" in value else None
            )
            if isinstance(file, File) and file.members == value:
                return file
            members = before if isinstance(before, dict) else {}
            return {key: self.restore(item, members.get(key), key) for key, item in value.items()}
        if isinstance(value, list):
            items = iter(before if isinstance(before, list) else ())
            return [self.restore(item, next(items, None), member) for item in value]
        if isinstance(value, bool):
            return value
        if not isinstance(before, bool | list | dict | Stored) and _stand_in(before) == value:
            return before
        if self._failure_text and isinstance(value, str) and self._failure_text in value:
            return made_from(value, [self._failure_text])
        return self._originals.get((member, value), value)
