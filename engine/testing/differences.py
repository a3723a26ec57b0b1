"""Compares what a test expects with what happened, and shows where they differ."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal
from difflib import unified_diff
from itertools import islice, takewhile, zip_longest

from engine.api.simulation import KnownSecrets
from engine.data.stored import File, Records, shown
from engine.data.values import Value, as_text, to_json
from engine.testing.tags import with_tags

ABSENT = object()
_MOST_DIFFERENCES = 10
_MOST_LINES = 40
_LINE_CHARS = 200


def differences(expected: Value, actual: Value, name: str, secrets: KnownSecrets, *, partly: bool = False) -> list[str]:
    """Lines for a person, and none if the two agree. With `partly`, a dictionary may have more keys than expected."""
    found = list(islice(_differing(expected, actual, name, partly), _MOST_DIFFERENCES + 1))
    lines = []
    for path, wanted, got in found[:_MOST_DIFFERENCES]:
        lines += [secrets.mask_text(path), *(f"  {line}" for line in _shown(wanted, got, secrets))]
    return lines + (["and more"] if len(found) > _MOST_DIFFERENCES else [])


def _differing(expected: Value, actual: Value, path: str, partly: bool) -> Iterator[tuple[str, Value, Value]]:
    if isinstance(actual, File) and isinstance(expected, File | dict):
        # A test may name a file by some of its members.
        yield from _differing(shown(expected), actual.members, path, True)
    elif isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected if partly else expected | actual:
            yield from _differing(expected.get(key, ABSENT), actual.get(key, ABSENT), f"{path}.{key}", partly)
    elif isinstance(expected, list | tuple | Records) and isinstance(actual, list | tuple | Records):
        for index, (wanted, got) in enumerate(zip_longest(expected, actual, fillvalue=ABSENT)):
            yield from _differing(wanted, got, f"{path}[{index}]", partly)
    elif not _same(expected, actual):
        yield path, expected, actual


def _same(expected: Value, actual: Value) -> bool:
    """Numbers agree whatever their type, and text stands for a date or bytes as JSON would write them."""
    if isinstance(expected, bool) or isinstance(actual, bool):
        return expected is actual
    if isinstance(expected, int | float | Decimal) and isinstance(actual, int | float | Decimal):
        wanted, got = Decimal(str(expected)), Decimal(str(actual))
        return wanted.is_nan() and got.is_nan() if wanted.is_nan() or got.is_nan() else wanted == got
    if isinstance(expected, str) and (isinstance(actual, bytes) or hasattr(actual, "isoformat")):
        return expected == as_text(actual)
    return bool(expected == actual)


def _shown(expected: Value, actual: Value, secrets: KnownSecrets) -> list[str]:
    if isinstance(expected, str) and isinstance(actual, str) and "\n" in expected.strip() and "\n" in actual.strip():
        wanted, got = (secrets.mask_text(text).split("\n") for text in (expected, actual))
        if lines := changed_lines(wanted, got):
            return lines
    texts = ["(nothing)" if value is ABSENT else to_json(with_tags(value, secrets)) for value in (expected, actual)]
    agreeing = sum(1 for _ in takewhile(bool, map(str.__eq__, *texts)))
    start = max(agreeing - _LINE_CHARS // 4, 0) if max(map(len, texts)) > _LINE_CHARS else 0
    return [f"- {_cut(texts[0], start)}", f"+ {_cut(texts[1], start)}"]


def changed_lines(expected: list[str], actual: list[str]) -> list[str]:
    # The first three lines of a diff name files and line numbers.
    changes = islice(unified_diff(expected, actual, n=2, lineterm=""), 3, _MOST_LINES)
    return ["…" if line.startswith("@@") else f"{line[0]} {_cut(line[1:], 0)}" for line in changes]


def _cut(text: str, start: int) -> str:
    end = start + _LINE_CHARS
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")
