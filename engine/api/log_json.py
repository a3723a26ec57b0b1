"""Writes a log in pieces, so that only one of its requests and responses is in memory at a time."""

from collections.abc import Iterable, Iterator

from engine.data.values import Value, to_json
from engine.store.logs.exchanges import Exchange

_ROWS = ("operations", "steps", "effects")
_CHUNK_CHARS = 65_536


def json_pieces(value: Value, indent: int | None = None, level: int = 0) -> Iterator[str]:
    """Joined, they are what `to_json` gives for the log with its effects read."""
    margin = "\n" + " " * indent * level if indent else ""
    inner = margin + " " * (indent or 0)

    def whole(part: Value, margin: str) -> str:
        text = to_json(part, indent)
        return text.replace("\n", margin) if indent else text

    if isinstance(value, Exchange):
        yield whole(value.read(), margin)
    elif isinstance(value, list) and value:
        for index, row in enumerate(value):
            yield ("," if index else "[") + inner
            yield from json_pieces(row, indent, level + 1)
        yield margin + "]"
    elif isinstance(value, dict) and not value.keys().isdisjoint(_ROWS):
        for index, (key, member) in enumerate(value.items()):
            yield f"{',' if index else '{'}{inner}{to_json(key)}{': ' if indent else ':'}"
            yield from json_pieces(member, indent, level + 1) if key in _ROWS else [whole(member, inner)]
        yield margin + "}"
    else:
        yield whole(value, margin)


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
