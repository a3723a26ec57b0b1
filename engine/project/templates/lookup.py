"""What rendering with and without Jinja share: finding globals and members, and marking inserted text."""

from __future__ import annotations

from engine.data.elements import is_element
from engine.data.encoded import Encoded, joined
from engine.data.failure_text import FailureText, made_from
from engine.data.rows import is_row, no_column
from engine.data.stored import File, Records, no_member_of_file
from engine.data.values import Value, describe
from engine.errors import StepError, did_you_mean, nearest, suggest
from engine.script.host import Host

# Text such as `{#intro}` is no comment.
COMMENT_START = r"\{#(?=[\s-])"
_MARKED = (Encoded, FailureText)


class Unresolved(Exception):
    """A name or member is not there."""


class NoElements(StepError):
    """A child of an empty XML element was asked for. A setting that wants a list gets an empty one instead."""


def resolve(host: Host, path: tuple[str, ...]) -> tuple[Value, int]:
    """The value of the longest start of `path` that names a global (names may hold dots), and that start's length."""
    if path[0] == "Source":
        return host.source, 1
    for length in range(len(path), 0, -1):
        name = ".".join(path[:length])
        if host.globals.has(name):
            return host.globals.get(name), length
    name = ".".join(path)
    meant = nearest(name, [*host.globals.names(), "Source"])
    hint = did_you_mean(name, meant) if meant else f'; set it first, or write {{{{ {name} | default("") }}}}'
    raise Unresolved(f'"{name}" is not set{hint}')


def is_absent(host: Host, name: str | None) -> bool:
    """Whether the name is that of an optional input that was not given, or of a member of one."""
    while name and not host.globals.holds(name):
        name = name.rpartition(".")[0]
    return bool(name and host.globals.is_absent(name))


def is_empty_element(value: Value) -> bool:
    return isinstance(value, str) and is_element(value) and not value.strip()


def no_member(owner: str, value: Value, member: str) -> str:
    if is_row(value):
        return no_column(value, member)
    if isinstance(value, dict):
        return f'{owner} has no member "{member}"{suggest(member, value)}'
    if isinstance(value, File):
        return no_member_of_file(member)
    if is_empty_element(value):
        return f'{owner} is an empty XML element, so it has no "{member}"; add "| default(...)" if that may happen'
    advice = "; read JSON text with the filter fromjson" if isinstance(value, str) else ""
    if isinstance(value, list | Records):
        advice = f'; pick an item first, as in [0].{member}, or take it from all with map(attribute="{member}")'
    if isinstance(value, list | Records | str) and member in ("length", "size", "count"):
        advice = '; write "| length"'
    return f'{owner} is {describe(value)}, which has no member "{member}"{advice}'


class Inserted(str):
    """A piece of rendered text that came from a value, not from the project."""

    def __str__(self) -> str:
        return self


class _InsertedMarked(Inserted):
    """`original` is the same text with its mark, as an `Encoded` or a `FailureText`."""

    original: str


def inserted(text: str) -> Inserted:
    if not isinstance(text, _MARKED):
        return Inserted(text)
    piece = _InsertedMarked(text)
    piece.original = text
    return piece


def text_in(piece: str) -> str:
    return piece.original if type(piece) is _InsertedMarked else piece[:]


def whole_text(pieces: list[str]) -> str:
    if _InsertedMarked in map(type, pieces):
        texts = list(map(text_in, pieces))
        return made_from(joined(texts), texts)
    return "".join([*pieces, ""])
