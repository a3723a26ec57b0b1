"""Recognises the values that a row of the log holds only the start of. `RunLog` has cut them."""

from __future__ import annotations

import re

from engine.data.values import Value
from engine.store.records import Entry

_CUT_TEXT = re.compile(r"… \([\d,]+ characters\)\Z|\A\([\d,]+ bytes\)\Z|\A… [\d,]+ more\Z")
_LONGEST_MARK = 40
# This is all that marks the cut result of a tool, and it is the key that stands for the rest of a dictionary.
_MARK = "…"


def cut_keys(entry: Entry) -> list[str]:
    if entry.type == "step":
        return ["output"] if is_cut(entry.detail.get("output")) else []
    marked = "result" if entry.detail.get("role") == "tool" else None
    return [key for key, value in entry.detail.items() if is_cut(value) or (key == marked and _is_marked(value))]


def _is_marked(value: Value) -> bool:
    return isinstance(value, str) and value.endswith(_MARK)


def is_cut(value: Value) -> bool:
    if isinstance(value, str):
        return value.endswith((")", "more")) and bool(_CUT_TEXT.search(value, max(len(value) - _LONGEST_MARK, 0)))
    if isinstance(value, dict):
        return _MARK in value or any(is_cut(key) or is_cut(member) for key, member in value.items())
    return isinstance(value, list) and any(map(is_cut, value))


def is_start_of(preview: Value, whole: Value) -> bool:
    """Whether a value may be the one that a row has the preview of."""
    if isinstance(whole, bytes):
        return isinstance(preview, str) and preview.endswith(" bytes)")
    if isinstance(preview, str) and isinstance(whole, str):
        return preview == whole or (_MARK in preview and whole.startswith(preview.rpartition(_MARK)[0]))
    if isinstance(preview, dict) and isinstance(whole, dict):
        pairs = zip((pair for pair in preview.items() if pair[0] != _MARK), whole.items(), strict=False)
        return _MARK in whole or all(is_start_of(list(shown), list(member)) for shown, member in pairs)
    if isinstance(preview, list) and isinstance(whole, list):
        shown = preview[:-1] if preview and isinstance(preview[-1], str) and is_cut(preview[-1]) else preview
        return len(shown) <= len(whole) and all(map(is_start_of, shown, whole))
    return bool(preview == whole)
