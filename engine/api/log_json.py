"""Writes a log in pieces, so that only one of its requests, responses and whole values is in memory at a time."""

from collections.abc import Iterable, Iterator

from engine.data.values import Value, to_json
from engine.store.logs.exchanges import Lazy

_ROWS = ("operations", "steps", "effects")
_CHUNK_CHARS = 65_536


def json_pieces(value: Value, indent: int | None = None, level: int = 0) -> Iterator[str]:
    """Joined, they are what `to_json` gives for the log with its effects and whole values read."""
    margin = "\n" + " " * indent * level if indent else ""
    inner = margin + " " * (indent or 0)

    def whole(part: Value, margin: str) -> str:
        text = to_json(part, indent)
        return text.replace("\n", margin) if indent else text

    if isinstance(value, Lazy):
        yield whole(value.read(), margin)
    elif isinstance(value, list) and value:
        for index, row in enumerate(value):
            yield ("," if index else "[") + inner
            yield from json_pieces(row, indent, level + 1)
        yield margin + "]"
    elif isinstance(value, dict) and any(key in _ROWS or isinstance(one, Lazy) for key, one in value.items()):
        for index, (key, member) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{to_json(key)}{': ' if indent else ':'}"
            is_large = key in _ROWS or isinstance(member, Lazy)
            yield from json_pieces(member, indent, level + 1) if is_large else [whole(member, inner)]
        yield margin + "}"
    else:
        yield whole(value, margin)


def read_value(value: Value) -> Value:
    """A value of a row in a lazy log."""
    return value.read() if isinstance(value, Lazy) else value


def in_chunks(pieces: Iterable[str]) -> Iterator[str]:
    """Small pieces are joined, because each write has a cost."""
    waiting, length = [], 0
    for piece in pieces:
        waiting.append(piece)
        length += len(piece)
        if length >= _CHUNK_CHARS:
            yield "".join(waiting)
            waiting, length = [], 0
    if waiting:
        yield "".join(waiting)
